import { unlessRefused } from "./errors.ts";
import { exists, readRecord } from "./small-files.ts";

/** The top of the git work tree around a folder, found without starting git. */
export function workTreeRoot(folder: string): string | undefined {
  for (let current = folder; current !== ""; current = current.slice(0, current.lastIndexOf("/"))) {
    if (exists(`${current}/.git`)) return current;
  }
  return undefined;
}

/** A work tree's own git folder, which holds its index. Undefined if its .git is empty or cannot be read. */
export function gitFolderOf(root: string): string | undefined {
  if (exists(`${root}/.git/HEAD`)) return `${root}/.git`;
  const pointer = /^gitdir: (.+)/.exec(unlessRefused(() => readRecord(`${root}/.git`)) ?? "")?.[1];
  return pointer && require("node:path").resolve(root, pointer);
}

/** One name for all work trees of a repository: the git folder that they share. Without one, the folder itself. */
export function repositoryOf(root: string): string {
  const own = gitFolderOf(root);
  return own === undefined ? root : own === `${root}/.git` ? own : own.replace(/\/worktrees\/[^/]+$/, "");
}
