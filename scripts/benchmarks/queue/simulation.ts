import type { Limits, Priority } from "../../../src/governor/governor.ts";
import { rankOf } from "../../../src/governor/queue/order.ts";
import { type Holding, schedule, type Waiter } from "../../../src/governor/queue/schedule.ts";

export interface PlannedJob {
  arrivesMs: number;
  takesMs: number;
  priceMb: number;
  priority: Priority;
  agent: string | null;
  locks: string[];
}

export type SimulatedRun = PlannedJob & { startsMs: number };

function waiterFor(job: PlannedJob, index: number, limits: Limits): Waiter {
  const { arrivesMs, takesMs, priceMb, priority, agent, locks } = job;
  const waiter = {
    ...{
      id: String(index),
      ticket: 1e15 + 1000 * arrivesMs + index,
      label: "",
      process: { pid: 1 },
      owner: { pid: 1 },
    },
    ...{ isGate: true, wantsSlot: true, within: [], expectedMs: takesMs, priceMb, locks, limits },
    facts: { priority, agent, folder: null, replica: null, host: null, logPath: null },
  };
  return { ...waiter, rank: rankOf(waiter) };
}

function holdingsOf({ id: holder, ticket, priceMb, locks, facts }: Waiter): Holding[] {
  const held = { holder, ticket, priceMb, usedMb: 0, agent: facts?.agent ?? undefined };
  return [
    { ...held, name: `slot-${holder}`, isSlot: true },
    ...locks.map((name) => ({ ...held, name, isSlot: false })),
  ];
}

/**
 * Plays jobs through the queue's own decision, on a clock of its own. A job that never starts is left out. `follower` gives
 * the job that arrives when one ends.
 */
export function simulate(
  planned: readonly PlannedJob[],
  limits: Limits,
  follower?: (ended: PlannedJob, endsMs: number) => PlannedJob | undefined,
): SimulatedRun[] {
  const jobs = planned.toSorted((a, b) => a.arrivesMs - b.arrivesMs);
  const runs: SimulatedRun[] = [];
  let waiting: Waiter[] = [];
  let running: { waiter: Waiter; endsMs: number }[] = [];
  for (let next = 0; next < jobs.length || running.length > 0; ) {
    const now = Math.min(jobs[next]?.arrivesMs ?? Infinity, ...running.map(({ endsMs }) => endsMs));
    const ended = running.filter(({ endsMs }) => endsMs <= now).map(({ waiter }) => jobs[Number(waiter.id)]);
    jobs.splice(next, 0, ...ended.flatMap((job) => follower?.(job, now) ?? []));
    running = running.filter(({ endsMs }) => endsMs > now);
    for (; jobs[next]?.arrivesMs === now; next++) waiting.push(waiterFor(jobs[next], next, limits));
    for (const { waiter, verdict } of schedule(
      waiting,
      running.flatMap(({ waiter }) => holdingsOf(waiter)),
      undefined,
    )) {
      if (verdict.kind !== "start") continue;
      const job = jobs[Number(waiter.id)];
      waiting = waiting.filter((other) => other !== waiter);
      running.push({ waiter, endsMs: now + job.takesMs });
      runs.push({ ...job, startsMs: now });
    }
  }
  return runs;
}
