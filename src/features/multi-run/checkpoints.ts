const ALWAYS_BELOW_BYTES = 64 * 1024;
/** At this pace, voting and writing take a few percent of the time, however large the result is. */
const BYTES_PER_MS = 4096;

/**
 * Rewrites the result after each run. That costs more with every run, so a large result is rewritten after a pause in
 * proportion to its size, for all the runs that ended meanwhile.
 */
export class Checkpoints {
  private notBefore = 0;
  private timer: Timer | undefined;

  /** `write` gives the size of what it wrote. */
  constructor(
    private readonly write: () => number,
    private readonly onError: (error: unknown) => void,
  ) {}

  request(): void {
    const waitMs = this.notBefore - performance.now();
    if (waitMs <= 0) this.writeNow();
    else this.timer ??= setTimeout(() => this.writeNow(), waitMs);
  }

  cancel(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private writeNow(): void {
    this.cancel();
    try {
      const bytes = this.write();
      this.notBefore = bytes < ALWAYS_BELOW_BYTES ? 0 : performance.now() + bytes / BYTES_PER_MS;
    } catch (error) {
      this.onError(error);
    }
  }
}
