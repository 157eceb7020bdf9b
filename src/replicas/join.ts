import { type BytePath, toText } from "../os/byte-paths.ts";
import { failure } from "../os/errors.ts";
import { changesBetween, touchesSubmodule } from "../workspace/git/changes.ts";
import { allFinished, commitTree, runForLine } from "../workspace/git/git.ts";
import { showPaths } from "../workspace/git/paths.ts";
import { REFS, updateRefs } from "../workspace/git/refs.ts";
import type { Repository } from "../workspace/git/repository.ts";
import { transfer } from "../workspace/journal/apply.ts";
import { inLineOfJoins } from "../workspace/locks.ts";
import { mergeCommits, withoutLabel } from "../workspace/merge/merge.ts";
import { filesOf, type Obstacle, obstaclesTo, type Side } from "../workspace/merge/sides.ts";
import { unresolvedPaths } from "../workspace/merge/unresolved.ts";
import { findReplica, type Replica, saveReplica } from "../workspace/records.ts";
import { confirmSteady } from "../workspace/snapshot/snapshot.ts";
import { withCheckTree } from "./check-trees.ts";
import { UnfitTree } from "./environment.ts";
import { type Pair, withPair } from "./pair.ts";

type Checker = (trial: Replica) => Promise<boolean>;

export interface JoinOptions {
  dryRun?: boolean;
  /** Joins this earlier reading of the replica's files instead of the files now. */
  commit?: string;
  /** Gets a temporary replica of the merged result. Its base's first parent holds the parent's files now. */
  check?: Checker;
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

/** A merge that has to pass the check before it may be applied. */
interface Unchecked {
  status: "unchecked";
  pair: Pair;
  /** Commits of the replica's files and of the merged result, and the latter's tree. */
  offered: string;
  result: string;
  treeId: string;
  paths: string[];
}

/** Checks in a row whose result went out of date because the parent changed meanwhile. */
const MOST_CHECKS = 8;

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

function passesCheck(repo: Repository, { pair, result }: Unchecked, check: Checker): Promise<boolean> {
  const { copy, setup, path } = pair.replica;
  return withCheckTree(
    { ...repo, here: pair.parentSide.tree },
    { from: result, copy, setup, packagesFrom: [path] },
    check,
  );
}

async function joinOnce(
  repo: Repository,
  pair: Pair,
  options: JoinOptions,
  passed: ReadonlySet<string | undefined>,
): Promise<JoinResult | Unchecked> {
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

  const paths = changes.map(({ path }) => toText(path));
  if (options.check && !passed.has(treeId)) {
    await allFinished([confirm(parentSide), confirm(replicaSide)]);
    return { status: "unchecked", pair, offered: offered.commit, result, treeId, paths };
  }
  const approve = async (): Promise<boolean> => {
    const keepAlive = options.dryRun ? {} : { [REFS.replicas + replica.name]: result };
    await allFinished([confirm(replicaSide), updateRefs(parent, keepAlive)]);
    return true;
  };
  const answer = (status: JoinResult["status"]): JoinResult => ({ status, paths, conflicts: [], reasons: [] });
  if (options.dryRun || changes.length === 0) {
    await approve();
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
  await transfer(repo, { target: parentSide, changes, exact, journal, approve });
  return answer("joined");
}

/**
 * Merges a replica's work into its parent's files. HEAD and the index stay as they are.
 *
 * A check is the user's command, and may wait for anything, so no work tree is locked while it runs. Afterwards the
 * merge is made again, and applied only if it gives a tree that has passed.
 */
export function join(repo: Repository, name: string, options: JoinOptions = {}): Promise<JoinResult> {
  const { root } = findReplica(repo, name).parent;
  const passed = new Set([options.checkedTree]);
  return inLineOfJoins(repo, root, async () => {
    let checked: Unchecked | undefined;
    // What was checked is what is joined, even if the replica has moved on, unless it has been synced or joined since.
    const commitFor = ({ replica: { id, base } }: Pair): string | undefined =>
      options.commit ??
      (checked?.pair.replica.id === id && checked.pair.replica.base === base ? checked.offered : undefined);
    for (let checks = 0; ; checks++) {
      const merged = await withPair(repo, name, options.dryRun ?? false, (pair) =>
        joinOnce(repo, pair, { ...options, commit: commitFor(pair) }, passed),
      );
      if (merged.status !== "unchecked") return merged;
      if (checks === MOST_CHECKS) {
        throw failure(`files keep changing in ${root} while the checks run`, "stop what writes there, and try again");
      }
      const reasons: string[] = [];
      const passes = await passesCheck(repo, merged, options.check as Checker).catch((error) => {
        if (!(error instanceof UnfitTree)) throw error;
        reasons.push(error.message);
      });
      repo.signal?.throwIfAborted();
      if (!passes || options.dryRun) {
        return { status: passes ? "ready" : "check-failed", paths: merged.paths, conflicts: [], reasons };
      }
      passed.add(merged.treeId);
      checked = merged;
    }
  });
}
