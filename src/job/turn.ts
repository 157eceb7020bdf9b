import { governorSettings, historySettings } from "../config/governor.ts";
import { gateLimitMs, variable } from "../config/variables.ts";
import { type LoggedRun, learn, recentRuns, recordRun } from "../governor/history.ts";
import { checkName } from "../governor/leases/records.ts";
import { addKeeper } from "../governor/leases/turns.ts";
import { acquire } from "../governor/queue/acquire.ts";
import { releaseGrant } from "../governor/queue/release.ts";
import { formatDuration, MB } from "../os/units.ts";
import { repositoryOf, workTreeRoot } from "../os/work-tree.ts";
import type { RunResult } from "../process/run.ts";
import { type Control, defaultLabel, type Job, noTurn, noticeTo, type Outcome, type Run } from "./job.ts";

/** What a job asks of the queue. */
export interface TurnSettings {
  memBytes?: number;
  locks?: readonly string[];
  noSlot?: boolean;
}

const LONGEST_LABEL = 200;

/** Prices are learned for a label in a repository, whichever of its work trees the job runs in. */
function identityOf({ label, argv, cwd = process.cwd() }: Job): { label: string; repository: string } {
  const root = workTreeRoot(cwd);
  return { label: (label ?? defaultLabel(argv)).slice(0, LONGEST_LABEL), repository: root ? repositoryOf(root) : cwd };
}

export function logJob(
  job: Job,
  control: Control,
  run: Pick<LoggedRun, "exitCode" | "ending"> & Partial<LoggedRun>,
): void {
  const blank = { waitedMs: 0, ranMs: 0, peakMb: 0, memoHit: false, savedMs: 0 };
  recordRun(historySettings(noticeTo(control)), { finishedAt: Date.now(), ...identityOf(job), ...blank, ...run });
}

export function longestWaitMs({ waitMs, turn }: Job): number {
  return waitMs ?? (turn ? gateLimitMs("GOVERN_QUEUE_WAIT") : Infinity);
}

/**
 * Waits for the job's turn, calls `body`, and gives the turn back. `body` gets a `run` that ties the command to the
 * turn and logs it. After an abort `body` is still called, holding nothing.
 */
export async function withTurn<T>(
  job: Job,
  control: Control,
  run: Run,
  body: (runInTurn: Run) => Promise<T>,
): Promise<T | Outcome> {
  const { locks = [], noSlot, memBytes } = job.turn ?? {};
  const governor = governorSettings(noticeTo(control));
  for (const name of locks) checkName("lock name", name);
  const { label, repository } = identityOf(job);
  const learned = learn(recentRuns(historySettings(governor.warn), repository, label), governor.defaultPriceMb);
  const began = performance.now();
  const turn =
    variable("GOVERN_DISABLE") === "1"
      ? undefined
      : await acquire(governor, {
          isGate: true,
          ownerPid: process.pid,
          locks: [...locks],
          wantsSlot: !noSlot,
          priceMb: memBytes === undefined ? learned.priceMb : Math.ceil(memBytes / MB),
          expectedMs: learned.expectedMs,
          waitMs: longestWaitMs(job),
          label,
          claimsGate: variable("GOVERN_IN_GATE") === "1",
          signal: control.signal,
          onWait: (message) => void control.onEvent?.({ kind: "queued", message }),
        });
  const waitedMs = Math.round(performance.now() - began);
  if (turn?.kind === "busy" || turn?.kind === "cycle") {
    const gaveUp = `gave up after ${formatDuration(waitedMs)} of waiting ${turn.why}`;
    const outcome = noTurn(turn.kind === "cycle" ? `waiting would close a cycle: ${turn.why}` : gaveUp);
    logJob(job, control, { waitedMs, exitCode: outcome.exitCode, ending: outcome.ending });
    return outcome;
  }
  const grant = turn?.kind === "granted" ? turn.grant : undefined;
  let ran: RunResult | undefined;
  let keepers = 0;
  const runInTurn: Run = async (adjustments) => {
    ran = await run({
      ...adjustments,
      env: { ...adjustments?.env, GOVERN_IN_GATE: "1" },
      onKeeper: (keeper) => grant && addKeeper(governor, grant.id, keepers++, keeper),
    });
    return ran;
  };
  try {
    return await body(runInTurn);
  } finally {
    if (grant) releaseGrant(governor, grant);
    if (ran) {
      const { exitCode, ending, ranMs, peakBytes } = ran;
      logJob(job, control, { waitedMs, exitCode, ending, ranMs: Math.round(ranMs), peakMb: Math.ceil(peakBytes / MB) });
    }
  }
}
