import { cacheSettings } from "../config/cache.ts";
import { governorSettings } from "../config/governor.ts";
import { type Cache, isTrouble } from "../memo/cache.ts";
import { placeOf } from "../memo/files/place.ts";
import { computeKey, type Key, type MemoRule, type Work } from "../memo/key/key.ts";
import type { Entry, Sinks } from "../memo/store/entry.ts";
import { flightPath, isInFlight, takeFlight } from "../memo/store/flight.ts";
import { Results } from "../memo/store/results.ts";
import { errorMessage } from "../os/errors.ts";
import { close, writeAll } from "../os/platform/descriptors.ts";
import { create } from "../os/small-files.ts";
import { formatDuration, plural } from "../os/units.ts";
import { type Control, type Job, noTurn, noticeTo, type Outcome, type Run, type Stream } from "./job.ts";
import { logJob, longestWaitMs, withTurn } from "./turn.ts";

/** What a job asks of the memo. The job's `cwd` is a real path. */
export interface MemoSettings extends MemoRule {
  /** Run and store, even if a result is stored. */
  force?: boolean;
  /** On a miss, say what differs from the last stored run. */
  explain?: boolean;
}

/** A step had no outcome, because the files or the store changed under it. The job starts over from the store. */
const AGAIN = "again";
type Step = Promise<Outcome | typeof AGAIN>;

const QUEUE_WATCH_MS = 100;
/** After a longer wait for a turn, the inputs are read again. */
const STALE_KEY_MS = 100;

/** One job's way to a result: the store, else another call's run, else a turn and a run of its own. */
class Memoised {
  private readonly began = performance.now();
  private readonly notice: (message: string) => void;
  private readonly cache: Cache;
  private readonly work: Work;
  private readonly files = new Map<string, number>();
  private key!: Key;
  private results!: Results;
  private mustRun: boolean;
  /** It runs even while another call does. */
  private alone = false;

  constructor(
    private readonly job: Job,
    private readonly settings: MemoSettings,
    private readonly control: Control,
  ) {
    this.notice = noticeTo(control);
    this.cache = cacheSettings(this.notice);
    this.work = { place: placeOf(job.cwd ?? process.cwd()), rule: settings, command: job };
    this.mustRun = settings.force ?? false;
  }

  async probe(): Promise<boolean> {
    await this.takeKey();
    const entry = this.results.open();
    entry?.close();
    const isHit = entry?.manifest.exitCode === 0;
    if (!isHit) await this.explainMiss();
    return isHit;
  }

  async finish(run: Run): Promise<Outcome> {
    try {
      await this.takeKey();
      let outcome = await this.fromStore(run);
      if (outcome === AGAIN) await this.explainMiss();
      while (outcome === AGAIN) {
        if (this.control.signal?.aborted) return await run();
        outcome = this.isRunningElsewhere() ? await this.follow() : await this.lead(run);
        if (outcome === AGAIN) outcome = await this.fromStore(run);
      }
      return outcome;
    } finally {
      for (const fd of this.files.values()) close(fd);
    }
  }

  private async takeKey(): Promise<void> {
    const earlier = this.key?.hash;
    this.key = await computeKey(this.cache, this.work);
    if (this.key.hash !== earlier) this.results = new Results(this.cache, this.key.hash, this.settings.ttlMs);
  }

  private async explainMiss(): Promise<void> {
    if (!this.settings.explain) return;
    const { explainMiss } = await import("../memo/key/explain.ts");
    const known = this.settings.force ? "--force was given" : this.results.refusal;
    this.notice(`memo miss: ${known ?? (await explainMiss(this.cache, this.work.place, this.key))}`);
  }

  private isRunningElsewhere(): boolean {
    return !this.alone && isInFlight(this.cache, this.key.hash);
  }

  private hasNews(): boolean {
    return !this.mustRun && this.results.hasNews();
  }

  private get hasLocks(): boolean {
    return (this.job.turn?.locks?.length ?? 0) > 0;
  }

  private get waitLeftMs(): number {
    return Math.max(0, this.began + longestWaitMs(this.job) - performance.now());
  }

  private openStored(): Entry | undefined {
    return this.mustRun || this.control.signal?.aborted ? undefined : this.results.open();
  }

  /** A hit takes no slot. It does take the job's locks, since their holder may be changing its inputs or outputs. */
  private async fromStore(run: Run): Step {
    const entry = this.openStored();
    if (!entry) return AGAIN;
    try {
      if (!this.hasLocks) return await this.deliver(entry);
      const { hash } = this.key;
      const locksOnly = { ...this.job, waitMs: this.waitLeftMs, turn: { ...this.job.turn, noSlot: true } };
      const outcome = await withTurn(locksOnly, this.control, run, async (): Step => {
        await this.takeKey();
        return this.control.signal?.aborted || this.key.hash !== hash ? AGAIN : this.deliver(entry);
      });
      return outcome === AGAIN ? await this.fromStore(run) : outcome;
    } finally {
      entry.close();
    }
  }

  private async deliver(entry: Entry): Step {
    const { exitCode, ranMs, outputs } = entry.manifest;
    let restored = 0;
    try {
      if (outputs.length > 0) {
        restored = (await import("../memo/store/restore.ts")).restoreOutputs(this.work.place, entry);
      }
    } catch (error) {
      if (!isTrouble(error)) throw error;
      this.notice(`running it, since its stored outputs cannot be restored: ${errorMessage(error)}`);
      this.mustRun = true;
      await this.takeKey();
      return AGAIN;
    }
    if (exitCode === 0) entry.markUsed();
    const saved = `saved ${formatDuration(ranMs)}${restored > 0 ? `, restored ${plural(restored, "output")}` : ""}`;
    const summary = exitCode === 0 ? saved : `the run that it waited for failed with exit ${exitCode}`;
    this.control.onEvent?.({ kind: "hit", summary });
    await entry.replay(this.sinks());
    logJob(this.job, this.control, { exitCode, ending: "memo-hit", memoHit: true, savedMs: Math.round(ranMs) });
    return { ending: "memo-hit", exitCode, ranMs: 0 };
  }

  /** Waits, holding no turn, while another call runs the same work. */
  private async follow(): Step {
    const { waitForHolder } = await import("../governor/waits.ts");
    const waited = await waitForHolder(governorSettings(this.notice), {
      path: flightPath(this.cache, this.key.hash),
      name: "the same run",
      attempt: () => !isInFlight(this.cache, this.key.hash) || undefined,
      waitMs: this.waitLeftMs,
      signal: this.control.signal,
      onWait: (holder, soFar) =>
        this.control.onEvent?.({
          kind: "queued",
          message: `waiting for the same run${holder}, to share its result${soFar}`,
        }),
    });
    if (waited.kind === "late") {
      return noTurn(`gave up after ${formatDuration(performance.now() - this.began)} of waiting for the same run`);
    }
    if (waited.kind === "cycle") {
      this.notice("running it here too, since that run may be waiting for this one");
      this.alone = true;
    }
    await this.takeKey();
    return AGAIN;
  }

  /** The turn comes first and the flight second, so that nobody waits on a runner that is itself in the queue. */
  private async lead(run: Run): Step {
    if (!this.job.turn) return this.fly(run);
    const overtaken = new AbortController();
    const watch = setInterval(() => (this.isRunningElsewhere() || this.hasNews()) && overtaken.abort(), QUEUE_WATCH_MS);
    const signal = AbortSignal.any([overtaken.signal, this.control.signal ?? []].flat());
    const asked = performance.now();
    const inTurn = async (runInTurn: Run): Step => {
      clearInterval(watch);
      const { hash } = this.key;
      // The last holder of a lock may have changed the inputs, however short the wait was.
      if (this.hasLocks || performance.now() - asked > STALE_KEY_MS) await this.takeKey();
      const isStored = this.key.hash !== hash && !this.mustRun && this.results.isStored();
      return signal.aborted || isStored ? AGAIN : this.fly(runInTurn);
    };
    try {
      return await withTurn({ ...this.job, waitMs: this.waitLeftMs }, { ...this.control, signal }, run, inTurn);
    } finally {
      clearInterval(watch);
    }
  }

  /** Runs the command as the one flight for its key, unless another call got there first. */
  private async fly(run: Run): Step {
    const flight = takeFlight(this.cache, this.key.hash);
    try {
      if (!(flight || this.alone) || this.hasNews()) return AGAIN;
      const { runRecorded } = await import("../memo/store/run-recorded.ts");
      const { result, notStored } = await runRecorded(this.cache, this.work, this.key, this.sinks(), (streams) =>
        run({ ...streams, stdin: "ignore" }),
      );
      if (notStored) this.notice(`not stored: ${notStored}`);
      return result;
    } finally {
      flight?.release();
    }
  }

  /** Recorded and replayed output passes through drover on its way to the job's destinations. */
  private sinks(): Sinks {
    const sinkOf = (stream: Stream): Sinks[Stream] => {
      const destination = this.job[stream];
      if (destination === "ignore") return () => {};
      if (typeof destination !== "object") {
        return async (bytes) => void (await this.control.onEvent?.({ kind: "output", stream, bytes }));
      }
      const fd = this.files.get(destination.file) ?? create(destination.file);
      this.files.set(destination.file, fd);
      return (bytes) => writeAll(fd, bytes);
    };
    return { stdout: sinkOf("stdout"), stderr: sinkOf("stderr") };
  }
}

/** Runs a job once for the same inputs. */
export function runMemoised(job: Job, settings: MemoSettings, control: Control, run: Run): Promise<Outcome> {
  return new Memoised(job, settings, control).finish(run);
}

/** Whether the job would be a hit. Runs nothing, and restores nothing. */
export async function probeMemo(job: Job, control: Control = {}): Promise<boolean> {
  return job.memo !== undefined && new Memoised(job, job.memo, control).probe();
}
