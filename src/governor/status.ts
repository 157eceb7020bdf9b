import { factsOf } from "../os/platform/folders.ts";
import { readMemory } from "../os/platform/memory.ts";
import { allClaims } from "./claims/claims.ts";
import { type ClaimView, viewsOf } from "./claims/records.ts";
import type { Governor } from "./governor.ts";
import { readHeld, withUsage } from "./leases/holdings.ts";
import { lockPath } from "./leases/locks.ts";
import { withMutex } from "./mutex.ts";
import { bellIds } from "./queue/bells.ts";
import { decider } from "./queue/decider.ts";
import { describeWait } from "./queue/describe.ts";
import { presenceOf } from "./queue/review.ts";
import type { Holding, Waiter } from "./queue/schedule.ts";
import { withQueueStore } from "./queue/store.ts";
import { cycleOfWaits } from "./waits.ts";

interface JobView {
  pid: number | null;
  label: string;
  priceMb: number;
  locks: string[];
}

export interface Status {
  memory: { availableMb: number | null; totalMb: number; reserveMb: number };
  maxGates: number;
  running: (JobView & { slot: string | null; usedMb: number | null; heldMs: number })[];
  waiting: (JobView & { waitsFor: "slot" | "memory" | "lock" | "start" | "resume"; why: string; waitedMs: number })[];
  locks: { name: string; pid: number | null; label: string | null; heldMs: number }[];
  claims: ClaimView[];
  cycle: string | null;
}

/** The holders and the waiters of one moment. */
function observe(governor: Governor): { held: ReturnType<typeof readHeld>; waiters: Waiter[] } {
  if (bellIds(governor).length === 0) return { held: readHeld(governor), waiters: [] };
  return withMutex(governor.folder, () => ({
    held: readHeld(governor),
    waiters: withQueueStore(governor, (store) => store.entries().map(({ waiter }) => waiter)),
  }));
}

/** Changes nothing. */
export function readStatus(governor: Governor): Status {
  const { held, waiters } = observe(governor);
  const now = Date.now();
  const { ready = [], stopped = [] } = Object.groupBy(waiters, (waiter) => presenceOf(governor, waiter));
  const review = { held, decisions: decider(held)(ready), paused: stopped };
  const holdings = held.holdings.some(({ isSlot }) => isSlot) ? withUsage(held) : held.holdings;
  const heldMs = ({ name }: Holding): number =>
    Math.max(Math.round(now - (factsOf(lockPath(governor, name))?.mtimeMs ?? now)), 0);
  const locksOf = (holder: string): string[] =>
    holdings.filter((holding) => holding.holder === holder && !holding.isSlot).map(({ name }) => name);
  const slots = holdings.filter(({ isSlot }) => isSlot);
  const withSlot = slots.map((slot) => ({
    pid: slot.pid ?? null,
    label: slot.label ?? "govern slot",
    priceMb: slot.priceMb,
    locks: locksOf(slot.holder),
    slot: slot.name,
    usedMb: slot.usedMb,
    heldMs: heldMs(slot),
  }));
  const withoutSlot = held.turns
    .filter(({ id }) => !slots.some(({ holder }) => holder === id))
    .map(({ id, owner, label, sinceMs }) => ({
      pid: owner.pid,
      label,
      priceMb: 0,
      locks: locksOf(id),
      slot: null,
      usedMb: null,
      heldMs: Math.max(now - sinceMs, 0),
    }));
  const waitingView = ({ owner, label, priceMb, locks, ticket }: Waiter): JobView & { waitedMs: number } => ({
    pid: owner.pid,
    label,
    priceMb,
    locks,
    waitedMs: Math.max(Math.round(now - ticket / 1000), 0),
  });
  const { availableMb, totalMb } = readMemory();
  return {
    memory: { availableMb: availableMb ?? null, totalMb, reserveMb: governor.limits().reserveMb },
    maxGates: governor.limits().maxGates,
    running: [...withSlot, ...withoutSlot],
    waiting: [
      ...review.decisions.map((decision) => ({
        ...waitingView(decision.waiter),
        waitsFor: decision.verdict.kind,
        why: decision.verdict.kind === "start" ? "about to start" : describeWait(decision, review, now),
      })),
      ...stopped.map((waiter) => ({
        ...waitingView(waiter),
        waitsFor: "resume" as const,
        why: "stopped; it keeps its place",
      })),
    ],
    locks: holdings
      .filter(({ isSlot }) => !isSlot)
      .map((lock) => ({ name: lock.name, pid: lock.pid ?? null, label: lock.label ?? null, heldMs: heldMs(lock) })),
    claims: viewsOf(allClaims(governor)),
    cycle: cycleOfWaits(governor) ?? null,
  };
}
