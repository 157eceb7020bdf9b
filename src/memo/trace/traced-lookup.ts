import { isTrouble } from "../../os/errors.ts";
import { listNames } from "../../os/platform/listing.ts";
import { type Cache, sha256 } from "../cache.ts";
import { encodeContents } from "../files/contents.ts";
import { type Key, listsInputs, observeInputs, type Work } from "../key/key.ts";
import type { Lookup } from "../search.ts";
import { readSetsOf, readSetsPath } from "../store/read-sets.ts";
import { identityOf, storeFolder } from "../store/store.ts";
import { Answerer, decodeReadSet, hashOfAnswers } from "./read-set.ts";
import { Scope, type Surroundings } from "./scope.ts";

/** The hash that a traced result is stored under. `answers` has the hash of each part's answers. */
export function tracedHash(key: Key, readSet: Uint8Array, answers: readonly string[]): string {
  return sha256([key.hash, sha256(readSet), ...answers].join(" "));
}

/** A traced command has a hash for each of its read sets: that of the answers which the files give now. */
export class TracedLookup implements Lookup {
  private readonly identity: string | undefined;
  private readonly scope: Scope;
  private readSets: Promise<Buffer[]> | undefined;
  private readonly found: Promise<string | undefined>[] = [];
  private wholeTree: Promise<string> | undefined;

  constructor(
    private readonly cache: Cache,
    private readonly work: Work,
    readonly key: Key,
    surroundings: Surroundings,
  ) {
    this.identity = identityOf(readSetsPath(cache, key.facts));
    this.scope = new Scope(work.place, work.rule, surroundings);
  }

  isOutdated(): boolean {
    return identityOf(readSetsPath(this.cache, this.key.facts)) !== this.identity;
  }

  async *hashes(): AsyncGenerator<string> {
    this.readSets ??= readSetsOf(this.cache, this.key.facts);
    for (const [index, readSet] of (await this.readSets).entries()) {
      this.found[index] ??= this.hashUnder(readSet);
      const hash = await this.found[index];
      if (hash) yield hash;
    }
  }

  /**
   * What a run will read is not known until it ends. Calls share a flight if they agree on all that an earlier run
   * read, or, where there was none, on the inputs that they name, or else on the whole tree.
   */
  async flights(): Promise<string[]> {
    const hashes = await Array.fromAsync(this.hashes());
    const start = `${this.key.hash}-`;
    if (hashes.length > 0 && listNames(storeFolder(this.cache, "flights"), start).length === 0) return hashes;
    if (listsInputs(this.work)) return [...hashes, start];
    this.wholeTree ??= observeInputs(this.cache, this.work.place, { inputs: [], outputs: this.work.rule.outputs }).then(
      (contents) => sha256(encodeContents(contents)),
      (error) => (isTrouble(error) ? sha256(this.work.place.root) : Promise.reject(error)),
    );
    return [...hashes, start + (await this.wholeTree)];
  }

  async hashUnder(stored: Buffer): Promise<string | undefined> {
    const readSet = decodeReadSet(stored);
    const answerer = new Answerer(this.cache, this.work.place, this.scope, readSet);
    try {
      if (answerer.strangeNeighbour()) return undefined;
      const answers: string[] = [];
      for (const index of readSet.parts.keys()) answers.push(hashOfAnswers(await answerer.answerPart(index)));
      return tracedHash(this.key, stored, answers);
    } catch (error) {
      if (isTrouble(error)) return undefined;
      throw error;
    }
  }
}
