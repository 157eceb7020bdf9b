import { cacheSettings, traceSurroundings } from "../config/cache.ts";
import { governorSettings } from "../config/governor.ts";
import { sharedSettings } from "../config/shared-store.ts";
import { variable } from "../config/variables.ts";
import type { Cache } from "../memo/cache.ts";
import { placeOf } from "../memo/files/place.ts";
import type { Key, MemoRule, Work } from "../memo/key/key.ts";
import { isInAgent } from "../memo/key/variables.ts";
import { Search } from "../memo/search.ts";
import type { SharedStore } from "../memo/shared/shared-store.ts";
import type { Entry, Manifest, Sinks } from "../memo/store/entry.ts";
import { flightPath, isInFlight, takeFlight } from "../memo/store/flight.ts";
import type { Streams } from "../memo/store/results.ts";
import { errorMessage, isTrouble } from "../os/errors.ts";
import { close, writeAll } from "../os/platform/descriptors.ts";
import { outputStreams } from "../os/platform/standard-streams.ts";
import { isTraced } from "../os/platform/tracing.ts";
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

/** An attempt had no outcome, because the files or the store changed under it. The job starts over from the store. */
const AGAIN = "again";
type Attempt = Promise<Outcome | typeof AGAIN>;

const QUEUE_WATCH_MS = 100;
/** After a longer wait for a turn, the inputs are read again. */
const STALE_KEY_MS = 100;

let hasSaidNoTracing = false;

/** multi-run wants every run to be one. And a hit would hide from an outer trace what the command reads. */
function mustBypass({ env }: Job): boolean {
  return (env?.DROVER_RUN_FRESH ?? variable("DROVER_RUN_FRESH")) === "1" || isTraced();
}

function streamsOf({ stdout = "inherit", stderr = "inherit", memo }: Job): Streams {
  // Some agent CLIs merge the streams and others do not. Where they cannot trace, one shared run is worth more to them
  // than the exact order.
  if (memo?.trace && isInAgent(process.env)) return "apart";
  if (stdout === "inherit" && stderr === "inherit") return outputStreams();
  if (stdout === "ignore" && stderr === "ignore") return "unread";
  return typeof stdout === "object" && Bun.deepEquals(stdout, stderr) ? "merged" : "apart";
}

function originOf({ host, isShared, platform }: Manifest): string {
  const made = host === undefined ? platform : `${host} (${platform})`;
  return `${isShared ? ", from the shared store" : ""}${isShared || host !== undefined ? `, made on ${made}` : ""}`;
}

/** One job's way to a result: the store, else another call's run, else a turn and a run of its own. */
class Memoised {
  private readonly began = performance.now();
  private readonly notice: (message: string) => void;
  private readonly cache: Cache;
  private readonly work: Work;
  private readonly search: Search;
  private readonly files = new Map<string, number>();
  private shared: SharedStore | undefined;
  /** The pass that this call stored. It is uploaded once the turn is given back. */
  private stored: { path: string; key: Key } | undefined;
  private mustRun: boolean;
  /** It runs even while another call does. */
  private alone = false;

  constructor(
    private readonly job: Job,
    private readonly settings: MemoSettings,
    private readonly control: Control,
    private readonly streams: Streams,
  ) {
    this.notice = noticeTo(control);
    this.cache = cacheSettings(this.notice);
    const place = placeOf(job.cwd ?? process.cwd());
    this.work = { place, rule: settings, command: job, isTraced: settings.trace !== undefined };
    this.search = new Search(this.cache, this.work, streams, traceSurroundings);
    this.mustRun = settings.force ?? false;
  }

  async probe(): Promise<boolean> {
    const hasPass = async (): Promise<boolean> => {
      await this.search.refresh();
      return (
        (await this.withStored(
          async (entry) => (entry.manifest.exitCode === 0 && (await this.search.fits(entry))) || AGAIN,
        )) === true
      );
    };
    if (mustBypass(this.job)) return false;
    const isHit = (await hasPass()) || ((await this.chooseKey()) === "ordinary instead" && (await hasPass()));
    if (isHit || ((await this.fetchShared()) && (await hasPass()))) return true;
    await this.explainMiss();
    return false;
  }

  async finish(anyRun: Run): Promise<Outcome> {
    // What is not in the key must not reach the command.
    const run: Run = (adjustments) =>
      anyRun({ ...adjustments, stdin: this.settings.stdinHash ? this.job.stdin : "ignore" });
    const runPlainly = (): Promise<Outcome> =>
      this.job.turn ? withTurn(this.job, this.control, run, (runInTurn) => runInTurn()) : run();
    if (mustBypass(this.job)) return runPlainly();
    try {
      await this.search.refresh();
      let outcome = await this.fromStore(run);
      const choice = outcome === AGAIN && (await this.chooseKey());
      if (choice === "none") return await runPlainly();
      if (choice === "ordinary instead") {
        await this.search.refresh();
        outcome = await this.fromStore(run);
      }
      if (outcome === AGAIN && (await this.fetchShared())) outcome = await this.fromStore(run);
      if (outcome === AGAIN) await this.explainMiss();
      while (outcome === AGAIN) {
        if (this.control.signal?.aborted) return await run();
        const flight = await this.flightElsewhere();
        outcome = flight ? await this.follow(flight) : await this.lead(run);
        if (outcome === AGAIN) outcome = await this.fromStore(run);
      }
      if (this.stored) await this.shared?.share(this.stored.path, this.stored.key);
      return outcome;
    } finally {
      for (const fd of this.files.values()) close(fd);
    }
  }

  /** Asked only after a miss, since it may take a process to find out, and a traced hit needs no tracing. */
  private async chooseKey(): Promise<"as asked" | "ordinary instead" | "none"> {
    const obstacle = this.work.isTraced && (await import("../memo/trace/availability.ts")).whyNoTracing();
    if (!obstacle) return "as asked";
    const fallsBack = this.settings.trace?.fallsBack;
    const instead = fallsBack
      ? "using the ordinary key"
      : "running it, and storing nothing (--memo would use the ordinary key)";
    if (!hasSaidNoTracing) this.notice(`cannot trace here: ${obstacle}; ${instead}`);
    hasSaidNoTracing = true;
    this.work.isTraced = !fallsBack;
    return fallsBack ? "ordinary instead" : "none";
  }

  private async sharedStore(): Promise<SharedStore | undefined> {
    const settings = sharedSettings();
    if (settings)
      this.shared ??= new (await import("../memo/shared/shared-store.ts")).SharedStore(settings, this.cache, this.work);
    return this.shared;
  }

  /** Gives whether the shared store had anything for these files. */
  private async fetchShared(): Promise<boolean> {
    const shared = await this.sharedStore();
    if (this.mustRun || !(await shared?.fetch(this.search.lookup, (hash) => this.search.results.keysOf(hash))))
      return false;
    await this.search.refresh();
    return true;
  }

  private async explainMiss(): Promise<void> {
    if (!this.settings.explain) return;
    this.notice(`memo miss: ${this.settings.force ? "--force was given" : await this.search.explainMiss()}`);
  }

  private async flightElsewhere(): Promise<string | undefined> {
    return this.alone ? undefined : this.search.runningFlight();
  }

  private async hasNews(): Promise<boolean> {
    return !this.mustRun && this.search.hasNews();
  }

  private get hasLocks(): boolean {
    return (this.job.turn?.locks?.length ?? 0) > 0;
  }

  private get waitLeftMs(): number {
    return Math.max(0, this.began + longestWaitMs(this.job) - performance.now());
  }

  /** Offers each usable entry to `take`, until it takes one. */
  private async withStored<T>(take: (entry: Entry) => Promise<T | typeof AGAIN>): Promise<T | typeof AGAIN> {
    if (this.mustRun || this.control.signal?.aborted) return AGAIN;
    for await (const entry of this.search.entries()) {
      const taken = await take(entry);
      if (taken !== AGAIN || this.mustRun) return taken;
    }
    return AGAIN;
  }

  /** A hit takes no slot. It does take the job's locks, since their holder may be changing its inputs or outputs. */
  private async fromStore(run: Run): Attempt {
    const deliver = (): Attempt => this.withStored((entry) => this.deliver(entry));
    if (!this.hasLocks) return deliver();
    if ((await this.withStored(async () => "stored")) === AGAIN) return AGAIN;
    const locksOnly = { ...this.job, waitMs: this.waitLeftMs, turn: { ...this.job.turn, noSlot: true } };
    return withTurn(locksOnly, this.control, run, async (): Attempt => {
      await this.search.refresh();
      return deliver();
    });
  }

  private async deliver(entry: Entry): Attempt {
    const { exitCode, ranMs, outputs } = entry.manifest;
    const { place } = this.work;
    let restored = 0;
    try {
      if (!(await this.search.fits(entry))) return AGAIN;
      if (outputs.length > 0) restored = (await import("../memo/store/restore.ts")).restoreOutputs(place, entry);
    } catch (error) {
      if (!isTrouble(error)) throw error;
      this.notice(`running it, since its stored outputs cannot be restored: ${errorMessage(error)}`);
      this.mustRun = true;
      await this.search.refresh();
      return AGAIN;
    }
    if (exitCode === 0) entry.markUsed();
    const saved = `saved ${formatDuration(ranMs)}${restored > 0 ? `, restored ${plural(restored, "output")}` : ""}${originOf(entry.manifest)}`;
    const summary = exitCode === 0 ? saved : `the run that it waited for failed with exit ${exitCode}`;
    this.control.onEvent?.({ kind: "hit", summary });
    await entry.replay(this.sinks(), place.spellings);
    logJob(this.job, this.control, { exitCode, ending: "memo-hit", memoHit: true, savedMs: Math.round(ranMs) });
    return { ending: "memo-hit", exitCode, ranMs: 0 };
  }

  /** Waits, holding no turn, while another call runs the same work. */
  private async follow(flight: string): Attempt {
    const { waitForHolder } = await import("../governor/waits.ts");
    const waited = await waitForHolder(governorSettings(this.notice), {
      path: flightPath(this.cache, flight),
      name: "the same run",
      attempt: () => !isInFlight(this.cache, flight) || undefined,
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
    await this.search.refresh(true);
    return AGAIN;
  }

  /** The turn comes first and the flight second, so that nobody waits on a runner that is itself in the queue. */
  private async lead(run: Run): Attempt {
    if (!this.job.turn) return this.fly(run);
    const overtaken = new AbortController();
    let looking: Promise<unknown> | undefined;
    const look = async (): Promise<void> => {
      // A fault in this look shows again in the one that follows the wait.
      const isOvertaken = async (): Promise<unknown> => (await this.hasNews()) || this.flightElsewhere();
      if (await isOvertaken().catch(() => true)) overtaken.abort();
      looking = undefined;
    };
    const watch = setInterval(() => {
      looking ??= look();
    }, QUEUE_WATCH_MS);
    const signal = AbortSignal.any([overtaken.signal, this.control.signal ?? []].flat());
    const asked = performance.now();
    const inTurn = async (runInTurn: Run): Attempt => {
      clearInterval(watch);
      await looking;
      // The last holder of a lock may have changed the inputs, however short the wait was.
      if (this.hasLocks || performance.now() - asked > STALE_KEY_MS) await this.search.refresh();
      return signal.aborted ? AGAIN : this.fly(runInTurn);
    };
    try {
      return await withTurn({ ...this.job, waitMs: this.waitLeftMs }, { ...this.control, signal }, run, inTurn);
    } finally {
      clearInterval(watch);
    }
  }

  /** Runs the command as the one flight for these files, unless another call got there first. */
  private async fly(run: Run): Attempt {
    const { cache, work, streams } = this;
    if (await this.flightElsewhere()) return AGAIN;
    const flight = takeFlight(cache, await this.search.ownFlight());
    try {
      if (!(flight || this.alone) || (await this.hasNews())) return AGAIN;
      const { runRecorded } = await import("../memo/store/run-recorded.ts");
      const { result, notStored } = await runRecorded({
        ...{
          cache,
          work,
          streams,
          run,
          key: this.search.lookup.key,
          sinks: this.sinks(),
          surroundings: traceSurroundings,
        },
        // An earlier pass for these files no longer stands once they have failed, or were run again by force.
        withdraw: async ({ exitCode }) => (exitCode !== 0 || this.settings.force ? this.search.withdraw() : undefined),
        onStored: (path) => {
          this.stored = { path, key: this.search.lookup.key };
        },
      });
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
  return new Memoised(job, settings, control, streamsOf(job)).finish(run);
}

/** Whether a pass is stored for the job's files as they are. Runs nothing, and restores nothing. */
export async function probeMemo(job: Job, control: Control = {}): Promise<boolean> {
  const memo = job.remote ? (await import("./runners/remote.ts")).memoHere(job) : job.memo;
  return memo !== undefined && new Memoised(job, memo, control, "unread").probe();
}
