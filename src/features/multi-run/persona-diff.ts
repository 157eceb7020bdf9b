import type { RunOutcome } from "./outcome.ts";
import type { Cell } from "./vote.ts";

/** Something that only some personas had. */
export interface Presence {
  item: string;
  presentFor: string[];
  absentFor: string[];
}

type Statuses = Record<string, number[]>;

export interface StatusDiff {
  request: string;
  statuses: Statuses;
}

export interface AccessCandidate {
  request: string;
  denied: Statuses;
  allowed: string[];
  title: string;
}

export interface PersonaDiff {
  advisory: true;
  rbacCandidates: AccessCandidate[];
  statusDiffs: StatusDiff[];
  requestsOnlyIn: Presence[];
  controlsOnlyIn: Presence[];
  outcomes: Record<string, RunOutcome>;
  outcomeDiffers: boolean;
  sessionLost?: Record<string, string>;
  notCompared: { persona: string; reason: string }[];
}

type NamedCell = Cell & { persona: string };

function onlyInSome(cells: readonly NamedCell[], itemsOf: (cell: Cell) => string[]): Presence[] {
  const sets = cells.map((cell) => ({ name: cell.persona, items: new Set(itemsOf(cell)) }));
  const named = (item: string, present: boolean): string[] =>
    sets.filter(({ items }) => items.has(item) === present).map(({ name }) => name);
  return [...new Set(cells.flatMap(itemsOf))]
    .sort()
    .map((item) => ({ item, presentFor: named(item, true), absentFor: named(item, false) }))
    .filter(({ absentFor }) => absentFor.length > 0);
}

function statusDiffsOf(cells: readonly NamedCell[]): StatusDiff[] {
  const answers = cells.flatMap(({ persona, requests }) =>
    Object.entries(requests).flatMap(([request, statuses]) =>
      statuses.length > 0 ? { request, persona, statuses } : [],
    ),
  );
  return [...Map.groupBy(answers, ({ request }) => request)]
    .filter(([, all]) => new Set(all.map(({ statuses }) => statuses.join())).size > 1)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([request, all]) => ({
      request,
      statuses: Object.fromEntries(all.map((one) => [one.persona, one.statuses])),
    }));
}

export function isSuccess(status: number): boolean {
  return status >= 200 && status < 300;
}

export function isRefusal(status: number): boolean {
  return status === 401 || status === 403;
}

/** A persona that got through even once is allowed. */
function accessCandidate({ request, statuses }: StatusDiff): AccessCandidate[] {
  const answers = Object.entries(statuses);
  const allowed = answers.filter(([, got]) => got.some(isSuccess)).map(([name]) => name);
  const denied = answers
    .filter(([name, got]) => !allowed.includes(name) && got.some(isRefusal))
    .map(([name, got]): [string, number[]] => [name, got.filter(isRefusal)]);
  if (allowed.length === 0 || denied.length === 0) return [];
  const refusals = denied.map(([name, got]) => `${got.join("/")} for ${name}`).join(", ");
  const title = `${request}: ${refusals}; 2xx for ${allowed.join(", ")}`;
  return [{ request, denied: Object.fromEntries(denied), allowed, title }];
}

export function diffPersonas(cells: readonly Cell[]): PersonaDiff {
  const named = cells.filter((cell): cell is NamedCell => cell.persona !== null);
  const compared = named.filter((cell) => cell.notObserved === undefined);
  const statusDiffs = statusDiffsOf(compared);
  const lost = named.flatMap(({ persona, sessionLost }) => (sessionLost ? [[persona, sessionLost]] : []));
  return {
    advisory: true,
    rbacCandidates: statusDiffs.flatMap(accessCandidate),
    statusDiffs,
    requestsOnlyIn: onlyInSome(compared, (cell) => Object.keys(cell.requests)),
    controlsOnlyIn: onlyInSome(compared, (cell) => cell.controls),
    outcomes: Object.fromEntries(named.map((cell) => [cell.persona, cell.missionOutcome])),
    outcomeDiffers: new Set(compared.map((cell) => cell.missionOutcome)).size > 1,
    sessionLost: lost.length > 0 ? Object.fromEntries(lost) : undefined,
    notCompared: named.flatMap(({ persona, notObserved: reason }) => (reason === undefined ? [] : { persona, reason })),
  };
}
