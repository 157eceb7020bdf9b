import { errorMessage } from "../../os/errors.ts";
import { exists } from "../../os/small-files.ts";
import type { Governor } from "../governor.ts";
import { type Grant, revoke } from "../leases/grant.ts";
import { readHeld, removeStale } from "../leases/holdings.ts";
import { lockNames, lockPath, readLock, removeLock } from "../leases/locks.ts";
import { isOwnedBy } from "../leases/owners.ts";
import { sweepSpares } from "../leases/records.ts";
import { MutexBusy, withMutex } from "../mutex.ts";
import { interestsIn, interestsOf, isAwaited } from "./bells.ts";

const RELEASE_PATIENCE_MS = 2000;

function ringNext(governor: Governor, interests: number): void {
  if (!isAwaited(governor, interests)) return;
  try {
    // Loaded only when someone waits: it brings SQLite with it.
    (require("./review.ts") as typeof import("./review.ts")).reviewQueue(governor);
  } catch (error) {
    governor.debug(`could not wake the next waiter, who will look by itself: ${errorMessage(error)}`);
  }
}

/** Only an owner removes a live lock, so a release need not wait for a drover that is stopped inside the mutex. */
function releaseAndWake(governor: Governor, interests: number, release: () => void): void {
  const work = (): void => {
    release();
    ringNext(governor, interests);
  };
  try {
    withMutex(governor.folder, work, RELEASE_PATIENCE_MS);
  } catch (error) {
    if (!(error instanceof MutexBusy)) throw error;
    release();
  }
}

/** For a waiter that has left the queue. */
export function wakeNext(governor: Governor, waiterId: string): void {
  try {
    releaseAndWake(governor, interestsIn(waiterId), () => {});
  } catch (error) {
    governor.debug(errorMessage(error));
  }
}

export function releaseGrant(governor: Governor, grant: Grant): void {
  try {
    releaseAndWake(governor, interestsIn(grant.id), () => revoke(governor, grant));
  } catch (error) {
    governor.warn(`${errorMessage(error)}; the turn ends when this drover exits`);
  }
}

function removeOwn(governor: Governor, names: readonly string[], ownerPid: number): void {
  releaseAndWake(governor, interestsOf({ locks: [...names], wantsSlot: false }), () => {
    for (const name of names) {
      const lock = readLock(governor, name);
      if (lock && isOwnedBy(lock.owner, ownerPid)) removeLock(governor, lock);
    }
  });
}

/** Releases an old-style lock, if it is this owner's. */
export function unlock(governor: Governor, name: string, ownerPid: number): void {
  if (exists(lockPath(governor, name))) removeOwn(governor, [name], ownerPid);
}

export function unlockAll(governor: Governor, ownerPid: number): void {
  const names = lockNames(governor);
  if (names.length > 0) removeOwn(governor, names, ownerPid);
}

/** Removes dead owners' locks, and gives their number. */
export function sweepLocks(governor: Governor): number {
  if (!exists(governor.folder)) return 0;
  return withMutex(governor.folder, () => {
    const held = readHeld(governor);
    removeStale(governor, held);
    sweepSpares(governor);
    return held.stale.locks.length;
  });
}
