import { existsSync } from "node:fs";
import { toText } from "../os/byte-paths.ts";
import { changesBetween } from "../workspace/git/changes.ts";
import { allFinished, commitTree, type WorkTree } from "../workspace/git/git.ts";
import { savedRef, updateRefs } from "../workspace/git/refs.ts";
import { type Repository, withScratch } from "../workspace/git/repository.ts";
import { transfer } from "../workspace/journal/apply.ts";
import { type LastJoin, readJournal, readLastJoin, slotsOf } from "../workspace/journal/journal.ts";
import { withSettledTree } from "../workspace/journal/recover.ts";
import { slotFile } from "../workspace/journal/steps.ts";
import { mergeCommits, withoutLabel } from "../workspace/merge/merge.ts";
import { obstaclesTo, readSide } from "../workspace/merge/sides.ts";
import { parentOf, type Replica, readReplica, replicaAt, workTreeOf } from "../workspace/records.ts";
import { Refusal } from "../workspace/refusal.ts";
import { confirmSteady, untilSteady } from "../workspace/snapshot/snapshot.ts";

export interface Undone {
  name: string;
  paths: string[];
  /** Where the work is, if its replica no longer has it. */
  savedRef?: string;
}

async function undoOnce(repo: Repository, tree: WorkTree, last: LastJoin, scratch: string): Promise<Undone> {
  const { earlier } = last.purpose;
  const { name } = last.replica;
  const [target, before] = await allFinished([
    readSide(repo, tree, "parent", last.result, scratch),
    commitTree(tree, `${last.result}^^{tree}`, [last.result], "drover: before the join"),
  ]);
  const { treeId, conflicts } = await mergeCommits(tree, target.commit, before);
  const changes = await changesBetween(tree, target.capture.treeId, treeId);
  const blocked =
    conflicts.length > 0 ? conflicts.map(withoutLabel) : obstaclesTo(target, changes).flatMap(({ paths }) => paths);
  if (blocked.length > 0) {
    await confirmSteady(target.capture, tree);
    throw new Refusal(`undoing the join of ${name} would lose later edits`, "nothing was changed", blocked);
  }
  const editedSince = new Set((await changesBetween(tree, before, treeId)).map(({ path }) => path));
  const replaced = new Map(last.steps.map(({ path, slot }) => [path, slotFile(slotsOf(tree, last), slot)]));
  const result = await commitTree(tree, treeId, [target.commit], `drover: undo the join of ${name}`);
  const saved = replicaOf(repo, last) ? undefined : savedRef(name, last.base);
  await transfer(repo, {
    target,
    changes,
    exact: (path) => (last.slotsInTree || editedSince.has(path) ? undefined : replaced.get(path)),
    journal: { purpose: { kind: "undo", joined: earlier.joined }, replica: last.replica, base: earlier.base, result },
    async approve() {
      if (saved) await updateRefs(tree, { [saved]: last.base });
      return true;
    },
  });
  return { name, paths: changes.map(({ path }) => toText(path)), savedRef: saved };
}

/** The replica that was joined, if it is still there. */
function replicaOf(repo: Repository, last: LastJoin): Replica | undefined {
  const replica = readReplica(repo, last.replica.name);
  return replica?.id === last.replica.id && replica.phase === "ready" && existsSync(replica.path) ? replica : undefined;
}

/** The caller's work tree; or its parent, from a replica that nothing was joined into. */
function treeToUndoIn(repo: Repository): WorkTree {
  const own = replicaAt(repo, repo.here);
  return own && !readLastJoin(repo.here) && !readJournal(repo.here) ? parentOf(repo, own) : repo.here;
}

/** Takes the last join back out of the files, by merging its reverse. */
export function undo(repo: Repository): Promise<Undone> {
  const tree = treeToUndoIn(repo);
  return withSettledTree(repo, tree, false, () => {
    const last = readLastJoin(tree);
    if (!last) throw new Refusal(`there is no join to undo in ${tree.root}`);
    const attempt = (): Promise<Undone> =>
      untilSteady(() => withScratch(repo, (scratch) => undoOnce(repo, tree, last, scratch)));
    const replica = replicaOf(repo, last);
    return replica ? withSettledTree(repo, workTreeOf(repo, replica), false, attempt) : attempt();
  });
}
