import { type Interval, wilsonInterval } from "../../os/interval.ts";
import { fold, type GoalEnding, isBroken, OUTCOME_EXIT_CODES, type RunOutcome } from "./outcome.ts";
import type { Persona } from "./personas.ts";
import { type Finding, isFailure, mergeRequests, type Requests, type RunRecord } from "./record.ts";

export interface VotedFinding extends Omit<Finding, "retried" | "place" | "hasNamesake" | "isSuite"> {
  status: "agreed" | "flaky";
  seen: number;
  of: number;
  /** `seen/of`. */
  stability: string;
  /** The 95% interval of its rate. */
  interval: Interval;
  runs: number[];
  /** Those of `runs` in which it passed on a retry. They do not count towards agreement. */
  retriedIn?: number[];
}

/** The vote over one persona's runs. */
export interface Cell {
  persona: string | null;
  storageStatePath?: string;
  outcome: GoalEnding;
  missionOutcome: RunOutcome;
  goalOutcome?: GoalEnding;
  reason?: string;
  exitCode: number;
  outcomes: Partial<Record<GoalEnding, number>>;
  findings: VotedFinding[];
  flaky: VotedFinding[];
  requests: Requests;
  controls: string[];
  sessionLost?: string;
  /** Why no run got to see the app. */
  notObserved?: string;
  runs: RunRecord[];
}

export interface Quorum {
  repeat: number;
  minAgreement: number;
  /** One run that is not clean decides. */
  untilFail?: boolean;
}

/** The kinds of failure in which a run never got to see the app. */
const NEVER_SAW_THE_APP = /^(target-un(reachable|responsive)|degraded-environment)$/;

function tally<T>(values: Iterable<T>): Map<T, number> {
  const counts = new Map<T, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return counts;
}

/** The most common value, if it is common enough and not tied. */
function prevailing<T>(values: readonly T[], minAgreement: number): T | undefined {
  const [first, second] = [...tally(values)].sort((a, b) => b[1] - a[1]);
  return first && first[1] >= minAgreement && first[1] !== second?.[1] ? first[0] : undefined;
}

function verdictOf(runs: readonly RunRecord[], quorum: Quorum): { missionOutcome: RunOutcome; reason?: string } {
  const failure = quorum.untilFail && runs.find(isFailure);
  if (failure) return { missionOutcome: failure.missionOutcome };
  const agreed = prevailing(
    runs.map((run) => run.missionOutcome),
    quorum.minAgreement,
  );
  const broken = runs.filter((run) => isBroken(run.missionOutcome));
  const [first] = broken;
  const cause = first && `run ${first.index}: ${first.reason ?? first.missionOutcome}`;
  if (agreed) return { missionOutcome: agreed, reason: isBroken(agreed) ? cause : undefined };
  if (first) {
    const reason = `no outcome prevailed, and ${broken.length} of ${runs.length} runs broke (${cause})`;
    return { missionOutcome: "inconclusive", reason };
  }
  if (runs.length === quorum.repeat) return { missionOutcome: "intermittent" };
  return { missionOutcome: "inconclusive", reason: `only ${runs.length} of ${quorum.repeat} runs have finished` };
}

/** Without what only the ledger needs, and without the message, which the result holds once. */
function shown({ id, kind, title, fingerprint, route, file }: Finding): Finding {
  return { id, kind, title, fingerprint, route, file };
}

/** Most frequent first. */
function voteOnFindings(runs: readonly RunRecord[], minAgreement: number): VotedFinding[] {
  const sightings = new Map<string, { first: Finding; runs: number[]; retriedIn: number[] }>();
  for (const { index, findings } of runs) {
    for (const finding of findings) {
      const sighting = sightings.get(finding.id) ?? { first: finding, runs: [], retriedIn: [] };
      sightings.set(finding.id, sighting);
      if (finding.message && !sighting.first.message) sighting.first = finding;
      if (sighting.runs.at(-1) === index) continue;
      sighting.runs.push(index);
      if (finding.retried) sighting.retriedIn.push(index);
    }
  }
  const voted = [...sightings.values()].map(
    ({ first, runs: seenIn, retriedIn }): VotedFinding => ({
      ...shown(first),
      message: first.message,
      status: seenIn.length - retriedIn.length >= minAgreement ? "agreed" : "flaky",
      seen: seenIn.length,
      of: runs.length,
      stability: `${seenIn.length}/${runs.length}`,
      interval: wilsonInterval(seenIn.length, runs.length),
      runs: seenIn,
      retriedIn: retriedIn.length > 0 ? retriedIn : undefined,
    }),
  );
  return voted.sort((a, b) => b.seen - a.seen || (a.id < b.id ? -1 : 1));
}

function recurring(lists: readonly (readonly string[])[], minAgreement: number): Set<string> {
  const counts = [...tally(lists.flatMap((items) => [...new Set(items)]))];
  return new Set(counts.filter(([, count]) => count >= minAgreement).map(([item]) => item));
}

function warningsOf(runs: readonly RunRecord[]): Pick<Cell, "sessionLost" | "notObserved"> {
  const lost = runs.filter((run) => run.sessionLost !== undefined);
  const neverSaw = runs.every((run) => NEVER_SAW_THE_APP.test(run.failureKind ?? ""));
  return {
    sessionLost: lost[0] && `in ${lost.length} of ${runs.length} runs (run ${lost[0].index}: ${lost[0].sessionLost})`,
    notObserved: neverSaw ? (runs[0]?.reason ?? runs[0]?.failureKind) : undefined,
  };
}

/** The order of `records` makes no difference. */
export function vote(records: readonly RunRecord[], quorum: Quorum, persona?: Persona): Cell {
  // Under --until-fail, the runs that were made are all that there is to agree.
  const minAgreement = quorum.untilFail ? Math.floor(records.length / 2) + 1 : quorum.minAgreement;
  const runs = records.toSorted((a, b) => a.index - b.index);
  const { missionOutcome, reason } = verdictOf(runs, quorum);
  const endings = runs.flatMap((run) => run.goalOutcome ?? []);
  const shared = prevailing(endings, minAgreement);
  const outcome = shared && fold(shared) === missionOutcome ? shared : missionOutcome;
  const findings = voteOnFindings(runs, minAgreement);
  const requests = recurring(
    runs.map((run) => Object.keys(run.requests)),
    minAgreement,
  );
  const controls = recurring(
    runs.map((run) => run.controls),
    minAgreement,
  );
  return {
    persona: persona?.name ?? null,
    storageStatePath: persona?.storageState,
    outcome,
    missionOutcome,
    goalOutcome: endings.length > 0 ? outcome : undefined,
    reason,
    exitCode: OUTCOME_EXIT_CODES[missionOutcome],
    outcomes: Object.fromEntries(tally(runs.map((run) => run.outcome))),
    findings: findings.filter(({ status }) => status === "agreed"),
    flaky: findings.filter(({ status }) => status === "flaky"),
    requests: mergeRequests(runs.flatMap((run) => Object.entries(run.requests)).filter(([key]) => requests.has(key))),
    controls: [...controls].sort(),
    ...warningsOf(runs),
    runs: runs.map((run) => ({
      ...run,
      findings: run.findings.map((one) => ({ ...shown(one), retried: one.retried })),
    })),
  };
}
