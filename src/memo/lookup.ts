import type { Cache } from "./cache.ts";
import { computeKey, type Key, type Work } from "./key/key.ts";
import type { Surroundings } from "./trace/scope.ts";

/** Where to look for a result of the files as they are at one moment. */
export interface Lookup {
  key: Key;
  /** The hashes under which one may be stored, the likeliest first. */
  hashes(): AsyncIterable<string> | Iterable<string>;
  /** For a traced command: the hash under a read set that is not yet among its own. */
  hashUnder?(readSet: Buffer): Promise<string | undefined>;
  /** The flights that would give one. A run of this call takes the first. */
  flights(): Promise<string[]>;
  /** Whether another run has since shown a further place to look. */
  isOutdated(): boolean;
}

export async function lookUp(cache: Cache, work: Work, surroundings: () => Surroundings): Promise<Lookup> {
  const key = await computeKey(cache, work);
  if (!work.isTraced)
    return { key, hashes: () => [key.hash], flights: async () => [key.hash], isOutdated: () => false };
  return new (await import("./trace/traced-lookup.ts")).TracedLookup(cache, work, key, surroundings());
}
