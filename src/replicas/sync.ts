import { type BytePath, toText } from "../os/byte-paths.ts";
import { type Change, changesBetween, touchesSubmodule } from "../workspace/git/changes.ts";
import { allFinished, commitTree, type WorkTree } from "../workspace/git/git.ts";
import { REFS, updateRefs } from "../workspace/git/refs.ts";
import type { Repository } from "../workspace/git/repository.ts";
import { isCheckedOut } from "../workspace/git/submodules.ts";
import { transfer } from "../workspace/journal/apply.ts";
import { labelled, mergeCommits } from "../workspace/merge/merge.ts";
import { filesOf, obstaclesTo } from "../workspace/merge/sides.ts";
import { markedPaths, unresolvedPaths } from "../workspace/merge/unresolved.ts";
import { Refusal } from "../workspace/refusal.ts";
import { confirmSteady } from "../workspace/snapshot/snapshot.ts";
import { type Pair, withPair } from "./pair.ts";

export interface SyncResult {
  status: "synced" | "conflict";
  /** What changed in the replica. */
  paths: string[];
  conflicts: string[];
  /** The conflicts that can hold no markers, such as binary or deleted files. */
  unmarked: string[];
  /** The parent's files, as a commit. */
  base: string;
}

/** A submodule that the parent moved to another commit follows it. Nothing else about submodules can be synced. */
function submoduleMoves(replica: WorkTree, changes: readonly Change[]): [BytePath, string][] {
  const affected = changes.filter(touchesSubmodule);
  const stuck = affected.filter(
    ({ path, before, after }) => before?.mode !== after?.mode || !isCheckedOut(replica, path),
  );
  if (stuck.length > 0) {
    const paths = stuck.map(({ path }) => path);
    throw new Refusal("a sync cannot add, remove or fetch submodules", "join this replica, or fork a new one", paths);
  }
  return affected.map(({ path, after }) => [path, after?.id as string]);
}

async function syncOnce(repo: Repository, { replica, parentSide, replicaSide }: Pair): Promise<SyncResult> {
  const { tree, capture } = replicaSide;
  const { name, id } = replica;
  const unresolved = await unresolvedPaths(repo, replica, capture.treeId);
  if (unresolved.length > 0) throw new Refusal("conflicts from the last sync remain", "resolve them first", unresolved);
  const base = parentSide.commit;
  const { treeId, conflicts } = await mergeCommits(
    tree,
    labelled(replicaSide.commit, "replica"),
    labelled(base, "parent"),
  );
  const [all, exact, result, marked] = await allFinished([
    changesBetween(tree, capture.treeId, treeId),
    filesOf(parentSide, treeId),
    commitTree(tree, treeId, [replicaSide.commit, base], `drover: sync ${name}`),
    conflicts.length > 0 ? markedPaths(tree, treeId) : ([] as BytePath[]),
  ]);
  const submodules = submoduleMoves(tree, all);
  const changes = all.filter((change) => !touchesSubmodule(change));
  const [obstacle] = obstaclesTo(replicaSide, changes);
  if (obstacle) {
    await confirmSteady(capture, tree);
    throw new Refusal(`cannot sync ${name}: ${obstacle.reason}`, "nothing was changed", obstacle.paths);
  }
  const unmarked = conflicts.filter((path) => !marked.includes(path));
  await transfer(repo, {
    target: replicaSide,
    changes,
    exact,
    journal: { purpose: { kind: "sync", conflicts, unmarked, submodules }, replica: { name, id }, base, result },
    async approve() {
      await allFinished([
        confirmSteady(parentSide.capture, parentSide.tree),
        updateRefs(tree, { [REFS.replicas + name]: result }),
      ]);
      return true;
    },
  });
  return {
    status: conflicts.length > 0 ? "conflict" : "synced",
    paths: all.map(({ path }) => toText(path)),
    conflicts: conflicts.map(toText),
    unmarked: unmarked.map(toText),
    base,
  };
}

/** Merges the parent's newer work into a replica's files, conflicts and all. */
export function sync(repo: Repository, name: string): Promise<SyncResult> {
  return withPair(repo, name, false, (pair) => syncOnce(repo, pair));
}
