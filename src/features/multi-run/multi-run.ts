import { writeAtomic } from "../../os/files.ts";
import { interruptOf } from "../../process/interrupt.ts";
import { Checkpoints } from "./checkpoints.ts";
import { Ledger } from "./ledger.ts";
import { LIMITS } from "./limits.ts";
import { renderMultiRunPage } from "./page/page.ts";
import { type Job, jobsOf } from "./plan.ts";
import type { RunRecord } from "./record.ts";
import { type MultiRunResult, makeResult, type Stop } from "./result.ts";
import { type RunContext, runOnce } from "./run-once.ts";
import { FILES, openStore } from "./store.ts";

export interface Watcher {
  began(planned: number, kept: readonly RunRecord[]): void;
  started(job: Job): void;
  ended(job: Job, record: RunRecord | undefined): void;
}

export interface MultiRunRequest extends RunContext {
  jobs: number;
  resume: boolean;
  failOnFlaky: boolean;
  /** The exit code if the queue's wait runs out before any run has started. */
  noTurnExitCode: number;
  watcher: Watcher;
}

/** Runs what the plan still lacks, and keeps the result in OUT current. Gives the result and its JSON. */
export async function multiRun(request: MultiRunRequest): Promise<{ result: MultiRunResult; json: string }> {
  const { plan, out, label, failOnFlaky, watcher } = request;
  const readFinished = openStore(out, plan, request.resume);
  const ledger = new Ledger();
  const failed = new AbortController();
  const signal = AbortSignal.any([request.signal, failed.signal]);
  let stop: Stop | undefined;
  let anyRan = false;

  const add = ({ persona }: Job, record: RunRecord): void => {
    ledger.add(persona?.name, record);
    if (ledger.isFull) {
      stop ??= { why: `stopped at the limit of ${LIMITS.itemsInResult} findings, requests and controls over all runs` };
    }
  };
  const writeResult = (): { result: MultiRunResult; json: string } => {
    const paths = { resultPath: `${out}/${FILES.result}`, reportPath: `${out}/${FILES.page}` };
    const result = makeResult(plan, ledger.personas, { label, failOnFlaky, stop, ...paths });
    const json = `${JSON.stringify(result, null, 2)}\n`;
    writeAtomic(paths.resultPath, json);
    return { result, json };
  };
  const fail = (error: unknown): void => failed.abort(error);
  const checkpoints = new Checkpoints(() => writeResult().json.length, fail);

  const all = jobsOf(plan);
  const waiting: Job[] = [];
  for (const job of all) {
    const record = readFinished(job);
    if (record) add(job, record);
    else waiting.push(job);
  }
  watcher.began(
    all.length,
    [...ledger.personas.values()].flatMap(({ runs }) => runs),
  );
  checkpoints.request();

  const work = async (): Promise<void> => {
    for (let job = waiting.shift(); job && !stop && !signal.aborted; job = waiting.shift()) {
      watcher.started(job);
      const ran = await runOnce({ ...request, signal }, job);
      if ("noTurn" in ran) {
        stop ??= { why: ran.noTurn, exitCode: request.noTurnExitCode };
        watcher.ended(job, undefined);
        return;
      }
      anyRan = true;
      add(job, ran);
      if (waiting.length > 0 || request.jobs > 1) checkpoints.request();
      watcher.ended(job, ran);
      // A command that cannot start never waits for anything, and a signal must still get its turn.
      await new Promise(setImmediate);
    }
  };
  // One worker's failure ends the others' trees too, before it is thrown.
  await Promise.all(Array.from({ length: request.jobs }, () => work().catch(fail)));
  checkpoints.cancel();

  const interrupt = interruptOf(request.signal);
  if (interrupt)
    stop = { why: `interrupted by ${interrupt.name}`, signal: interrupt.name, exitCode: interrupt.exitCode };
  else if (failed.signal.aborted) throw failed.signal.reason;
  else if (stop && anyRan) stop.exitCode = undefined;
  const written = writeResult();
  writeAtomic(written.result.reportPath, renderMultiRunPage(written.result));
  return written;
}
