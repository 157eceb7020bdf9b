import { accessSync, constants, readdirSync } from "node:fs";
import { type BytePath, toText } from "../../os/byte-paths.ts";
import { errorCode, failure } from "../../os/errors.ts";
import { canRenameBetween } from "../../os/platform/renames.ts";
import { type Change, changesBetween } from "../git/changes.ts";
import { commitTree, type WorkTree } from "../git/git.ts";
import { foldersAbove, lookAt, lookInside, under } from "../git/paths.ts";
import type { Repository } from "../git/repository.ts";
import type { ExactSource } from "../journal/stage.ts";
import { replicaAt } from "../records.ts";
import { Capture, type CaptureRules } from "../snapshot/capture.ts";
import { rulesFor } from "../snapshot/snapshot.ts";

/** One side of a merge: a work tree's files, as a commit whose only parent is the base. */
export interface Side {
  tree: WorkTree;
  capture: Capture;
  commit: string;
}

/** Paths that stop a merge from being written, and why. */
export interface Obstacle {
  reason: string;
  paths: BytePath[];
}

export async function readSide(
  repo: Repository,
  tree: WorkTree,
  label: "parent" | "replica",
  base: string,
  scratch: string,
): Promise<Side> {
  const own = rulesFor(replicaAt(repo, tree));
  const rules: CaptureRules = { ...own, holding: [...new Set([base, ...(own.holding ?? [])])] };
  const capture = await new Capture(tree, `${scratch}/${label}`, rules).read();
  return { tree, capture, commit: await commitTree(tree, capture.treeId, [base], `drover: the ${label}'s files`) };
}

/** The files of a side that the merge took as they are. */
export async function filesOf({ tree, capture }: Side, mergedTree: string): Promise<ExactSource> {
  const differing = new Set((await changesBetween(tree, capture.treeId, mergedTree)).map(({ path }) => path));
  return (path) => (differing.has(path) || !lookInside(tree.root, path) ? undefined : under(tree.root, path));
}

/** What keeps clean changes from being written to a side's files. */
export function obstaclesTo({ tree, capture }: Side, changes: readonly Change[]): Obstacle[] {
  const offDisk = new Set(capture.outsideSparse);
  const added = changes
    .filter(({ path, before, after }) => after && (!before || offDisk.has(path)))
    .map(({ path }) => path);
  const removed = changes.filter(({ after }) => !after).map(({ path }) => path);
  return [
    { reason: "an ignored file is in the way", paths: filesInTheWay(tree.root, added, removed) },
    { reason: "a deletion lies outside the sparse checkout", paths: removed.filter((path) => offDisk.has(path)) },
  ].filter(({ paths }) => paths.length > 0);
}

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
