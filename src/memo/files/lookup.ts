import { type Dirent, lstatSync, readdirSync, realpathSync, type Stats } from "node:fs";
import { type BytePath, joinPath, toBuffer, toText } from "../../os/byte-paths.ts";
import { errorCode, failure, unlessMissing, usageError } from "../../os/errors.ts";

function unlessNowhere<T>(operation: () => T): T | undefined {
  try {
    return operation();
  } catch (error) {
    if (["ENOENT", "ENOTDIR", "ELOOP", "ENAMETOOLONG"].includes(errorCode(error) ?? "")) return undefined;
    throw error;
  }
}

/** Where a path leads, or undefined if it is missing, or a link to nothing or to itself. */
export function realPath(path: BytePath): BytePath | undefined {
  return unlessNowhere(() => realpathSync.native(toBuffer(path), "latin1"));
}

/** About the path itself, not what it links to. */
export function statsOf(path: BytePath): Stats | undefined {
  return unlessNowhere(() => lstatSync(toBuffer(path)));
}

export const MOST_FILES = 2_000_000;

export function tooManyFiles(where: BytePath): Error {
  return usageError(`more than ${MOST_FILES} files are under ${toText(where)}`, "name fewer, or exclude some");
}

function readFolder(folder: BytePath): Dirent[] {
  try {
    return unlessMissing(() => readdirSync(toBuffer(folder), { withFileTypes: true, encoding: "latin1" })) ?? [];
  } catch (error) {
    throw failure(
      `cannot read the folder ${toText(folder)} (${errorCode(error)})`,
      "make it readable, or leave it out",
    );
  }
}

/** Visits all that is below `top`, by its path from there, and follows no link. `visit` says whether to enter a folder. */
export function walk(top: BytePath, visit: (path: BytePath, entry: Dirent) => boolean): void {
  const pending = [""];
  let seen = 0;
  for (let folder = pending.pop(); folder !== undefined; folder = pending.pop()) {
    for (const entry of readFolder(joinPath(top, folder))) {
      if (++seen > MOST_FILES) throw tooManyFiles(top);
      const path = joinPath(folder, entry.name);
      if (visit(path, entry) && entry.isDirectory()) pending.push(path);
    }
  }
}
