import type { Progress } from "../../cli/board.ts";
import { table } from "../../cli/output.ts";
import { formatDuration } from "../../os/units.ts";
import { formatCost } from "../judge/usage.ts";
import type { Stage } from "./run.ts";
import type { AttemptState } from "./state.ts";

const REDRAW_MS = 500;
/** A block taller than the terminal could not be redrawn. */
const MOST_ROWS = 16;

interface Row {
  attempt: AttemptState;
  stage: Stage;
  detail: string;
  since: number;
}

function cellsOf({ attempt: { name, ranMs: totalMs, ended }, stage, detail, since }: Row): string[] {
  const ranMs = stage === "running" ? 1000 * Math.floor((performance.now() - since) / 1000) : totalMs;
  return [name, stage, ranMs ? formatDuration(ranMs) : "", formatCost(ended?.usage.costUsd ?? null), detail];
}

/** The live table of best-of's attempts. Where there is no terminal, each one's end is a line. */
export class AttemptBoard {
  private readonly rows: Row[];
  private readonly timer = setInterval(() => this.draw(), REDRAW_MS);

  constructor(
    private readonly progress: Progress,
    attempts: readonly AttemptState[],
  ) {
    this.rows = attempts.map((attempt) => ({
      attempt,
      stage: attempt.ended ? "checking" : "forking",
      detail: "",
      since: 0,
    }));
    this.draw();
  }

  readonly onStage = (index: number, stage: Stage, detail = ""): void => {
    const row = Object.assign(this.rows[index] as Row, { stage, detail, since: performance.now() });
    if (stage === "passed" || stage === "out") {
      const [name, , time, cost] = cellsOf(row);
      const spent = [time, cost].filter(Boolean).join(", ");
      this.progress.step(`${name}${spent && ` (${spent})`} ${stage === "passed" ? "passed" : `is out: ${detail}`}`);
    }
    this.draw();
  };

  readonly close = (): void => {
    clearInterval(this.timer);
    this.progress.finish();
  };

  private draw(): void {
    const hidden = this.rows.length - MOST_ROWS;
    const rows =
      hidden > 0
        ? this.rows.toSorted((one, other) => Number(one.stage === "out") - Number(other.stage === "out"))
        : this.rows;
    const lines = table([["ATTEMPT", "STATE", "TIME", "COST", ""], ...rows.slice(0, MOST_ROWS).map(cellsOf)]);
    this.progress.draw(hidden > 0 ? [...lines, `and ${hidden} more`] : lines);
  }
}
