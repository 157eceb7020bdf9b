import type { BytePath } from "../../os/byte-paths.ts";
import { type Change, changesBetween } from "../git/changes.ts";
import { commitTree, type WorkTree } from "../git/git.ts";
import { lookInside, under } from "../git/paths.ts";
import type { Repository } from "../git/repository.ts";
import type { ExactSource } from "../journal/stage.ts";
import { replicaAt } from "../records.ts";
import { Capture, type CaptureRules } from "../snapshot/capture.ts";
import { rulesFor } from "../snapshot/snapshot.ts";
import { filesInTheWay } from "./obstacles.ts";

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
