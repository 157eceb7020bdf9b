import { inspectAll, residentBytes } from "../../os/platform/processes.ts";
import { MB } from "../../os/units.ts";
import { withDescendants } from "../../process/membership.ts";
import type { Governor } from "../governor.ts";
import type { Holding, Waiter } from "../queue/schedule.ts";
import { isSlot, type Lock, lockNames, readLock, removeLock } from "./locks.ts";
import { readLiveTurn, removeTurn, type Turn, turnIds } from "./turns.ts";

export interface Held {
  holdings: Holding[];
  turns: Turn[];
  /** What dead owners left. */
  stale: { locks: Lock[]; turns: string[] };
}

export function oldStyleHolder(pid: number | undefined): string {
  return `pid-${pid}`;
}

/** Reads who holds the locks that `about` wants, and the slots; without it, every lock. Changes nothing. */
export function readHeld(governor: Governor, about?: Pick<Waiter, "locks" | "wantsSlot">): Held {
  const names = about
    ? [...about.locks, ...(about.wantsSlot ? lockNames(governor, "slot-") : [])]
    : lockNames(governor);
  const locks = [...new Set(names)].sort().flatMap((name) => readLock(governor, name) ?? []);
  const ids = turnIds(governor).sort();
  const turns = ids.flatMap((id) => readLiveTurn(governor, id) ?? []);
  const own = ({ name, owner, turn, ticket, priceMb }: Lock): Holding => ({
    name,
    isSlot: isSlot(name),
    holder: turn ?? oldStyleHolder(owner?.pid),
    pid: owner?.pid,
    label: turns.find(({ id }) => id === turn)?.label,
    ticket,
    priceMb: priceMb ?? governor.defaultPriceMb,
    usedMb: 0,
  });
  const borrowed = ({ id, owner, label, borrowed }: Turn): Holding[] =>
    borrowed.map((name) => ({
      name,
      isSlot: false,
      holder: id,
      pid: owner.pid,
      label,
      ticket: 0,
      priceMb: 0,
      usedMb: 0,
    }));
  return {
    holdings: [...locks.filter(({ held }) => held).map(own), ...turns.flatMap(borrowed)],
    turns,
    stale: {
      locks: locks.filter(({ held }) => !held),
      turns: ids.filter((id) => !turns.some((turn) => turn.id === id)),
    },
  };
}

/** Call inside the mutex in which `stale` was read. */
export function removeStale(governor: Governor, { stale }: Held): void {
  for (const lock of stale.locks) removeLock(governor, lock);
  for (const id of stale.turns) removeTurn(governor, id);
}

/** Adds what each slot's processes use now. It reads the whole process table, so it is done only when it matters. */
export function withUsage({ holdings, turns }: Held): Holding[] {
  const table = inspectAll();
  return holdings.map((holding) => {
    if (!holding.isSlot) return holding;
    const turn = turns.find(({ id }) => id === holding.holder);
    // One drover may run several gates, and then only the command's own tree is this gate's.
    const shared = turn && turns.some((other) => other !== turn && other.owner.pid === turn.owner.pid);
    const root = shared ? turn.keepers[1]?.pid : holding.pid;
    const tree = withDescendants(
      table.filter(({ pid }) => pid === root),
      table,
    );
    const counted = turn ? tree.filter(({ pid }) => pid !== turn.owner.pid) : tree;
    return { ...holding, usedMb: Math.floor(counted.reduce((sum, { pid }) => sum + residentBytes(pid), 0) / MB) };
  });
}

export function stillHeld(governor: Governor, { name, holder }: Holding): boolean {
  const lock = readLock(governor, name);
  if (lock?.held && (lock.turn ?? oldStyleHolder(lock.owner?.pid)) === holder) return true;
  return readLiveTurn(governor, holder)?.borrowed.includes(name) ?? false;
}
