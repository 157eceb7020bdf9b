import type { Governor } from "../governor/governor.ts";
import { readHeld } from "../governor/leases/holdings.ts";
import { bellIds } from "../governor/queue/bells.ts";
import type { Cache } from "../memo/cache.ts";
import { announceWait, isInFlight, pidsOf, runnerOf } from "../memo/store/flight.ts";
import { ancestorsOf } from "../os/platform/processes.ts";
import { formatDuration } from "../os/units.ts";

export interface Following {
  cache: Cache;
  governor: Governor;
  key: string;
  /** On the clock of `performance.now()`. */
  deadline: number;
  signal?: AbortSignal;
  onWait(message: string): void;
}

const PAUSE_MS = { shortest: 5, longest: 100, shareOfWait: 0.02 };
const CYCLE_CHECK_MS = 500;
const REMINDER_MS = 15_000;

function ancestorPids(pid: number): number[] {
  return ancestorsOf(pid).flatMap((ancestor) => (ancestor.pid === pid ? [] : [ancestor.pid]));
}

/**
 * A runner has its own turn already, but a gate or memo nested in its command may wait for something. If this call
 * runs inside a holder of anything, that may be the very thing.
 */
function mayCloseCycle({ cache, governor, key }: Following): boolean {
  const runner = runnerOf(cache, key);
  const waiters = [...bellIds(governor).map((id) => Number.parseInt(id, 10)), ...pidsOf(cache, "waiting")];
  if (runner === undefined || !waiters.some((pid) => ancestorPids(pid).includes(runner))) return false;
  const holders = [...readHeld(governor).holdings.map(({ pid }) => pid), ...pidsOf(cache, "flights")];
  return ancestorPids(process.pid).some((pid) => holders.includes(pid));
}

/** Waits, holding no turn, while another call runs the same work. */
export async function followFlight(following: Following): Promise<"ended" | "late" | "cycle"> {
  const { cache, key, deadline, signal, onWait } = following;
  const began = performance.now();
  const due = { reminder: began, cycleCheck: began + CYCLE_CHECK_MS };
  const announcement = announceWait(cache);
  try {
    while (isInFlight(cache, key) && !signal?.aborted) {
      const now = performance.now();
      if (now >= deadline) return "late";
      if (now >= due.reminder) {
        const runner = runnerOf(cache, key);
        const soFar = due.reminder > began ? `, for ${formatDuration(now - began)} now` : "";
        onWait(`waiting for the same run${runner ? ` in process ${runner}` : ""}, to share its result${soFar}`);
        due.reminder = now + REMINDER_MS;
      }
      if (now >= due.cycleCheck) {
        if (mayCloseCycle(following)) return "cycle";
        due.cycleCheck = now + CYCLE_CHECK_MS;
      }
      await Bun.sleep(Math.min(PAUSE_MS.shortest + (now - began) * PAUSE_MS.shareOfWait, PAUSE_MS.longest));
    }
    return "ended";
  } finally {
    announcement?.release();
  }
}
