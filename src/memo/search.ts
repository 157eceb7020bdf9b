import { isTrouble } from "../os/errors.ts";
import type { Cache } from "./cache.ts";
import type { Work } from "./key/key.ts";
import { type Lookup, lookUp } from "./lookup.ts";
import type { Entry } from "./store/entry.ts";
import { isInFlight } from "./store/flight.ts";
import { Results, type Streams } from "./store/results.ts";
import type { Surroundings } from "./trace/scope.ts";

/**
 * One call's search of the store and the runs in flight. A traced call that may fall back to the ordinary key has a
 * lookup of each kind, so that a caller which can trace and one in a sandbox which cannot still share one run.
 */
export class Search {
  readonly results: Results;
  private traced: Lookup | undefined;
  private ordinary: Lookup | undefined;
  private hasWaited = false;

  constructor(
    private readonly cache: Cache,
    private readonly work: Work,
    streams: Streams,
    private readonly surroundings: () => Surroundings,
  ) {
    this.results = new Results(cache, work, streams);
  }

  /** The one under which a run of this call is stored. */
  get lookup(): Lookup {
    return (this.work.isTraced ? this.traced : this.ordinary) as Lookup;
  }

  /** Looks at the files as they are now. `afterFlight`: the call has just waited for another's run. */
  async refresh(afterFlight = false): Promise<void> {
    const { cache, work, surroundings } = this;
    const look = (isTraced: boolean): Promise<Lookup> => lookUp(cache, { ...work, isTraced }, surroundings);
    this.hasWaited ||= afterFlight;
    this.traced = work.rule.trace && (await look(true));
    if (!work.isTraced) this.ordinary = await look(false);
    else if (this.hasWaited && work.rule.trace?.fallsBack) {
      this.ordinary = await look(false).catch((error) => (isTrouble(error) ? undefined : Promise.reject(error)));
    }
  }

  /** Each entry that may be used, open until the next is asked for. */
  async *entries(): AsyncGenerator<Entry> {
    for await (const hash of this.traced?.hashes() ?? []) yield* this.results.open(hash);
    // A call that can trace takes an untraced result only from the run that it waited for.
    if (this.ordinary) yield* this.results.open(this.ordinary.key.hash, this.work.isTraced);
  }

  /** Whether a result has been stored that this call has not tried. */
  async hasNews(): Promise<boolean> {
    if (this.traced?.isOutdated()) await this.refresh();
    return (await this.hashes()).some((hash) => this.results.hasNews(hash));
  }

  /** The flight that a run of this call takes. */
  async ownFlight(): Promise<string> {
    return (await this.flights())[0] as string;
  }

  async runningFlight(): Promise<string | undefined> {
    return (await this.flights()).find((flight) => isInFlight(this.cache, flight));
  }

  /** Removes the passes for the files as they were last looked at. */
  async withdraw(): Promise<void> {
    for (const hash of await this.hashes()) this.results.withdraw(hash);
  }

  /** Whether restoring an entry would leave the outputs as a run would. */
  async fits({ manifest }: Entry): Promise<boolean> {
    if (manifest.exitCode !== 0 || manifest.outputs.length + this.work.rule.outputs.length === 0) return true;
    const why = await (await import("./store/restore.ts")).whyUnfit(this.cache, this.work, manifest);
    if (why) this.results.refusal = why;
    return !why;
  }

  async explainMiss(): Promise<string> {
    const { explainMiss } = await import("./key/explain.ts");
    return this.results.refusal ?? explainMiss(this.cache, this.work, this.lookup.key, this.surroundings());
  }

  private flights(): Promise<string[]> {
    return (this.traced ?? this.lookup).flights();
  }

  private async hashes(): Promise<string[]> {
    return [...(await Array.fromAsync(this.traced?.hashes() ?? [])), this.ordinary?.key.hash ?? []].flat();
  }
}
