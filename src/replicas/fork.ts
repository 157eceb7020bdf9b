import { existsSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { relative, resolve } from "node:path";
import type { Destination, Job } from "../job/job.ts";
import { encodeEnded } from "../os/byte-paths.ts";
import { DroverError, usageError } from "../os/errors.ts";
import type { FileLock } from "../os/file-lock.ts";
import { makePrivateFolder } from "../os/files.ts";
import { REPOSITORY_VARIABLES } from "../os/git.ts";
import { inspect, pidSpace } from "../os/platform/processes.ts";
import { allFinished, resolveCommit, run, type WorkTree, withSettings } from "../workspace/git/git.ts";
import { lookInside } from "../workspace/git/paths.ts";
import { REFS, updateRefs } from "../workspace/git/refs.ts";
import { folderNameOf, type Repository, replicasFolder } from "../workspace/git/repository.ts";
import { checkOutSubmodules } from "../workspace/git/submodules.ts";
import { withRegistryLock, withTreeLock } from "../workspace/locks.ts";
import { checkName, type Replica, readReplica, saveReplica, workTreeOf } from "../workspace/records.ts";
import { parseListing } from "../workspace/snapshot/scan.ts";
import { snapshot } from "../workspace/snapshot/snapshot.ts";
import { copyIgnored, ignoredToCopy } from "./copy-ignored.ts";
import { withNewIndex } from "./indexes.ts";
import { isLeftOver, removeReplica } from "./remove.ts";

export interface ForkOptions {
  name?: string;
  /** A commit. Default: a new snapshot of the caller's work tree. */
  from?: string;
  copy?: readonly string[];
  /** A shell command. */
  setup?: string;
  /** Where both of the setup's outputs go. Default: drover's stderr. */
  setupOutput?: Destination;
  /** A scratch tree: it is not listed, and is swept away once this process has ended. */
  temporary?: boolean;
}

export class SetupFailed extends DroverError {}

export function replicaEnvironment({ name, index }: Replica): NonNullable<Job["env"]> {
  const unset = Object.fromEntries(REPOSITORY_VARIABLES.map((variable) => [variable, null]));
  return { ...unset, DROVER_REPLICA: name, DROVER_REPLICA_INDEX: String(index) };
}

/** The setup's stdout is not drover's result, so by default it goes to stderr. */
async function runSetup({ signal }: Repository, replica: Replica, setup: string, output?: Destination): Promise<void> {
  const { execute } = await import("../job/execute.ts");
  const argv = ["/bin/sh", "-c", output ? setup : `exec >&2; ${setup}`];
  const place = { cwd: replica.path, env: replicaEnvironment(replica) };
  const { exitCode } = await execute({ argv, ...place, stdin: "ignore", stdout: output, stderr: output }, { signal });
  if (exitCode !== 0) throw new SetupFailed("failure", `the setup command exited with ${exitCode}: ${setup}`);
}

function makeHome(repo: Repository): string {
  const home = `${replicasFolder(repo)}/${folderNameOf(repo)}`;
  makePrivateFolder(home);
  // The state folder may itself lie in a work tree, such as a home folder kept in git.
  const ignoreFile = `${replicasFolder(repo)}/.gitignore`;
  if (!existsSync(ignoreFile)) writeFileSync(ignoreFile, "*\n");
  return realpathSync(home);
}

async function startingPoint(repo: Repository, from: string | undefined): Promise<string> {
  if (from === undefined) return (await snapshot(repo)).commit;
  const commit = await resolveCommit(repo.here, from);
  if (!commit) throw usageError(`${from} is not a commit of this repository`);
  return commit;
}

async function register(repo: Repository, { path, base }: Replica): Promise<string> {
  // git keeps the lock if drover is killed, so that nobody cleans up under it.
  const add = ["worktree", "add", "--quiet", "--force", "--no-checkout", "--detach", path, base];
  await withRegistryLock(repo, (lock) => run(repo.here, add, { detached: true, inherit: lock.fd }));
  const pointer = readFileSync(`${path}/.git`, "utf8").replace(/^gitdir: |\n$/g, "");
  return relative(repo.commonDir, resolve(path, pointer));
}

/** The parent may have files on disk that its sparse patterns leave out, and the replica starts with them too. */
async function checkOutBeyondSparse(parent: WorkTree, tree: WorkTree): Promise<void> {
  const { skipped } = parseListing(await run(tree, ["ls-files", "-z", "-v", "--stage"]));
  const stdin = encodeEnded(skipped.filter((path) => lookInside(parent.root, path)?.isDirectory() === false));
  if (stdin.length === 0) return;
  await run(tree, ["update-index", "--no-skip-worktree", "-z", "--stdin"], { stdin });
  await run(tree, ["checkout-index", "--index", "-z", "--stdin"], { stdin });
}

async function checkOut(parent: WorkTree, tree: WorkTree, base: string, lock: FileLock): Promise<void> {
  const read = ["read-tree", "-u", "--reset", "--no-recurse-submodules", base];
  await run(withSettings(tree, "checkout.workers=0"), read, { inherit: lock.fd });
  if (existsSync(`${tree.gitDir}/info/sparse-checkout`)) await checkOutBeyondSparse(parent, tree);
  await checkOutSubmodules(parent, tree, base);
}

async function fill(repo: Repository, planned: Replica, lock: FileLock, setupOutput?: Destination): Promise<Replica> {
  const parent = repo.here;
  const [gitDir, copied] = await allFinished([
    register(repo, planned),
    ignoredToCopy(parent, planned.copy),
    updateRefs(parent, { [REFS.replicas + planned.name]: planned.base }),
  ]);
  repo.reached("registered");
  const replica = { ...planned, gitDir, copied };
  await checkOut(parent, workTreeOf(repo, replica), replica.base, lock);
  repo.reached("checked-out");
  if (copied.length > 0) copyIgnored(parent.root, replica.path, copied, replicasFolder(repo));
  repo.reached("copied");
  if (replica.setup !== undefined) {
    await runSetup(repo, replica, replica.setup, setupOutput);
    repo.reached("set-up");
  }
  const ready: Replica = { ...replica, phase: "ready" };
  saveReplica(repo, ready, !ready.temporary);
  return ready;
}

/** Makes a replica of the caller's work tree. If that fails, nothing is left behind. */
export async function fork(repo: Repository, options: ForkOptions = {}): Promise<Replica> {
  const id = crypto.randomUUID();
  const name = options.name ?? `r-${id.slice(0, 8)}`;
  checkName(name);
  const base = await startingPoint(repo, options.from);
  const path = `${makeHome(repo)}/${name}`;
  return withTreeLock(repo, path, async (lock) => {
    const earlier = readReplica(repo, name);
    if (earlier?.path === path && isLeftOver(earlier)) await removeReplica(repo, earlier);
    else if (earlier) throw usageError(`there is a replica named ${name} already`, "choose another name, or drop it");
    if (existsSync(path)) throw usageError(`${path} is in the way`, "choose another name, or move that folder");
    const planned = await withNewIndex(repo, name, (index) => {
      const replica: Replica = {
        name,
        id,
        phase: "forking",
        path,
        index,
        base,
        joined: false,
        commonDir: repo.commonDir,
        parent: { root: repo.here.root, gitDir: relative(repo.commonDir, repo.here.gitDir) },
        temporary: options.temporary ?? false,
        maker: { pid: process.pid, start: inspect(process.pid)?.start, space: pidSpace() },
        copy: [...(options.copy ?? [])],
        setup: options.setup,
        copied: [],
      };
      saveReplica(repo, replica, !options.temporary);
      return replica;
    });
    repo.reached("recorded");
    try {
      return await fill(repo, planned, lock, options.setupOutput);
    } catch (error) {
      await removeReplica(repo, planned);
      throw error;
    }
  });
}
