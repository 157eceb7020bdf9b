import { errorCode } from "../../os/errors.ts";
import { hasPrivatePids } from "../../os/platform/processes.ts";
import { type Governor, unwritableQueue } from "../governor.ts";
import { type Grant, takeGrant } from "../leases/grant.ts";
import { type Held, oldStyleHolder, readHeld, removeStale } from "../leases/holdings.ts";
import { holdLease, holdLeaseFor } from "../leases/lease.ts";
import { identify } from "../leases/owners.ts";
import { turnIds } from "../leases/turns.ts";
import { MutexBusy } from "../mutex.ts";
import { interestsOf, isAwaited, waiterId } from "./bells.ts";
import { shareCpus } from "./cpus.ts";
import { decider, type Readings, withReadings } from "./decider.ts";
import { holdersAround } from "./nesting.ts";
import { rankOf } from "./order.ts";
import type { Decision, Waiter } from "./schedule.ts";

export interface TurnRequest
  extends Pick<Waiter, "isGate" | "label" | "locks" | "wantsSlot" | "priceMb" | "expectedMs" | "cpus" | "facts"> {
  jobId: string;
  ownerPid: number;
  /** GOVERN_IN_GATE is set. It proves nothing alone: a process may have outlived the gate that set it. */
  claimsGate: boolean;
  waitMs: number;
  /** How long to wait before saying so. */
  quietMs?: number;
  signal?: AbortSignal;
  /** Told what it waits for: at once, and then every 15 seconds. */
  onWait?: (message: string) => void;
  /** Given the locked descriptor of each new lease of a gate's. */
  onLease?: (fd: number) => void;
  /** Called when only the holders are before it, which is the time to get ready. */
  onNext?: () => void;
}

export type Acquired =
  | { kind: "granted"; grant: Grant }
  | { kind: "busy" | "cycle" | "cancelled"; why: string }
  | { kind: "aborted" | "owner-gone" };

/** A caller that finds the mutex taken for longer than this is in a crowd, and joins the queue. */
const FIRST_TRY_MS = 1000;

/** Who runs this process decides what it may borrow, and where it stands in the queue. */
function newWaiter(governor: Governor, request: TurnRequest, hasTurns: boolean): Waiter {
  const { isGate, label, wantsSlot, priceMb, expectedMs, cpus, facts, ownerPid } = request;
  const self = identify(process.pid);
  const around = request.claimsGate || hasTurns ? holdersAround(governor, request.claimsGate) : undefined;
  const { gates = [], shells = [], rank: outerRank } = around ?? {};
  const waiter = {
    id: waiterId(request.jobId, interestsOf(request)),
    ticket: Date.now() * 1000,
    process: self,
    owner: ownerPid === process.pid ? self : identify(ownerPid),
    locks: [...new Set(request.locks)],
    limits: governor.limits(),
    within: [...new Set([...gates, ...(isGate ? shells : [oldStyleHolder(ownerPid)])])],
    outerRank,
    isGate,
    label,
    wantsSlot,
    priceMb,
    expectedMs,
    cpus,
    facts,
  };
  return { ...waiter, rank: rankOf(waiter) };
}

/** Gives the future owner a lease. A shell needs one only where others cannot see its pid. */
export function prepareLease(governor: Governor, { isGate, owner }: Waiter, onLease: TurnRequest["onLease"]): void {
  try {
    const fd = isGate ? holdLease(governor, owner) : undefined;
    if (fd !== undefined) onLease?.(fd);
    if (!isGate && owner.start && hasPrivatePids()) holdLeaseFor(governor, owner);
  } catch (error) {
    // ENOENT means that the folder was deleted just now. The turn's upkeep will make the lease again.
    if (errorCode(error) !== "ENOENT") throw unwritableQueue(governor.folder, error);
  }
}

/** Carries out a decision to start. Call inside the mutex. */
export function start(governor: Governor, decision: Decision, all: readonly Decision[], held: Held): Grant | undefined {
  const { waiter, verdict } = decision;
  if (verdict.kind !== "start") return undefined;
  const cores = (): number[] =>
    (require("../../os/platform/cores.ts") as typeof import("../../os/platform/cores.ts")).allowedCores();
  const cpuShare = waiter.cpus || waiter.limits.cpus ? shareCpus(decision, all, held, cores()) : { cores: [] };
  return takeGrant(governor, waiter, verdict.takesSlot, held, cpuShare);
}

/** Waits for a slot and locks, all in one grant. With nobody queued for them, the queue's database is not even opened. */
export async function acquire(governor: Governor, request: TurnRequest): Promise<Acquired> {
  if (request.signal?.aborted) return { kind: "aborted" };
  const deadline = performance.now() + request.waitMs;
  const interests = interestsOf(request);
  let waiter: Waiter;
  let hasTurns: boolean;
  try {
    hasTurns = turnIds(governor).length > 0;
    waiter = newWaiter(governor, request, hasTurns);
  } catch (error) {
    throw errorCode(error) ? unwritableQueue(governor.folder, error) : error;
  }
  prepareLease(governor, waiter, request.onLease);
  const alone = (readings: Readings): Grant | undefined => {
    if (isAwaited(governor, interests)) return undefined;
    const held = readHeld(governor, { locks: request.locks, wantsSlot: request.wantsSlot || request.claimsGate });
    removeStale(governor, held);
    const decisions = decider(held, readings)([waiter]);
    return start(governor, decisions[0] as Decision, decisions, held);
  };
  try {
    // If others already wait for the same things, this try would fail and only keep them from the mutex.
    const isCrowded = hasTurns && isAwaited(governor, interests);
    const grant = isCrowded ? undefined : withReadings(governor, alone, FIRST_TRY_MS);
    if (grant) return { kind: "granted", grant };
  } catch (error) {
    if (!(error instanceof MutexBusy)) throw error;
  }
  return (await import("./wait.ts")).waitInQueue(governor, request, waiter, deadline);
}
