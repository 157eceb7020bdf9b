export interface CallLimits {
  jobs: number;
  maxCalls?: number;
  maxCostUsd?: number;
}

/** Gives a call's place back, with what the call cost. */
export type Settle = (costUsd: number | null) => void;

/** Lets calls start in the order asked, within the limits. A call's cost is known only once it has ended. */
export class Budget {
  /** The flag whose limit turned a call away. */
  exhausted: "--max-calls" | "--max-cost" | undefined;
  private calls = 0;
  private spentUsd = 0;
  private readonly running: string[] = [];
  private readonly dearestUsd = new Map<string, number>();
  private readonly waiting: { judge: string; admit: (settle: Settle | undefined) => void }[] = [];

  constructor(private readonly limits: CallLimits) {}

  /** Waits for a place. Gives undefined when the budget is spent. */
  take(judge: string): Promise<Settle | undefined> {
    return new Promise((admit) => {
      this.waiting.push({ judge, admit });
      this.serve();
    });
  }

  private serve(): void {
    const { jobs, maxCalls = Infinity, maxCostUsd } = this.limits;
    for (let next = this.waiting[0]; next; next = this.waiting[0]) {
      if (this.calls >= maxCalls) this.exhausted ??= "--max-calls";
      if (this.spentUsd >= (maxCostUsd ?? Infinity)) this.exhausted ??= "--max-cost";
      if (!this.exhausted && (this.running.length >= jobs || this.mayBeSpent())) return;
      this.waiting.shift();
      next.admit(this.exhausted ? undefined : this.start(next.judge));
    }
  }

  /** Whether the calls under way could use up the money. A judge's first call could cost anything. */
  private mayBeSpent(): boolean {
    const { maxCostUsd } = this.limits;
    if (maxCostUsd === undefined) return false;
    const promised = this.running.reduce((sum, judge) => sum + (this.dearestUsd.get(judge) ?? Infinity), 0);
    return this.spentUsd + promised >= maxCostUsd;
  }

  private start(judge: string): Settle {
    this.calls++;
    this.running.push(judge);
    return (costUsd) => {
      this.running.splice(this.running.indexOf(judge), 1);
      this.spentUsd = Number((this.spentUsd + (costUsd ?? 0)).toFixed(9));
      this.dearestUsd.set(judge, Math.max(this.dearestUsd.get(judge) ?? 0, costUsd ?? 0));
      this.serve();
    };
  }
}
