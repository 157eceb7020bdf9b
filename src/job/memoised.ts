import { type Cache, isTrouble } from "../memo/cache.ts";
import { placeOf } from "../memo/files/place.ts";
import { computeKey, type Key, type MemoRule, type Work } from "../memo/key/key.ts";
import type { Entry, Sinks } from "../memo/store/entry.ts";
import { isInFlight, takeFlight } from "../memo/store/flight.ts";
import { Results } from "../memo/store/results.ts";
import { errorMessage } from "../os/errors.ts";
import { formatDuration, plural } from "../os/units.ts";
import type { RunResult, RunSpec } from "../process/run.ts";
import { supervise } from "../process/supervise.ts";
import { type GateContext, type Gated, type GateRequest, recordMemoHit, withTurn } from "./turn.ts";

export interface MemoCall {
  cache: Cache;
  gate: GateContext;
  rule: MemoRule;
  /** Its `cwd` is a real path, and its `waitMs` bounds the waits for a turn and for another's run together. */
  request: GateRequest;
  /** False: run without a turn. */
  queues: boolean;
  spec: RunSpec;
  sinks: Sinks;
  force?: boolean;
  explain?: boolean;
  onMessage(message: string): void;
  onHit?(summary: string): void;
  onStart?(): void;
}

/** A hit that is not 0 is the failure of a run that this call waited for. */
export type Memoised = Gated<RunResult> | { kind: "hit"; exitCode: number };

type Run = (spec: RunSpec) => Promise<RunResult>;

const QUEUE_WATCH_MS = 100;
/** After a longer wait for a turn, the inputs are read again. */
const STALE_KEY_MS = 100;

function workOf({ request, rule, spec }: Pick<MemoCall, "request" | "rule" | "spec">): Work {
  return { place: placeOf(request.cwd), rule, command: spec };
}

async function explain(call: Pick<MemoCall, "cache" | "onMessage">, work: Work, key: Key, why?: string): Promise<void> {
  call.onMessage(
    `memo miss: ${why ?? (await (await import("../memo/key/explain.ts")).explainMiss(call.cache, work.place, key))}`,
  );
}

/** Whether a call would be a hit. Runs nothing, and restores nothing. */
export async function probeMemo(
  call: Pick<MemoCall, "cache" | "rule" | "request" | "spec" | "explain" | "onMessage">,
): Promise<boolean> {
  const work = workOf(call);
  const key = await computeKey(call.cache, work);
  const results = new Results(call.cache, key.hash, call.rule.ttlMs);
  const entry = results.open();
  entry?.close();
  const isHit = entry?.manifest.exitCode === 0;
  if (call.explain && !isHit) await explain(call, work, key, results.refusal);
  return isHit;
}

/** Undefined if the outputs cannot be put back. Nothing has been printed then. */
async function deliver(call: MemoCall, work: Work, entry: Entry): Promise<Memoised | undefined> {
  const { exitCode, ranMs, outputs } = entry.manifest;
  let restored = 0;
  try {
    if (outputs.length > 0) restored = (await import("../memo/store/restore.ts")).restoreOutputs(work.place, entry);
  } catch (error) {
    if (!isTrouble(error)) throw error;
    call.onMessage(`running it, since its stored outputs cannot be restored: ${errorMessage(error)}`);
    return undefined;
  }
  if (exitCode === 0) entry.markUsed();
  const saved = `saved ${formatDuration(ranMs)}${restored > 0 ? `, restored ${plural(restored, "output")}` : ""}`;
  call.onHit?.(exitCode === 0 ? saved : `the run that it waited for failed with exit ${exitCode}`);
  await entry.replay(call.sinks);
  recordMemoHit(call.gate, call.request, ranMs, exitCode);
  return { kind: "hit", exitCode };
}

/** One call's way to a result: the store, else another call's run, else a turn and a run of its own. */
class Pipeline {
  private readonly work: Work;
  private readonly began = performance.now();
  private readonly deadline: number;
  private mustRun: boolean;
  /** It runs even while another call does. */
  private alone = false;
  private results: Results;

  constructor(
    private readonly call: MemoCall,
    private key: Key,
  ) {
    this.work = workOf(call);
    this.deadline = this.began + (call.request.waitMs ?? call.gate.defaultWaitMs);
    this.mustRun = call.force ?? false;
    this.results = new Results(call.cache, key.hash, call.rule.ttlMs);
  }

  async finish(): Promise<Memoised> {
    const { call } = this;
    let outcome = await this.fromStore();
    if (!outcome && call.explain) {
      await explain(call, this.work, this.key, call.force ? "--force was given" : this.results.refusal);
    }
    while (!outcome) {
      if (call.spec.signal?.aborted) return { kind: "ran", result: await supervise(call.spec), waitedMs: 0 };
      outcome = this.isAnothersTurn() ? await this.follow() : await this.lead();
      outcome ??= await this.fromStore();
    }
    return outcome;
  }

  private isAnothersTurn(): boolean {
    return !this.alone && isInFlight(this.call.cache, this.key.hash);
  }

  private hasNews(): boolean {
    return !this.mustRun && this.results.hasNews();
  }

  private async fromStore(): Promise<Memoised | undefined> {
    const entry = this.mustRun || this.call.spec.signal?.aborted ? undefined : this.results.open();
    if (!entry) return undefined;
    try {
      const hit = await deliver(this.call, this.work, entry);
      if (hit) return hit;
    } finally {
      entry.close();
    }
    this.mustRun = true;
    await this.refreshKey();
    return undefined;
  }

  private async refreshKey(): Promise<void> {
    const { hash } = this.key;
    this.key = await computeKey(this.call.cache, this.work);
    if (this.key.hash !== hash) this.results = new Results(this.call.cache, this.key.hash, this.call.rule.ttlMs);
  }

  private async follow(): Promise<Memoised | undefined> {
    const { cache, gate, spec, onMessage } = this.call;
    const { followFlight } = await import("./follow-flight.ts");
    const following = { cache, governor: gate.governor, key: this.key.hash, deadline: this.deadline };
    const ending = await followFlight({ ...following, signal: spec.signal, onWait: onMessage });
    if (ending === "late") {
      const waitedMs = Math.round(performance.now() - this.began);
      return {
        kind: "no-turn",
        waitedMs,
        why: `gave up after ${formatDuration(waitedMs)} of waiting for the same run`,
      };
    }
    if (ending === "cycle") {
      onMessage("running it here too, since that run may be waiting for this one");
      this.alone = true;
    }
    await this.refreshKey();
    return undefined;
  }

  /** The turn comes first and the flight second, so that nobody waits on a runner that is itself in the queue. */
  private async lead(): Promise<Memoised | undefined> {
    const { gate, request, spec, queues } = this.call;
    if (!queues) {
      const result = await this.fly(supervise);
      return result && { kind: "ran", result, waitedMs: 0 };
    }
    const overtaken = new AbortController();
    const watch = setInterval(() => (this.isAnothersTurn() || this.hasNews()) && overtaken.abort(), QUEUE_WATCH_MS);
    const signal = spec.signal ? AbortSignal.any([spec.signal, overtaken.signal]) : overtaken.signal;
    const asked = performance.now();
    try {
      const turn = await withTurn(
        gate,
        { ...request, signal, waitMs: Math.max(0, this.deadline - asked) },
        async (run) => {
          clearInterval(watch);
          const { hash } = this.key;
          if (performance.now() - asked > STALE_KEY_MS) await this.refreshKey();
          const isStored = this.key.hash !== hash && !this.mustRun && this.results.isStored();
          return signal.aborted || isStored ? undefined : this.fly(run);
        },
      );
      return turn.kind === "no-turn" ? turn : turn.result && { ...turn, result: turn.result };
    } finally {
      clearInterval(watch);
    }
  }

  /** Undefined if another call got there first. */
  private async fly(run: Run): Promise<RunResult | undefined> {
    const { cache, spec, sinks, onMessage, onStart } = this.call;
    const flight = takeFlight(cache, this.key.hash);
    try {
      if (!(flight || this.alone) || this.hasNews()) return undefined;
      const { runRecorded } = await import("../memo/store/run-recorded.ts");
      const { result, notStored } = await runRecorded(cache, this.work, this.key, sinks, (streams) => {
        onStart?.();
        return run({ ...spec, ...streams, stdin: "ignore" });
      });
      if (notStored) onMessage(`not stored: ${notStored}`);
      return result;
    } finally {
      flight?.release();
    }
  }
}

/** Runs a command once for the same inputs. A hit takes no turn. */
export async function runMemoised(call: MemoCall): Promise<Memoised> {
  return new Pipeline(call, await computeKey(call.cache, workOf(call))).finish();
}
