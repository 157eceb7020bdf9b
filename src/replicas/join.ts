import { type BytePath, toText } from "../os/byte-paths.ts";
import { changesBetween, touchesSubmodule } from "../workspace/git/changes.ts";
import { allFinished, commitTree, runForLine } from "../workspace/git/git.ts";
import { showPaths } from "../workspace/git/paths.ts";
import { REFS, updateRefs } from "../workspace/git/refs.ts";
import type { Repository } from "../workspace/git/repository.ts";
import { transfer } from "../workspace/journal/apply.ts";
import { mergeCommits, withoutLabel } from "../workspace/merge/merge.ts";
import { filesOf, type Obstacle, obstaclesTo, type Side } from "../workspace/merge/sides.ts";
import { unresolvedPaths } from "../workspace/merge/unresolved.ts";
import { type Replica, saveReplica } from "../workspace/records.ts";
import { confirmSteady } from "../workspace/snapshot/snapshot.ts";
import { fork, SetupFailed } from "./fork.ts";
import { type Pair, withPair } from "./pair.ts";
import { discard } from "./remove.ts";

export interface JoinOptions {
  dryRun?: boolean;
  /** Joins this earlier reading of the replica's files instead of the files now. */
  commit?: string;
  /** Gets a temporary replica of the merged result. Its base's first parent holds the parent's files now. */
  check?: (trial: Replica) => Promise<boolean>;
  /** A tree that has passed the check already. */
  checkedTree?: string;
}

export interface JoinResult {
  status: "joined" | "ready" | "conflict" | "check-failed";
  /** What the join changes in the parent. */
  paths: string[];
  conflicts: string[];
  /** One sentence for each kind of conflict. */
  reasons: string[];
}

export const BOTH_CHANGED = "both sides changed";
export const SYNC_UNRESOLVED = "conflicts from the last sync remain";

function conflictOf(obstacles: readonly Obstacle[]): JoinResult {
  const conflicts = [...new Set(obstacles.flatMap(({ paths }) => paths))].sort().map(toText);
  const reasons = obstacles.map(({ reason, paths }) => `${reason}: ${showPaths(paths)}`);
  return { status: "conflict", paths: [], conflicts, reasons };
}

async function offeredBy(
  { replica, replicaSide }: Pair,
  pinned: string | undefined,
): Promise<{ commit: string; treeId: string }> {
  const { tree, commit, capture } = replicaSide;
  if (pinned === undefined) return { commit, treeId: capture.treeId };
  const treeId = await runForLine(tree, ["rev-parse", "--verify", `${pinned}^{tree}`]);
  return { treeId, commit: await commitTree(tree, treeId, [replica.base], "drover: the replica's files") };
}

function confirm({ capture, tree }: Side): Promise<void> {
  return confirmSteady(capture, tree);
}

async function runCheck(
  repo: Repository,
  pair: Pair,
  result: string,
  check: (trial: Replica) => Promise<boolean>,
): Promise<boolean> {
  const { copy, setup } = pair.replica;
  let trial: Replica | undefined;
  try {
    trial = await fork({ ...repo, here: pair.parentSide.tree }, { from: result, copy, setup, temporary: true });
    return await check(trial);
  } catch (error) {
    // The merged result may be what broke the setup.
    if (!(error instanceof SetupFailed)) throw error;
    repo.notify(error.message);
    return false;
  } finally {
    if (trial) await discard(repo, trial);
  }
}

async function joinOnce(
  repo: Repository,
  pair: Pair,
  options: JoinOptions,
  passed: Set<string | undefined>,
): Promise<JoinResult> {
  const { replica, parentSide, replicaSide } = pair;
  const parent = parentSide.tree;
  const refuse = async (...obstacles: Obstacle[]): Promise<JoinResult> => {
    await allFinished([confirm(parentSide), confirm(replicaSide)]);
    return conflictOf(obstacles);
  };
  const offered = await offeredBy(pair, options.commit);
  const unresolved = await unresolvedPaths(repo, replica, offered.treeId);
  if (unresolved.length > 0) return refuse({ reason: SYNC_UNRESOLVED, paths: unresolved });
  const { treeId, conflicts } = await mergeCommits(parent, parentSide.commit, offered.commit);
  if (conflicts.length > 0) return refuse({ reason: BOTH_CHANGED, paths: conflicts.map(withoutLabel) });

  const [changes, exact, result] = await allFinished([
    changesBetween(parent, parentSide.capture.treeId, treeId),
    filesOf(replicaSide, treeId),
    commitTree(parent, treeId, [parentSide.commit, offered.commit], `drover: join ${replica.name}`),
  ]);
  const submodules: BytePath[] = changes.filter(touchesSubmodule).map(({ path }) => path);
  if (submodules.length > 0) return refuse({ reason: "a join cannot carry changes to submodules", paths: submodules });
  const obstacles = obstaclesTo(parentSide, changes);
  if (obstacles.length > 0) return refuse(...obstacles);

  const approve = async (): Promise<boolean> => {
    const keepAlive = options.dryRun ? {} : { [REFS.replicas + replica.name]: result };
    await allFinished([confirm(replicaSide), updateRefs(parent, keepAlive)]);
    if (!options.check || passed.has(treeId)) return true;
    await confirm(parentSide);
    if (await runCheck(repo, pair, result, options.check)) passed.add(treeId);
    repo.signal?.throwIfAborted();
    return passed.has(treeId);
  };
  const answer = (status: JoinResult["status"]): JoinResult => ({
    status,
    paths: changes.map(({ path }) => toText(path)),
    conflicts: [],
    reasons: [],
  });
  if (options.dryRun || changes.length === 0) {
    if (!(await approve())) return answer("check-failed");
    if (options.dryRun) return answer("ready");
    // No file changes, so the join before this one stays the one to undo.
    await confirm(parentSide);
    saveReplica(repo, { ...replica, base: offered.commit, joined: true, unresolved: undefined });
    return answer("joined");
  }
  const { name, id, base, joined } = replica;
  const journal = {
    purpose: { kind: "join", earlier: { base, joined } },
    replica: { name, id },
    base: offered.commit,
    result,
  } as const;
  return answer(
    (await transfer(repo, { target: parentSide, changes, exact, journal, approve })) ? "joined" : "check-failed",
  );
}

/** Merges a replica's work into its parent's files. HEAD and the index stay as they are. */
export function join(repo: Repository, name: string, options: JoinOptions = {}): Promise<JoinResult> {
  const passed = new Set([options.checkedTree]);
  return withPair(repo, name, options.dryRun ?? false, (pair) => joinOnce(repo, pair, options, passed));
}
