import { type Content, dataTable, fileAddress, html, renderPage } from "../../../cli/pages/page.ts";
import { formatDuration } from "../../../os/units.ts";
import {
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
import { FILTER, FILTER_SCRIPT, findingsGrid, GRID_STYLE } from "./grid.ts";
import { logLinks, outcomeBadge } from "./parts.ts";
import { diffSection } from "./persona-diff.ts";

const MOST_FINDINGS = 20_000;
const MOST_FINDINGS_UNFILTERED = 10;
const MOST_RUNS_UNFOLDED = 20;

function runsTable(cell: Cell): Content {
  const rows = cell.runs.map((run) => [
    run.index,
    outcomeBadge(run.outcome),
    formatDuration(run.durationMs),
    describeRun(run),
    html`${logLinks(cell, run.index)} <a href="${fileAddress(`${runFolder(cell.persona, run.index)}/${FILES.envelope}`)}">envelope</a>`,
  ]);
  const isAllThereIs = cell.findings.length + cell.flaky.length === 0 && rows.length <= MOST_RUNS_UNFOLDED;
  return html`<details ${isAllThereIs && "open"}><summary>Runs and logs</summary>
${dataTable(["Run", "Outcome", "Time", "What happened", "Files"], rows)}</details>`;
}

function cellSection(cell: Cell, mostFindings: number): Content {
  return html`<section id="persona-${cell.persona}">
<h2>${cell.persona === null ? "Findings" : [cell.persona, " ", outcomeBadge(cell.outcome)]}</h2>
<p>${describeOutcomes(cell)}. <span class="muted">${describeFailureRate(cell)}.</span></p>
${runsTable(cell)}
${findingsGrid(cell, mostFindings)}
</section>`;
}

function personasTable(cells: readonly Cell[]): Content {
  const rows = cells.map((cell) => [
    html`<a href="#persona-${cell.persona}">${cell.persona}</a>`,
    outcomeBadge(cell.outcome),
    cell.findings.length,
    cell.flaky.length,
    describeOutcomes(cell),
  ]);
  return dataTable(["Persona", "Outcome", "Agreed", "Flaky", "Runs"], rows);
}

export function renderMultiRunPage(result: MultiRunResult): string {
  const { cells, findings, flaky, reason, diff } = result;
  const usage = describeUsage(result.usage);
  const body = html`<h1>multi-run <code class="label">${result.label}</code> ${outcomeBadge(result.missionOutcome)}</h1>
<p>${findings.length} agreed, ${flaky.length} flaky. <span class="muted">${describePlan(result)}. Exit code ${result.exitCode}.
${usage && `${usage}.`} <a href="${fileAddress(FILES.result)}">JSON</a></span></p>
${[reason, ...warningsOf(result)].map((warning) => warning && html`<p class="notice warn">${warning}</p>`)}
${diff && cells.length > 1 && [personasTable(cells), diffSection(diff, cells)]}
${findings.length + flaky.length > MOST_FINDINGS_UNFILTERED && FILTER}
${cells.map((cell) => cellSection(cell, Math.floor(MOST_FINDINGS / cells.length)))}`;
  const title = `${result.missionOutcome}: ${result.label}`;
  return renderPage({ title, body, style: `.label { font-size: .8em; }${GRID_STYLE}`, script: FILTER_SCRIPT });
}
