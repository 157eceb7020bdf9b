import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { processesIn } from "../os/platform/working-folders.ts";
import { plural } from "../os/units.ts";
import { changesBetween, touchesSubmodule } from "../workspace/git/changes.ts";
import { commitTree, resolveCommit, runForLine, withSettings } from "../workspace/git/git.ts";
import { savedRef, updateRefs } from "../workspace/git/refs.ts";
import type { Repository } from "../workspace/git/repository.ts";
import { isCheckedOut } from "../workspace/git/submodules.ts";
import { readJournal } from "../workspace/journal/journal.ts";
import { withTreeLock } from "../workspace/locks.ts";
import { allReplicas, noSuchReplica, type Replica, readReplica, workTreeOf } from "../workspace/records.ts";
import { Refusal } from "../workspace/refusal.ts";
import { commitFiles, rulesFor } from "../workspace/snapshot/snapshot.ts";
import { removeReplica } from "./remove.ts";

function refuseIfInUse(repo: Repository, { name, path }: Replica): void {
  const pids = processesIn(path).filter((pid) => pid !== process.pid);
  if (pids.length > 0) {
    const who = `${plural(pids.length, "process", "processes")} (pid ${pids.join(", ")})`;
    throw new Refusal(`${name} is the working folder of ${who}`, "leave it or end them, or add --force");
  }
  const children = allReplicas(repo).filter((other) => other.parent.root === path && !other.temporary);
  if (children.length > 0) {
    const names = children.map((child) => child.name).join(", ");
    throw new Refusal(`${name} is the parent of other replicas: ${names}`, "drop those first, or add --force");
  }
}

/** Gives the ref under which unjoined work was saved, or refuses to lose it. */
async function secureWork(repo: Repository, replica: Replica, force: boolean): Promise<string | undefined> {
  const { name, base } = replica;
  // These objects will be the only copy, so they are flushed to the disk.
  const flushed = force ? ["core.fsync=loose-object,reference", "core.fsyncMethod=batch"] : [];
  const tree = withSettings(workTreeOf(repo, replica), ...flushed);
  // The replica's own commits stay reachable through the second parent.
  const commit = async (id: string): Promise<string> =>
    force ? commitTree(tree, id, [base, await resolveCommit(tree, "HEAD")], `drover: unjoined work of ${name}`) : "";
  const files = await commitFiles(repo, tree, { ...rulesFor(replica), lenient: true }, commit);
  const changes = await changesBetween(tree, base, files.tree);
  if (changes.length === 0) return undefined;
  const moved = changes.filter((change) => touchesSubmodule(change) && isCheckedOut(tree, change.path));
  if (moved.length > 0) {
    const hint = "no ref can save them: push the commits elsewhere, then check out the earlier commit in each";
    throw new Refusal(
      `${name} has new commits in submodules`,
      hint,
      moved.map(({ path }) => path),
    );
  }
  if (!force) {
    const hint = `join it, or save it under a ref with drover replica drop --force ${name}`;
    throw new Refusal(
      `${name} has unjoined work`,
      hint,
      changes.map(({ path }) => path),
    );
  }
  const ref = savedRef(name, files.commit);
  await updateRefs(tree, { [ref]: files.commit });
  repo.reached("saved");
  return ref;
}

/** A replica whose folder was deleted may still have commits that nothing else points at. */
async function saveLastCommit(repo: Repository, replica: Replica): Promise<string | undefined> {
  const tree = { ...workTreeOf(repo, replica), root: repo.here.root };
  if (!existsSync(tree.gitDir)) return undefined;
  const commit = await runForLine(tree, [
    "rev-list",
    "--max-count=1",
    "--ignore-missing",
    "HEAD",
    `^${replica.base}`,
    "--",
  ]);
  if (!commit) return undefined;
  await updateRefs(repo.here, { [savedRef(replica.name, commit)]: commit });
  return savedRef(replica.name, commit);
}

function refuseIfInterrupted(repo: Repository, replica: Replica): void {
  const parent = { ...repo.here, gitDir: resolve(repo.commonDir, replica.parent.gitDir) };
  const journal = readJournal(parent);
  if (journal?.replica.id !== replica.id || journal.state === "prepared" || !existsSync(replica.parent.root)) return;
  throw new Refusal(
    `the ${journal.purpose.kind} of ${replica.name} was interrupted`,
    "run drover replica recover first",
  );
}

export async function drop(repo: Repository, name: string, { force = false } = {}): Promise<{ savedRef?: string }> {
  const seen = readReplica(repo, name);
  if (!seen) throw noSuchReplica(repo, name);
  return withTreeLock(repo, seen.path, async () => {
    const replica = readReplica(repo, name);
    if (replica?.id !== seen.id) return {};
    let saved: string | undefined;
    if (replica.phase === "ready") {
      refuseIfInterrupted(repo, replica);
      if (!force) refuseIfInUse(repo, replica);
      saved = await (existsSync(replica.path) ? secureWork(repo, replica, force) : saveLastCommit(repo, replica));
    }
    await removeReplica(repo, replica);
    return { savedRef: saved };
  });
}
