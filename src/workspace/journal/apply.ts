import { errorMessage, failure } from "../../os/errors.ts";
import type { Change } from "../git/changes.ts";
import { allFinished, resolveCommit, type WorkTree } from "../git/git.ts";
import { undoRef, updateRefs } from "../git/refs.ts";
import type { Repository } from "../git/repository.ts";
import { moveSubmodule } from "../git/submodules.ts";
import { checkWritable, type Side } from "../merge/sides.ts";
import { noteUnmarked } from "../merge/unresolved.ts";
import { type Replica, readReplica, saveReplica } from "../records.ts";
import { Refusal } from "../refusal.ts";
import { Moved } from "../snapshot/capture.ts";
import { confirmSteady } from "../snapshot/snapshot.ts";
import { closeJournal, type Journal, makeSlots, setLastJoin, slotsOf, writeJournal } from "./journal.ts";
import { type ExactSource, stage } from "./stage.ts";
import { flushFolders, pruneFolders, reversed, type Step, type StepFolders, takeStep } from "./steps.ts";

export const ABANDON_HINT =
  "put those back and run drover replica recover, or keep the files as they are with drover replica recover --abandon";

export interface Transfer {
  target: Side;
  changes: readonly Change[];
  exact: ExactSource;
  journal: Pick<Journal, "purpose" | "replica" | "base" | "result">;
  /** Runs once the new files are staged. False calls the transfer off. */
  approve(): Promise<boolean>;
}

function amended(replica: Replica, { purpose, base }: Journal): Replica {
  if (purpose.kind === "join") return { ...replica, base, joined: true, unresolved: undefined };
  if (purpose.kind === "undo") return { ...replica, base, joined: purpose.joined };
  const unresolved = { parentCommit: base, unmarked: noteUnmarked(replica.path, purpose.unmarked) };
  return { ...replica, base, unresolved: purpose.conflicts.length > 0 ? unresolved : undefined };
}

/** Writes down what an integrated journal did. It can be repeated. The caller holds the replica's lock. */
export async function conclude(repo: Repository, tree: WorkTree, journal: Journal): Promise<void> {
  const { purpose } = journal;
  if (purpose.kind === "sync") {
    for (const [path, commit] of purpose.submodules) await moveSubmodule(tree, path, commit);
  } else {
    const kept = purpose.kind === "join" ? journal : undefined;
    await updateRefs(tree, { [undoRef(repo, tree.gitDir)]: kept?.result });
    repo.reached("undo-ref");
    setLastJoin(tree, kept);
    repo.reached("last-join");
  }
  const replica = readReplica(repo, journal.replica.name);
  if (replica?.id === journal.replica.id) saveReplica(repo, amended(replica, journal));
  repo.reached("rebased");
  closeJournal(tree);
}

/** For a journal whose steps have all been taken. */
export async function integrate(repo: Repository, tree: WorkTree, journal: Journal): Promise<void> {
  pruneFolders(tree.root, journal.steps);
  await flushFolders(tree.root, journal.steps);
  repo.reached("flushed");
  const integrated: Journal = { ...journal, state: "integrated" };
  writeJournal(tree, integrated);
  repo.reached("integrated");
  await conclude(repo, tree, integrated);
}

/** Takes all the steps, or takes back those that it took and ends the journal. */
function takeAllOrNone(repo: Repository, tree: WorkTree, folders: StepFolders, steps: readonly Step[]): void {
  const taken: Step[] = [];
  try {
    for (const step of steps) {
      if (!takeStep(folders, step, () => repo.reached("renaming"))) throw new Moved(tree.root, [step.path]);
      taken.push(step);
    }
  } catch (error) {
    const stuck = taken.toReversed().filter((step) => !takeStep(folders, reversed(step)));
    if (stuck.length > 0) {
      throw new Refusal(
        "stopped half-way, as these were edited meanwhile",
        ABANDON_HINT,
        stuck.map(({ path }) => path),
      );
    }
    const begun = steps.slice(0, taken.length + 1);
    pruneFolders(tree.root, begun.map(reversed));
    closeJournal(tree);
    throw error;
  }
}

async function prepare(
  repo: Repository,
  { target, changes, exact, journal, approve }: Transfer,
): Promise<Journal | undefined> {
  const { tree, capture } = target;
  const made = makeSlots(tree);
  const slots = slotsOf(tree, made);
  checkWritable(
    tree.root,
    slots,
    changes.map(({ path }) => path),
  );
  const steps = await stage(tree, slots, changes, exact);
  const prepared: Journal = { ...journal, ...made, steps, head: null, state: "prepared" };
  writeJournal(tree, prepared);
  repo.reached("prepared");
  if (!(await approve())) return undefined;
  const [head = null] = await allFinished([resolveCommit(tree, "HEAD"), confirmSteady(capture, tree)]);
  repo.signal?.throwIfAborted();
  const applying: Journal = { ...prepared, head, state: "applying" };
  writeJournal(tree, applying);
  return applying;
}

/** Writes changes into a work tree whose lock the caller holds: all of them, or none. False if not approved. */
export async function transfer(repo: Repository, request: Transfer): Promise<boolean> {
  const { tree } = request.target;
  let journal: Journal | undefined;
  try {
    journal = await prepare(repo, request);
  } finally {
    if (!journal) closeJournal(tree);
  }
  if (!journal) return false;
  repo.reached("applying");
  takeAllOrNone(repo, tree, { root: tree.root, slots: slotsOf(tree, journal) }, journal.steps);
  repo.reached("applied");
  await integrate(repo, tree, journal).catch((error) => {
    const message = `the files are in place, but the ${journal.purpose.kind} is not recorded: ${errorMessage(error)}`;
    throw failure(message, "nothing is lost; remove the cause and run drover replica recover");
  });
  return true;
}
