import { type BytePath, splitEnded } from "../../os/byte-paths.ts";
import { run, type WorkTree } from "./git.ts";

export interface TreeEntry {
  mode: string;
  id: string;
}

/** One path that differs. A side that lacks the path is absent. */
export interface Change {
  path: BytePath;
  before?: TreeEntry;
  after?: TreeEntry;
}

export const MODE = { executable: "100755", link: "120000", submodule: "160000" } as const;

/** Reads git's `--raw -z` format, without renames. */
export function parseChanges(output: Buffer): Change[] {
  const fields = splitEnded(output);
  const entry = (mode = "", id = ""): TreeEntry | undefined => (Number(mode) ? { mode, id } : undefined);
  return Array.from({ length: fields.length / 2 }, (_, index) => {
    const [oldMode, newMode, oldId, newId] = (fields[2 * index] as string).slice(1).split(" ");
    return { path: fields[2 * index + 1] as string, before: entry(oldMode, oldId), after: entry(newMode, newId) };
  });
}

/** Between two commits or trees. */
export async function changesBetween(tree: WorkTree, from: string, to: string): Promise<Change[]> {
  if (from === to) return [];
  return parseChanges(await run(tree, ["diff-tree", "-r", "-z", "--ignore-submodules=none", from, to, "--"]));
}

export function touchesSubmodule({ before, after }: Change): boolean {
  return before?.mode === MODE.submodule || after?.mode === MODE.submodule;
}
