import type { Governor } from "../governor/governor.ts";
import { type History, type LoggedRun, recentRuns, recordRun } from "../governor/history/history.ts";
import { learn } from "../governor/history/prices.ts";
import type { Grant } from "../governor/leases/grant.ts";
import { checkName } from "../governor/leases/records.ts";
import { addKeeper } from "../governor/leases/turns.ts";
import { acquire } from "../governor/queue/acquire.ts";
import { releaseGrant } from "../governor/queue/release.ts";
import { formatDuration, MB } from "../os/units.ts";
import { repositoryOf, workTreeRoot } from "../os/work-tree.ts";
import type { RunResult, RunSpec } from "../process/run.ts";
import { supervise } from "../process/supervise.ts";

/** What the settings say about every gate of this process. */
export interface GateContext {
  governor: Governor;
  history: History;
  /** GOVERN_DISABLE: skip the queue. */
  disabled: boolean;
  /** GOVERN_IN_GATE is set. */
  claimsGate: boolean;
  defaultTimeoutMs: number;
  defaultWaitMs: number;
}

export interface GateRequest {
  label: string;
  /** The folder whose repository the price is learned for. */
  cwd: string;
  waitMs?: number;
  memBytes?: number;
  locks?: readonly string[];
  noSlot?: boolean;
  signal?: AbortSignal;
  onWait?: (message: string) => void;
}

export type Gated<T> =
  { kind: "ran"; result: T; waitedMs: number } | { kind: "no-turn"; why: string; waitedMs: number };

const LABEL = { words: 3, defaultLength: 60, longest: 200 };

/** The command's first words, without variable assignments, whose values must not be stored. */
export function defaultLabel([program = "", ...args]: readonly string[]): string {
  const words = [program.slice(program.lastIndexOf("/") + 1), ...args].join(" ").slice(0, 1000).split(/\s+/);
  return words
    .filter((word) => !/^\w+=/.test(word))
    .slice(0, LABEL.words)
    .join(" ")
    .slice(0, LABEL.defaultLength);
}

function identityOf({ label, cwd }: GateRequest): { label: string; repository: string } {
  const root = workTreeRoot(cwd);
  return { label: label.slice(0, LABEL.longest), repository: root ? repositoryOf(root) : cwd };
}

function log(
  { history }: GateContext,
  request: GateRequest,
  run: Pick<LoggedRun, "exitCode" | "ending"> & Partial<LoggedRun>,
): void {
  const blank = { waitedMs: 0, ranMs: 0, peakMb: 0, memoHit: false, savedMs: 0 };
  recordRun(history, { finishedAt: Date.now(), ...identityOf(request), ...blank, ...run });
}

export function recordMemoHit(context: GateContext, request: GateRequest, savedMs: number, exitCode = 0): void {
  log(context, request, { exitCode, ending: "memo-hit", memoHit: true, savedMs: Math.round(savedMs) });
}

/**
 * Waits for a turn, calls `body`, and gives the turn back. `body` runs its one command through the function that it
 * gets, which ties the command to the turn and logs it. After an abort `body` is still called, and starts nothing.
 */
export async function withTurn<T>(
  context: GateContext,
  request: GateRequest,
  body: (run: (spec: RunSpec) => Promise<RunResult>) => Promise<T>,
): Promise<Gated<T>> {
  const { governor, claimsGate } = context;
  for (const name of request.locks ?? []) checkName("lock name", name);
  const { label, repository } = identityOf(request);
  const learned = learn(recentRuns(context.history, repository, label), governor.defaultPriceMb);
  const began = performance.now();
  const turn = context.disabled
    ? undefined
    : await acquire(governor, {
        isGate: true,
        ownerPid: process.pid,
        locks: [...(request.locks ?? [])],
        wantsSlot: !request.noSlot,
        priceMb: request.memBytes === undefined ? learned.priceMb : Math.ceil(request.memBytes / MB),
        expectedMs: learned.expectedMs,
        waitMs: request.waitMs ?? context.defaultWaitMs,
        label,
        claimsGate,
        signal: request.signal,
        onWait: request.onWait,
      });
  const waitedMs = Math.round(performance.now() - began);
  if (turn?.kind === "busy" || turn?.kind === "cycle") {
    log(context, request, { waitedMs, exitCode: 75, ending: "no-turn" });
    const gaveUp = `gave up after ${formatDuration(waitedMs)} of waiting ${turn.why}`;
    return {
      kind: "no-turn",
      waitedMs,
      why: turn.kind === "cycle" ? `waiting would close a cycle: ${turn.why}` : gaveUp,
    };
  }
  const grant: Grant | undefined = turn?.kind === "granted" ? turn.grant : undefined;
  let ran: RunResult | undefined;
  const run = async (spec: RunSpec): Promise<RunResult> => {
    let keepers = 0;
    const signals = [request.signal, spec.signal].filter((signal) => signal !== undefined);
    ran = await supervise({
      ...spec,
      env: { ...spec.env, GOVERN_IN_GATE: "1" },
      signal: new Set(signals).size > 1 ? AbortSignal.any(signals) : signals[0],
      onKeeper: (keeper) => {
        if (grant) addKeeper(governor, grant.id, keepers++, keeper);
        spec.onKeeper?.(keeper);
      },
    });
    return ran;
  };
  try {
    return { kind: "ran", result: await body(run), waitedMs };
  } finally {
    if (grant) releaseGrant(governor, grant);
    if (ran) {
      const { exitCode, ending, ranMs, peakBytes } = ran;
      log(context, request, {
        waitedMs,
        exitCode,
        ending,
        ranMs: Math.round(ranMs),
        peakMb: Math.ceil(peakBytes / MB),
      });
    }
  }
}

/** Queue, supervise, log. `spec.signal` also ends the wait. */
export function runGated(context: GateContext, request: GateRequest, spec: RunSpec): Promise<Gated<RunResult>> {
  return withTurn(context, { signal: spec.signal, ...request }, (run) => run(spec));
}
