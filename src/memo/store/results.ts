import { statSync } from "node:fs";
import { formatDuration } from "../../os/units.ts";
import type { Cache } from "../cache.ts";
import { type Entry, openEntry } from "./entry.ts";
import { storedPath } from "./store.ts";

type Kind = "passed" | "failed";

/** The stored results for one key, as one call sees them. It may use a failure only if that came after the call did. */
export class Results {
  private readonly known: Record<Kind, string | undefined>;
  private readonly arrivedAt = Date.now();
  /** Why a result that is stored was passed over. */
  refusal: string | undefined;

  constructor(
    private readonly cache: Cache,
    private readonly key: string,
    private readonly ttlMs: number | undefined,
  ) {
    this.known = { passed: this.identity("passed"), failed: this.identity("failed") };
  }

  /** Whether a run has ended since the last `open`. */
  hasNews(): boolean {
    return this.isNew("passed") || this.isNew("failed");
  }

  isStored(): boolean {
    return this.known.passed !== undefined;
  }

  open(): Entry | undefined {
    const failedMeanwhile = this.isNew("failed");
    for (const kind of ["passed", "failed"] as const) this.known[kind] = this.identity(kind);
    const passed = this.read("passed");
    if (passed && this.isFresh(passed)) return passed;
    passed?.close();
    return failedMeanwhile ? this.read("failed") : undefined;
  }

  private isFresh({ manifest: { storedAt } }: Entry): boolean {
    const ageMs = Date.now() - storedAt;
    if (this.ttlMs === undefined || (ageMs >= 0 && (ageMs < this.ttlMs || storedAt > this.arrivedAt))) return true;
    this.refusal = `the stored result is ${formatDuration(Math.max(ageMs, 0))} old, past --ttl ${formatDuration(this.ttlMs)}`;
    return false;
  }

  private read(kind: Kind): Entry | undefined {
    return openEntry(this.cache, storedPath(this.cache, this.key, kind), this.key);
  }

  private isNew(kind: Kind): boolean {
    const now = this.identity(kind);
    return now !== undefined && now !== this.known[kind];
  }

  private identity(kind: Kind): string | undefined {
    try {
      const stats = statSync(storedPath(this.cache, this.key, kind), { throwIfNoEntry: false });
      return stats && `${stats.ino} ${stats.mtimeMs}`;
    } catch {
      return undefined;
    }
  }
}
