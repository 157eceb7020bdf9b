import { mkdirSync, rmSync } from "node:fs";
import { failure } from "../os/errors.ts";
import { type FileLock, tryFileLock, waitForFileLock } from "../os/file-lock.ts";
import { type Repository, recordsFolder, shortHash } from "./git/repository.ts";

// A parent's lock is taken before its replica's, and the registry's last, so no two holders wait for each other.

const QUIET_WAIT_MS = 1000;

function lockFile(repo: Repository, name: string): string {
  mkdirSync(recordsFolder(repo, "locks"), { recursive: true });
  return `${recordsFolder(repo, "locks")}/${name}`;
}

function treeLockFile(repo: Repository, root: string): string {
  return lockFile(repo, shortHash(root));
}

async function holding<T>(path: string, lock: FileLock, body: (lock: FileLock) => Promise<T>): Promise<T> {
  try {
    return await body(lock);
  } finally {
    // With the file gone, a daemon that git started and that inherited the lock keeps nobody out.
    rmSync(path, { force: true });
    lock.release();
  }
}

/** One drover at a time forks, changes or removes the work tree at `root`. */
export async function withTreeLock<T>(
  repo: Repository,
  root: string,
  body: (lock: FileLock) => Promise<T>,
): Promise<T> {
  const path = treeLockFile(repo, root);
  let lock = await waitForFileLock(path, { waitMs: QUIET_WAIT_MS });
  if (!lock) {
    repo.notify(`waiting for another drover that is working on ${root}`);
    lock = await waitForFileLock(path, { signal: repo.signal });
  }
  if (!lock) throw failure(`interrupted while waiting for ${root}`);
  return holding(path, lock, body);
}

/** Gives undefined at once if another drover has the work tree. */
export async function ifTreeIsFree<T>(
  repo: Repository,
  root: string,
  body: (lock: FileLock) => Promise<T>,
): Promise<T | undefined> {
  const path = treeLockFile(repo, root);
  const lock = tryFileLock(path);
  return lock && holding(path, lock, body);
}

/** `git worktree` fails if it meets an entry that another call has half written, so those calls take turns. */
export async function withRegistryLock<T>(repo: Repository, body: (lock: FileLock) => Promise<T>): Promise<T> {
  const path = lockFile(repo, "registry");
  return holding(path, (await waitForFileLock(path)) as FileLock, body);
}
