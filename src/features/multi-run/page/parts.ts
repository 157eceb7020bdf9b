import { badge, fileAddress, type Html, html, type Tone } from "../../../cli/pages/page.ts";
import { fold, type GoalEnding, type RunOutcome } from "../outcome.ts";
import { runFolder } from "../plan.ts";
import { FILES } from "../store.ts";
import type { Cell } from "../vote.ts";

const TONES: Record<RunOutcome, Tone> = {
  clean: "good",
  intermittent: "warn",
  "defects-found": "bad",
  hang: "warn",
  inconclusive: "warn",
  crashed: "warn",
};

export function toneOf(ending: GoalEnding): Tone {
  return TONES[fold(ending)];
}

export function outcomeBadge(ending: GoalEnding): Html {
  return badge(toneOf(ending), ending);
}

/** A vote, and whether it is the base's. */
export type ShownCell = Cell & { onBase?: boolean };

export function anchorOf({ persona, onBase }: ShownCell): string {
  return `${onBase ? "base" : "persona"}-${persona ?? ""}`;
}

export function logAddress({ persona, onBase }: ShownCell, index: number, stream: "stdout" | "stderr"): string {
  return fileAddress(`${runFolder(persona, index, onBase)}/${FILES[stream]}`);
}

export function logLinks(cell: Cell, index: number): Html {
  return html`<a href="${logAddress(cell, index, "stdout")}">stdout</a> <a href="${logAddress(cell, index, "stderr")}">stderr</a>`;
}

export function leftOut(shown: number, total: number): Html | false {
  return total > shown && html`<p class="muted">${total - shown} more are in ${FILES.result}.</p>`;
}
