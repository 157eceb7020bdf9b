import { inspect, pidSpace } from "../../os/platform/processes.ts";
import type { Governor } from "../governor.ts";
import { type Held, readHeld, removeStale } from "../leases/holdings.ts";
import { isSlot } from "../leases/locks.ts";
import { bellIds, isListening, removeBell, ring } from "./bells.ts";
import { decider } from "./decider.ts";
import type { Decision, Waiter } from "./schedule.ts";
import { type QueueRow, withQueueStore } from "./store.ts";

/** The machine as one look inside the mutex found it. */
export interface Review {
  held: Held;
  decisions: Decision[];
  /** Waiters that are stopped, and passed over for now. */
  paused: Waiter[];
}

export function presenceOf(governor: Governor, { id, process: { pid, space } }: Waiter): "ready" | "stopped" | "gone" {
  if (!isListening(governor, id)) return "gone";
  return space === pidSpace() && inspect(pid)?.state === "stopped" ? "stopped" : "ready";
}

/** Changes exactly when the waiter has to watch something else. */
export function watchKey({ verdict, behind }: Decision): string {
  return behind?.id ?? (verdict.kind === "lock" ? `${verdict.name}/${verdict.holding?.holder}` : "slots");
}

/** A shim's list of live pids speaks for the locks that it asks about, and must not end anyone else's. */
function onlyWanted(held: Held, waiter: Waiter | undefined): Held {
  const locks = held.stale.locks.filter(
    ({ name }) => waiter?.locks.includes(name) || (waiter?.wantsSlot && isSlot(name)),
  );
  return { ...held, stale: { ...held.stale, locks } };
}

/** What the caller of a review does with it: gives the entry to keep for its own waiter, if that goes on waiting. */
export type Conclude = (review: Review) => QueueRow | undefined;

/**
 * Looks at the queue, drops the dead, and wakes those who may start or must watch something else. `own` is the
 * caller's waiter, given the last ticket handed out. Call inside the mutex.
 */
export function reviewQueue(
  governor: Governor,
  own?: { waiter(lastTicket: number): Waiter; conclude: Conclude },
): void {
  withQueueStore(governor, (store) => {
    const stored = store.entries();
    const mine = own?.waiter(Math.max(0, ...stored.map(({ waiter }) => waiter.ticket)));
    const bells = new Set(bellIds(governor));
    const others = new Map(
      stored
        .filter(({ waiter }) => waiter.id !== mine?.id && bells.has(waiter.id))
        .map((entry) => [entry.waiter.id, entry]),
    );
    const held = readHeld(governor);
    removeStale(governor, governor.alivePids ? onlyWanted(held, mine) : held);
    const decide = decider(held);
    const saved: QueueRow[] = [];
    const verified = new Set([mine?.id]);
    const isDue = (decision: Decision): boolean =>
      decision.waiter !== mine &&
      (decision.verdict.kind === "start" || others.get(decision.waiter.id)?.watching !== watchKey(decision));

    // Only those whom a decision rests on are checked, so that a long queue costs little.
    const settle = (): Decision[] => {
      const ready = [...others.values()].filter(({ paused }) => !paused).map(({ waiter }) => waiter);
      const decisions = decide(mine ? [...ready, mine] : ready);
      const relevant = decisions.flatMap((decision) => [
        ...(isDue(decision) ? [decision.waiter] : []),
        ...(decision.waiter === mine && decision.behind ? [decision.behind] : []),
      ]);
      let changed = false;
      for (const waiter of relevant.filter(({ id }) => !verified.has(id))) {
        verified.add(waiter.id);
        const presence = presenceOf(governor, waiter);
        if (presence === "ready") continue;
        changed = true;
        others.delete(waiter.id);
        if (presence === "gone") continue;
        const entry = { waiter, watching: "", paused: true };
        others.set(waiter.id, entry);
        saved.push(entry);
      }
      return changed ? settle() : decisions;
    };
    const decisions = settle();
    const paused = [...others.values()].filter((entry) => entry.paused);
    const kept = own?.conclude({ held, decisions, paused: paused.map(({ waiter }) => waiter) });
    const before = stored.find(({ waiter }) => waiter.id === mine?.id);
    if (kept && (before?.watching !== kept.watching || before.paused)) saved.push(kept);

    for (const { waiter } of [...decisions.filter(isDue), ...saved.filter((entry) => entry.paused)])
      ring(governor, waiter.id);
    const stays = (id: string): boolean => others.has(id) || id === kept?.waiter.id;
    // A live waiter whose row was lost finds its bell gone, and joins again with its old ticket.
    for (const id of bells) if (!stays(id)) removeBell(governor, id);
    // A row without a bell is void, so rows go only with a write that is needed anyway.
    if (saved.length > 0)
      store.change(
        saved,
        stored.map(({ waiter }) => waiter.id).filter((id) => !stays(id)),
      );
    // A stopped waiter that was killed is found by nobody else.
    for (const { waiter } of paused) if (!isListening(governor, waiter.id)) removeBell(governor, waiter.id);
  });
}
