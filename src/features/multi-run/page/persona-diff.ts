import { badge, type Content, dataTable, html } from "../../../cli/pages/page.ts";
import { isRefusal, isSuccess, type PersonaDiff, type Presence, type StatusDiff } from "../persona-diff.ts";
import type { Cell } from "../vote.ts";
import { leftOut } from "./parts.ts";

const MOST_ROWS = 1000;
const ABSENT = html`<span class="muted">–</span>`;

function statusBadges(statuses: readonly number[] | undefined): Content {
  const toneOf = (status: number): "good" | "bad" | "muted" =>
    isSuccess(status) ? "good" : isRefusal(status) ? "bad" : "muted";
  return statuses?.map((status) => [badge(toneOf(status), status), " "]) ?? ABSENT;
}

export function diffSection(diff: PersonaDiff, cells: readonly Cell[]): Content {
  const names = cells.flatMap((cell) => (cell.notObserved === undefined && cell.persona) || []);
  const matrix = <Row>(
    title: string,
    subject: string,
    rows: readonly Row[],
    render: (row: Row) => Content[],
  ): Content =>
    rows.length > 0 &&
    html`<h3>${title} (${rows.length})</h3>
${dataTable([subject, ...names], rows.slice(0, MOST_ROWS).map(render))}${leftOut(MOST_ROWS, rows.length)}`;
  const statusRow = ({ request, statuses }: StatusDiff): Content[] => [
    html`<code>${request}</code>`,
    ...names.map((name) => statusBadges(Object.hasOwn(statuses, name) ? statuses[name] : undefined)),
  ];
  const presenceRow = ({ item, presentFor }: Presence): Content[] => [
    html`<code>${item}</code>`,
    ...names.map((name) => (presentFor.includes(name) ? "yes" : ABSENT)),
  ];
  const candidates = new Set(diff.rbacCandidates.map(({ request }) => request));
  const { access = [], other = [] } = Object.groupBy(diff.statusDiffs, ({ request }) =>
    candidates.has(request) ? "access" : "other",
  );
  const tables = [
    matrix("Allowed for one, refused for another", "Request", access, statusRow),
    matrix("Other differences in status", "Request", other, statusRow),
    matrix("Requests that only some made", "Request", diff.requestsOnlyIn, presenceRow),
    matrix("Controls that only some saw", "Control", diff.controlsOnlyIn, presenceRow),
  ];
  return html`<section id="diff"><h2>Persona diff</h2>
<p class="muted">Advisory: it never changes the outcome.</p>
${tables.some(Boolean) ? tables : html`<p>No difference in requests or controls.</p>`}</section>`;
}
