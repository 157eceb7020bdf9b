import { failure } from "../../os/errors.ts";
import { factsOf } from "../../os/platform/folders.ts";
import type { Governor } from "../governor.ts";
import type { Waiter } from "../queue/schedule.ts";
import type { Held } from "./holdings.ts";
import { lockPath, publishLock, readLock, removeLock } from "./locks.ts";
import { removeTurn, writeTurn } from "./turns.ts";

export interface Grant {
  id: string;
  slot?: string;
  /** The folders made for it, the slot's too. */
  names: string[];
}

function freeSlot(governor: Governor, waiter: Waiter): string {
  for (let number = 1; ; number++) {
    const name = `slot-${number}`;
    if (!waiter.locks.includes(name) && !factsOf(lockPath(governor, name))) return name;
  }
}

/** Removes those of the grant's folders that are still its own. */
export function revoke(
  governor: Governor,
  { id, names }: Grant,
  isOwn: (turn: string | undefined) => boolean = (turn) => turn === id,
): void {
  for (const name of names) {
    const lock = readLock(governor, name);
    if (lock && isOwn(lock.turn)) removeLock(governor, lock);
  }
  removeTurn(governor, id);
}

/** Takes all that the waiter asked for, or nothing if the old script got to one name first. Call inside the mutex. */
export function takeGrant(
  governor: Governor,
  waiter: Waiter,
  takesSlot: boolean,
  { holdings }: Held,
): Grant | undefined {
  const { id, owner, isGate, ticket, priceMb, locks } = waiter;
  const borrowed = locks.filter((name) => holdings.some((holding) => holding.name === name));
  const slot = takesSlot ? freeSlot(governor, waiter) : undefined;
  const wanted = [...(slot ? [slot] : []), ...locks.filter((name) => !borrowed.includes(name))];
  const grant: Grant = { id, slot, names: [] };
  const details = { turn: isGate ? id : undefined, ticket: String(ticket), price: String(priceMb) };
  let complete = false;
  try {
    if (isGate) writeTurn(governor, { ...waiter, priceMb: slot ? priceMb : 0, sinceMs: Date.now(), borrowed });
    for (const name of wanted) {
      if (publishLock(governor, name, owner, details)) {
        grant.names.push(name);
      } else if (readLock(governor, name)?.turn === id) {
        // Where the file system ignores letter case, `DB` is the folder that was just made for `db`.
      } else if (factsOf(lockPath(governor, name))?.isFolder === false) {
        throw failure(
          `${lockPath(governor, name)} is in the way, and is not a lock folder`,
          "remove it, or choose another name",
        );
      } else {
        return undefined;
      }
    }
    complete = true;
    return grant;
  } finally {
    if (!complete) revoke(governor, grant, () => true);
  }
}
