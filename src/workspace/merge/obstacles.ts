import { accessSync, constants, readdirSync } from "node:fs";
import { type BytePath, toText } from "../../os/byte-paths.ts";
import { errorCode, failure } from "../../os/errors.ts";
import { canRenameBetween } from "../../os/platform/renames.ts";
import { foldersAbove, lookAt, lookInside, under } from "../git/paths.ts";

/** The files that stand where `added` must go, and that are not among those `removed` first. */
export function filesInTheWay(root: string, added: readonly BytePath[], removed: readonly BytePath[]): BytePath[] {
  const fold = (path: BytePath): string => toText(path).normalize().toLowerCase();
  const leaving = new Map(removed.map((path) => [fold(path), path]));
  const exactly = new Set(removed);
  // Where letter case is ignored, the file that leaves as `a` is also the one found at `A`.
  const isLeaving = (path: BytePath): boolean => {
    const twin = leaving.get(fold(path));
    return (
      exactly.has(path) || (twin !== undefined && lookAt(under(root, twin))?.ino === lookAt(under(root, path))?.ino)
    );
  };
  const staying = (path: BytePath): BytePath[] => {
    const stats = lookAt(under(root, path));
    if (!stats?.isDirectory()) return stats && !isLeaving(path) ? [path] : [];
    for (const name of readdirSync(under(root, path), "latin1")) {
      const found = staying(`${path}/${name}`);
      if (found.length > 0) return found;
    }
    return [];
  };
  const found = added.flatMap((path) =>
    staying(foldersAbove(path).find((folder) => !lookAt(under(root, folder))?.isDirectory()) ?? path),
  );
  return [...new Set(found)];
}

/** Fails now, rather than half-way, if a rename between `slots` and one of the paths could not work. */
export function checkWritable(root: string, slots: string, paths: readonly BytePath[]): void {
  const nearestFolder = (path: BytePath): BytePath =>
    foldersAbove(path).findLast((folder) => lookInside(root, folder)?.isDirectory()) ?? ".";
  for (const folder of new Set(paths.map(nearestFolder))) {
    const shown = `${root}/${toText(folder)}`;
    try {
      accessSync(under(root, folder), constants.W_OK);
    } catch (error) {
      throw failure(`cannot write to ${shown} (${errorCode(error)})`, "nothing was changed; make it writable");
    }
    if (!canRenameBetween(Buffer.from(slots), under(root, folder))) {
      throw failure(`${shown} is a mount of its own`, "nothing was changed; copy the files in it by hand");
    }
  }
}
