import { badge, type Content, dataTable, fileAddress, html, renderPage } from "../../../cli/pages/page.ts";
import { formatDuration } from "../../../os/units.ts";
import {
  describeAnswer,
  describeCounts,
  describeFailureRate,
  describeOutcomes,
  describePlan,
  describeRun,
  describeUsage,
  warningsOf,
} from "../describe.ts";
import { runFolder } from "../plan.ts";
import type { MultiRunResult } from "../result.ts";
import { FILES } from "../store.ts";
import type { Cell } from "../vote.ts";
import { COMPARISON_STYLE, comparisonSection } from "./comparison.ts";
import { FILTER, FILTER_SCRIPT, findingsGrid, GRID_STYLE } from "./grid.ts";
import { anchorOf, logLinks, outcomeBadge, type ShownCell, toneOf } from "./parts.ts";
import { diffSection } from "./persona-diff.ts";

const MOST_FINDINGS = 20_000;
const MOST_FINDINGS_UNFILTERED = 10;
const MOST_RUNS_UNFOLDED = 20;

function runsTable(cell: ShownCell): Content {
  const rows = cell.runs.map((run) => [
    run.index,
    outcomeBadge(run.outcome),
    formatDuration(run.durationMs),
    describeRun(run),
    html`${logLinks(cell, run.index)} <a href="${fileAddress(`${runFolder(cell.persona, run.index, cell.onBase)}/${FILES.envelope}`)}">envelope</a>`,
  ]);
  const isAllThereIs = cell.findings.length + cell.flaky.length === 0 && rows.length <= MOST_RUNS_UNFOLDED;
  return html`<details ${isAllThereIs && "open"}><summary>Runs and logs</summary>
${dataTable(["Run", "Outcome", "Time", "What happened", "Files"], rows)}</details>`;
}

function cellSection(cell: ShownCell, mostFindings: number): Content {
  const side = cell.onBase === undefined ? undefined : cell.onBase ? "The base" : "Your files";
  const name = [side, cell.persona].filter(Boolean).join(": ");
  return html`<section id="${anchorOf(cell)}">
<h2>${name ? [name, " ", outcomeBadge(cell.outcome)] : "Findings"}</h2>
<p>${describeOutcomes(cell)}. <span class="muted">${describeFailureRate(cell)}.</span></p>
${runsTable(cell)}
${findingsGrid(cell, mostFindings)}
</section>`;
}

function personasTable(cells: readonly Cell[]): Content {
  const rows = cells.map((cell) => [
    html`<a href="#${anchorOf(cell)}">${cell.persona}</a>`,
    outcomeBadge(cell.outcome),
    cell.findings.length,
    cell.flaky.length,
    describeOutcomes(cell),
  ]);
  return dataTable(["Persona", "Outcome", "Agreed", "Flaky", "Runs"], rows);
}

export function renderMultiRunPage(result: MultiRunResult): string {
  const { cells, findings, flaky, reason, diff, base, comparison, exitCode } = result;
  const usage = describeUsage(result.usage);
  const answer = describeAnswer(result);
  const comparedTone = exitCode === 0 ? "good" : exitCode === 1 ? "bad" : "warn";
  const tone = comparison ? comparedTone : answer === result.missionOutcome ? toneOf(result.missionOutcome) : "warn";
  const on = (onBase: boolean, side: readonly Cell[]): ShownCell[] => side.map((cell) => ({ ...cell, onBase }));
  const shown = base ? [...on(false, cells), ...on(true, base.cells)] : cells;
  const body = html`<h1>multi-run <code class="label">${result.label}</code> ${badge(tone, answer)}</h1>
<p>${describeCounts(result)}. <span class="muted">${describePlan(result).replace(/^s/, "S")}. Exit code ${exitCode}.
${usage && `${usage}.`} <a href="${fileAddress(FILES.result)}">JSON</a></span></p>
${[reason, ...warningsOf(result)].map((warning) => warning && html`<p class="notice warn">${warning}</p>`)}
${base && comparison && comparisonSection(comparison, base.ref)}
${diff && cells.length > 1 && [personasTable(cells), diffSection(diff, cells)]}
${findings.length + flaky.length > MOST_FINDINGS_UNFILTERED && FILTER}
${shown.map((cell) => cellSection(cell, Math.floor(MOST_FINDINGS / shown.length)))}`;
  const title = `${answer}: ${result.label}`;
  return renderPage({
    title,
    body,
    style: `.label { font-size: .8em; }${GRID_STYLE}${COMPARISON_STYLE}`,
    script: FILTER_SCRIPT,
  });
}
