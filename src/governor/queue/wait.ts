import { Alarm } from "../../os/alarm.ts";
import { mayBeAlive } from "../../os/platform/processes.ts";
import type { Governor } from "../governor.ts";
import { type Grant, revoke, takeGrant } from "../leases/grant.ts";
import { stillHeld } from "../leases/holdings.ts";
import { MutexBusy, withMutex } from "../mutex.ts";
import type { Acquired, TurnRequest } from "./acquire.ts";
import { hasBell, listen, removeBell } from "./bells.ts";
import { describeCycle, findCycle } from "./cycles.ts";
import { describeWait } from "./describe.ts";
import { wakeNext } from "./release.ts";
import { presenceOf, type Review, reviewQueue, watchKey } from "./review.ts";
import type { Decision, Waiter } from "./schedule.ts";

const ANNOUNCE_EVERY_MS = 15_000;
/** A release rings the bell. These ticks find what cannot ring: a death, a deleted folder, the old script. */
const TICK_MS = { first: 150, behind: 250 };
const MEMORY_RECHECK = { leastMs: 1000, mostMs: 5000, shareOfCore: 0.004 };
const MUTEX_PATIENCE_MS = 1000;

type Look = Acquired | { kind: "waiting"; decision: Decision; review: Review } | { kind: "again" };

/** One waiter's stay in the queue. */
class Stay {
  readonly alarm = new Alarm();
  private stopListening: (() => void) | undefined;
  private joined = false;

  constructor(
    private readonly governor: Governor,
    private waiter: Waiter,
  ) {}

  /** Takes the turn if it is due; otherwise stays in the queue, unless this is the last look. */
  look(isLast: boolean): Look {
    const { governor } = this;
    let outcome: Look = { kind: "again" };
    let grant: Grant | undefined;
    const conclude = (review: Review): { waiter: Waiter; watching: string; paused: boolean } | undefined => {
      const { waiter } = this;
      const decision = review.decisions.find((candidate) => candidate.waiter === waiter) as Decision;
      if (decision.verdict.kind === "start") {
        grant = takeGrant(governor, waiter, decision.verdict.takesSlot, review.held);
        outcome = grant ? { kind: "granted", grant } : { kind: "again" };
        if (grant) return undefined;
      } else {
        const waiters = [...review.decisions.map((other) => other.waiter), ...review.paused];
        const mayClose = waiter.isGate && !this.joined && waiter.within.length > 0;
        const cycle = mayClose && findCycle([waiter], waiters, review.held.holdings);
        if (cycle) outcome = { kind: "cycle", why: describeCycle(cycle) };
        else if (isLast) outcome = { kind: "busy", why: describeWait(decision, review, Date.now()) };
        else outcome = { kind: "waiting", decision, review };
        if (outcome.kind !== "waiting") return undefined;
      }
      if (!this.hasBell()) {
        this.stopListening?.();
        this.stopListening = listen(governor, waiter.id, this.alarm.ring);
      }
      this.joined = true;
      return { waiter, watching: watchKey(decision), paused: false };
    };
    const review = (): void => {
      try {
        reviewQueue(governor, { waiter: (lastTicket) => this.withTicket(lastTicket), conclude });
      } catch (error) {
        // An old-style owner would keep a lock that it was never told it has.
        if (grant) revoke(governor, grant, () => true);
        grant = undefined;
        throw error;
      }
    };
    withMutex(governor.folder, review, isLast ? undefined : MUTEX_PATIENCE_MS);
    return outcome;
  }

  hasBell(): boolean {
    return hasBell(this.governor, this.waiter.id);
  }

  leave(granted: boolean): void {
    this.stopListening?.();
    if (granted || !this.joined) return;
    try {
      removeBell(this.governor, this.waiter.id);
    } catch {
      // A bell that nobody listens on is void.
    }
    wakeNext(this.governor, this.waiter.id);
  }

  /** Tickets rise even when the clock does not. */
  private withTicket(lastTicket: number): Waiter {
    const { ticket, rank } = this.waiter;
    if (!this.joined && ticket <= lastTicket) {
      this.waiter = { ...this.waiter, ticket: lastTicket + 1, rank: rank < ticket ? rank : lastTicket + 1 };
    }
    return this.waiter;
  }
}

/** A cheap test, without the mutex, of whether what the waiter stands behind is still there. */
function nothingChanged(governor: Governor, { verdict, behind }: Decision, { held }: Review): boolean {
  if (behind) return presenceOf(governor, behind) === "ready";
  const watched = held.holdings.filter((holding) =>
    verdict.kind === "lock" ? holding.name === verdict.name : holding.isSlot,
  );
  return watched.every((holding) => stillHeld(governor, holding));
}

export async function waitInQueue(
  governor: Governor,
  { signal, onWait }: TurnRequest,
  waiter: Waiter,
  deadline: number,
): Promise<Acquired> {
  const stay = new Stay(governor, waiter);
  const ownerIsGone = (): boolean => !waiter.isGate && !mayBeAlive(waiter.owner);
  const watchesOwner = !ownerIsGone();
  let granted = false;
  let announceAt = 0;
  signal?.addEventListener("abort", stay.alarm.ring);
  try {
    for (;;) {
      if (signal?.aborted) return { kind: "aborted" };
      if (watchesOwner && ownerIsGone()) return { kind: "owner-gone" };
      const began = performance.now();
      let look: Look = { kind: "again" };
      try {
        look = stay.look(began >= deadline);
      } catch (error) {
        if (!(error instanceof MutexBusy)) throw error;
        if (performance.now() >= deadline) return { kind: "busy", why: `for the queue: ${error.message}` };
        if (began >= announceAt) {
          onWait?.(`waiting for the queue: ${error.message}`);
          announceAt = began + ANNOUNCE_EVERY_MS;
        }
        await Bun.sleep(1);
      }
      if (look.kind === "again") continue;
      granted = look.kind === "granted";
      if (look.kind !== "waiting") return look;

      const { decision, review } = look;
      const now = performance.now();
      if (now >= announceAt) {
        onWait?.(`waiting ${describeWait(decision, review, Date.now())}`);
        announceAt = now + ANNOUNCE_EVERY_MS;
      }
      const { leastMs, mostMs, shareOfCore } = MEMORY_RECHECK;
      const watchesMemory = decision.verdict.kind === "memory" && !decision.behind;
      const recheckAt = watchesMemory
        ? now + Math.min(Math.max(leastMs, (now - began) / shareOfCore), mostMs)
        : Infinity;
      const lookAt = Math.min(deadline, announceAt, recheckAt);
      const tickMs = decision.behind ? TICK_MS.behind : TICK_MS.first;
      while (!(await stay.alarm.sleep(Math.min(tickMs, lookAt - performance.now())))) {
        const due = performance.now() >= lookAt || (watchesOwner && ownerIsGone());
        if (due || !stay.hasBell() || !nothingChanged(governor, decision, review)) break;
      }
    }
  } finally {
    signal?.removeEventListener("abort", stay.alarm.ring);
    stay.leave(granted);
  }
}
