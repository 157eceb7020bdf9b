import { badge, type Content, html } from "../../../cli/pages/page.ts";
import { describePlace, describeRate } from "../describe.ts";
import { isBroken } from "../outcome.ts";
import type { Cell, VotedFinding } from "../vote.ts";
import { anchorOf, leftOut, logAddress, logLinks, toneOf } from "./parts.ts";

/** With more runs the columns are too narrow for their numbers. */
const MOST_NUMBERED_RUNS = 20;
const MOST_LINKED_RUNS = 3;
const ROWS_IN_BLOCK = 100;

export const GRID_STYLE = `
.filter { display: flex; gap: .6rem; align-items: center; margin-top: 1.5rem; }
.filter input { flex: 0 1 24rem; min-width: 0; }
.grid { margin: .75rem 0; --strip: min(calc(var(--runs) * 22px), 440px, 28vw); }
.block { content-visibility: auto; contain-intrinsic-size: auto ${ROWS_IN_BLOCK * 31}px; }
.block:last-of-type, .block:first-of-type { content-visibility: visible; }
.head, .grid summary { display: grid; grid-template-columns: 4rem minmax(0, 1fr) 4.6rem 9.5rem var(--strip); gap: .6rem; align-items: center; padding: .22rem 0; }
.head { position: sticky; top: 0; z-index: 1; background: var(--page); color: var(--muted); font-size: 13px; font-weight: 600; }
.head, .grid details { border-bottom: 1px solid var(--line); font-variant-numeric: tabular-nums; }
.grid summary:hover { background: var(--panel); }
.grid summary .badge { text-align: center; }
.grid details:not([open]) .name { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.grid details > div { padding: 0 0 .5rem 4.6rem; font-size: 14px; }
.numbers { display: flex; }
.numbers a { flex: 1; min-width: 0; text-align: center; text-decoration: none; font-size: 11px; border-bottom: 3px solid var(--tone); margin: 0 1px; }
.grid svg { width: 100%; height: 18px; fill: var(--tone); background: var(--line); }
.grid svg .blind { fill: var(--page); opacity: .8; }
.grid.numbered svg { mask: linear-gradient(90deg, transparent 1px, #000 1px calc(100% - 1px), transparent 0) 0 0 / calc(100% / var(--runs)) 100%; }
@media (max-width: 50rem) {
  .head, .grid summary { grid-template-columns: 4rem minmax(0, 1fr) auto var(--strip); }
  .rate { display: none; }
}
`;

export const FILTER = html`<div class="filter" hidden>
<input type="search" placeholder="Filter findings" aria-label="Filter findings">
<select aria-label="Status"><option value="">all</option><option>agreed</option><option>flaky</option></select>
<output class="muted"></output></div>`;

export const FILTER_SCRIPT = `
const filter = document.querySelector(".filter");
if (filter) {
  const [words, status, count] = filter.children;
  const rows = [...document.querySelectorAll(".grid details")].map((row) => ({
    row,
    status: row.querySelector(".badge").textContent,
    text: [...row.querySelectorAll(".name, pre, code")].map((part) => part.textContent).join(" ").toLowerCase(),
  }));
  filter.hidden = false;
  filter.addEventListener("input", () => {
    const wanted = words.value.toLowerCase().split(" ");
    let shown = 0;
    for (const { row, text, status: own } of rows) {
      row.hidden = (status.value !== "" && status.value !== own) || !wanted.every((word) => text.includes(word));
      if (!row.hidden) shown++;
    }
    for (const block of document.querySelectorAll(".block")) block.hidden = !block.querySelector("details:not([hidden])");
    count.value = shown + " of " + rows.length;
  });
}
`;

/** One path for a whole row, so that the page grows with the findings and not with findings times runs. */
function columnsPath(columns: readonly number[]): string {
  let path = "";
  for (let from = 0, to = 0; from < columns.length; from = ++to) {
    while (columns[to + 1] === (columns[to] as number) + 1) to++;
    path += `M${columns[from]} 0h${to - from + 1}v1h-${to - from + 1}z`;
  }
  return path;
}

function runNumbers(cell: Cell): Content {
  if (cell.runs.length > MOST_NUMBERED_RUNS)
    return html`<span>Runs ${cell.runs[0]?.index} to ${cell.runs.at(-1)?.index}</span>`;
  const links = cell.runs.map(
    ({ index, outcome }) =>
      html`<a class="${toneOf(outcome)}" href="${logAddress(cell, index, "stdout")}" title="run ${index}: ${outcome}">${index}</a>`,
  );
  return html`<span class="numbers">${links}</span>`;
}

export function findingsGrid(cell: Cell, mostRows: number): Content {
  const findings = [...cell.findings, ...cell.flaky];
  if (findings.length === 0) return html`<p class="muted">No findings.</p>`;
  const columnOf = new Map(cell.runs.map((run, column) => [run.index, column]));
  const blind = cell.runs.flatMap(({ missionOutcome, format }, column) =>
    isBroken(missionOutcome) || format === undefined ? column : [],
  );
  const blindPath = blind.length > 0 && html`<use class="blind" href="#blind-${anchorOf(cell)}"/>`;
  const row = (finding: VotedFinding): Content => {
    const { status, title, stability, runs, message, id } = finding;
    const tone = status === "agreed" ? "bad" : "warn";
    const path = columnsPath(runs.map((index) => columnOf.get(index) ?? 0));
    const logs = runs.slice(0, MOST_LINKED_RUNS).map((index) => html`Run ${index}: ${logLinks(cell, index)}. `);
    return html`<details><summary>${badge(tone, status)}<span class="name">${title} <span class="muted">${describePlace(finding)}</span></span><span>${stability}</span><span class="muted rate">${describeRate(finding)}</span><svg class="${tone}" viewBox="0 0 ${cell.runs.length} 1" preserveAspectRatio="none" aria-hidden="true">${blindPath}<path d="${path}"/></svg></summary><div>${message && html`<pre>${message}</pre>`}<p><code>${id}</code></p><p>${logs}${runs.length > MOST_LINKED_RUNS && `And ${runs.length - MOST_LINKED_RUNS} more.`}</p></div></details>\n`;
  };
  const rows = findings.slice(0, mostRows).map(row);
  // The browser lays out a block only when it comes into view.
  const blocks = Array.from(
    { length: Math.ceil(rows.length / ROWS_IN_BLOCK) },
    (_, block) =>
      html`<section class="block">${rows.slice(block * ROWS_IN_BLOCK, (block + 1) * ROWS_IN_BLOCK)}</section>`,
  );
  return html`${blindPath && html`<svg hidden><defs><path id="blind-${anchorOf(cell)}" d="${columnsPath(blind)}"/></defs></svg><p class="muted">A faded column is a run that broke or timed out, so a finding's absence there proves nothing.</p>`}
<div class="grid ${cell.runs.length <= MOST_NUMBERED_RUNS && "numbered"}" style="--runs: ${cell.runs.length}">
<div class="head"><span></span><span>Finding</span><span>Seen</span><span class="rate">Rate (95% interval)</span>${runNumbers(cell)}</div>
${blocks}</div>
${leftOut(mostRows, findings.length)}`;
}
