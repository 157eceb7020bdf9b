const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** A sleep that an event can cut short. A ring while nobody sleeps cuts the next sleep short. */
export class Alarm {
  private rung = false;
  private wake: (() => void) | undefined;

  readonly ring = (): void => {
    this.rung = true;
    this.wake?.();
  };

  /** True if it was rung. */
  async sleep(ms: number): Promise<boolean> {
    if (!this.rung) {
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, Math.min(Math.max(ms, 0), LONGEST_TIMER_MS));
        this.wake = () => {
          clearTimeout(timer);
          resolve();
        };
      });
    }
    const rung = this.rung;
    this.rung = false;
    this.wake = undefined;
    return rung;
  }
}
