import { posix } from "node:path";
import { type BytePath, joinPath, toBytePath } from "../../os/byte-paths.ts";
import { workTreeRoot } from "../../os/work-tree.ts";

/** Where a command runs. Files are named from `root`, so that every checkout names them alike. */
export interface Place {
  /** The top of the git work tree; outside one, the folder itself. */
  root: string;
  cwd: string;
  inRepository: boolean;
}

/** `cwd` is a real path. */
export function placeOf(cwd: string): Place {
  const root = workTreeRoot(cwd);
  return { root: root ?? cwd, cwd, inRepository: root !== undefined };
}

export function isOutside(name: BytePath): boolean {
  return /^(\/|\.\.(\/|$))/.test(name);
}

/** The name of a path as typed. An absolute one outside the tree is the same file for all checkouts, and stays so. */
export function nameOf({ root, cwd }: Place, typed: string): BytePath {
  const absolute = posix.resolve(cwd, typed);
  const relative = posix.relative(root, absolute);
  return toBytePath(typed.startsWith("/") && isOutside(relative) ? absolute : relative);
}

export function locate({ root }: Place, name: BytePath): BytePath {
  return name.startsWith("/") ? name : joinPath(toBytePath(root), name);
}

export function isWithin(name: BytePath, folder: BytePath): boolean {
  return folder === "" ? !isOutside(name) : name === folder || name.startsWith(joinPath(folder, ""));
}
