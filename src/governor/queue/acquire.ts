import type { ProcessInfo } from "../../os/platform/process-info.ts";
import { ancestorsOf, inspect, pidSpace } from "../../os/platform/processes.ts";
import type { Governor } from "../governor.ts";
import { type Grant, takeGrant } from "../leases/grant.ts";
import { type Held, oldStyleHolder, readHeld, removeStale } from "../leases/holdings.ts";
import { identify, type Owner } from "../leases/owners.ts";
import type { Turn } from "../leases/turns.ts";
import { MutexBusy, withMutex } from "../mutex.ts";
import { interestsOf, isAwaited, newWaiterId } from "./bells.ts";
import { decider } from "./decider.ts";
import type { Holding, Waiter } from "./schedule.ts";

export interface Lineage {
  /** Nearest first. */
  ancestors: readonly Pick<ProcessInfo, "pid" | "start">[];
  session: number;
  space: string;
  /** GOVERN_IN_GATE is set. It proves nothing alone: a process may have outlived the gate that set it. */
  claimsGate: boolean;
}

/** The live gates that a process runs inside, outermost last. */
export function enclosingTurns({ ancestors, session, space, claimsGate }: Lineage, turns: readonly Turn[]): Turn[] {
  const isAncestor = (owner: Owner): boolean =>
    ancestors.some(({ pid, start }) => pid === owner.pid && start === owner.start);
  const local = turns.filter(({ owner }) => owner.space === space);
  const byCommand = local.filter(
    ({ keepers: [, command] }) => command && (isAncestor(command) || command.pid === session),
  );
  // An orphan has drover as its parent, and a very quick child may ask before its command is on record.
  const byDrover = local.filter(
    ({ owner }) => claimsGate && isAncestor(owner) && !byCommand.some((turn) => turn.owner.pid === owner.pid),
  );
  return [...byCommand, ...byDrover].sort((a, b) => b.within.length - a.within.length);
}

/** Old-style gates around a process: ancestors that hold a slot and have set GOVERN_IN_GATE. */
export function enclosingShells({ ancestors, claimsGate }: Lineage, holdings: readonly Holding[]): string[] {
  const holdsSlot = (holder: string): boolean =>
    holdings.some((holding) => holding.isSlot && holding.holder === holder);
  return claimsGate ? ancestors.map(({ pid }) => oldStyleHolder(pid)).filter(holdsSlot) : [];
}

export interface TurnRequest
  extends Pick<Waiter, "isGate" | "label" | "locks" | "wantsSlot" | "priceMb" | "expectedMs"> {
  ownerPid: number;
  /** GOVERN_IN_GATE is set. */
  claimsGate: boolean;
  waitMs: number;
  signal?: AbortSignal;
  /** Told what it waits for: at once, and then every 15 seconds. */
  onWait?: (message: string) => void;
}

export type Acquired =
  { kind: "granted"; grant: Grant } | { kind: "busy" | "cycle"; why: string } | { kind: "aborted" | "owner-gone" };

/** Who runs this process decides what it may borrow, and where it stands in the queue. */
function newWaiter(governor: Governor, request: TurnRequest, held: Held): Waiter {
  const { isGate, label, wantsSlot, priceMb, expectedMs, ownerPid, claimsGate } = request;
  const self = identify(process.pid);
  const ticket = Date.now() * 1000;
  const nested = held.turns.length > 0 || (claimsGate && held.holdings.length > 0);
  const lineage = {
    ancestors: nested ? ancestorsOf(process.pid) : [],
    session: (nested && inspect(process.pid)?.session) || 0,
    space: pidSpace(),
    claimsGate,
  };
  const turns = enclosingTurns(lineage, held.turns);
  const shells = isGate ? enclosingShells(lineage, held.holdings) : [oldStyleHolder(ownerPid)];
  return {
    id: newWaiterId(interestsOf(request)),
    ticket,
    rank: Math.min(ticket, ...turns.map(({ rank }) => rank)),
    process: self,
    owner: ownerPid === process.pid ? self : identify(ownerPid),
    locks: [...new Set(request.locks)],
    limits: governor.limits(),
    within: [...new Set([...turns.flatMap(({ id, within }) => [id, ...within]), ...shells])],
    isGate,
    label,
    wantsSlot,
    priceMb,
    expectedMs,
  };
}

/** Waits for a slot and locks, all in one grant. With nobody queued for them, the queue's database is not even opened. */
export async function acquire(governor: Governor, request: TurnRequest): Promise<Acquired> {
  if (request.signal?.aborted) return { kind: "aborted" };
  const deadline = performance.now() + request.waitMs;
  const about = { locks: request.locks, wantsSlot: request.wantsSlot || request.claimsGate };
  let waiter: Waiter | undefined;
  const alone = (): Grant | undefined => {
    if (isAwaited(governor, interestsOf(request))) return undefined;
    const held = readHeld(governor, about);
    removeStale(governor, held);
    waiter = newWaiter(governor, request, held);
    const verdict = decider(held)([waiter])[0]?.verdict;
    return verdict?.kind === "start" ? takeGrant(governor, waiter, verdict.takesSlot, held) : undefined;
  };
  try {
    const grant = withMutex(governor.folder, alone);
    if (grant) return { kind: "granted", grant };
  } catch (error) {
    if (!(error instanceof MutexBusy) || performance.now() >= deadline) throw error;
  }
  waiter ??= newWaiter(governor, request, readHeld(governor, about));
  return (await import("./wait.ts")).waitInQueue(governor, request, waiter, deadline);
}
