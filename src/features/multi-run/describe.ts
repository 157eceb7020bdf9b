import { formatInterval, formatPercent, wilsonInterval } from "../../os/interval.ts";
import { plural } from "../../os/units.ts";
import type { Presence, StatusDiff } from "./persona-diff.ts";
import type { RunRecord } from "./record.ts";
import type { MultiRunResult, UsageSum } from "./result.ts";
import type { Cell, VotedFinding } from "./vote.ts";

// The phrases that the terminal and the page share.

export function describePlan({ repeat, minAgreement, diff }: MultiRunResult): string {
  return `${plural(repeat, "run")}${diff ? " for each persona" : ""}, ${minAgreement} to agree`;
}

export function describeOutcomes({ outcomes }: Cell): string {
  return Object.entries(outcomes)
    .sort((a, b) => b[1] - a[1])
    .map(([outcome, count]) => `${count} ${outcome}`)
    .join(", ");
}

/** With its interval, so that 0 of 5 is not read as never. */
export function describeFailureRate(cell: Cell): string {
  const runs = cell.runs.filter((run) => !run.interrupted);
  const failed = runs.filter((run) => run.missionOutcome !== "clean").length;
  const interval = formatInterval(wilsonInterval(failed, runs.length));
  return `${failed} of ${runs.length} not clean (95% interval ${interval})`;
}

export function describeRate({ seen, of, interval }: VotedFinding): string {
  return `${formatPercent(seen / of)} (${formatInterval(interval)})`;
}

export function describePlace({ kind, route, file, retriedIn }: VotedFinding): string {
  const retried = retriedIn && `passed on a retry in ${plural(retriedIn.length, "run")}`;
  return [route ? `${kind} at ${route}` : file, retried].filter(Boolean).join(", ");
}

export function describeRun({ tests, findings, reason }: RunRecord): string {
  const counts = tests && `${tests.failed} of ${plural(tests.total, "test")} failed`;
  const found = findings.length > 0 && plural(findings.length, "finding");
  return [counts ?? found, reason].filter(Boolean).join("; ");
}

export function describeStatuses({ statuses }: StatusDiff): string {
  return Object.entries(statuses)
    .map(([persona, got]) => `${got.join("/")} for ${persona}`)
    .join(", ");
}

export function describePresence({ presentFor, absentFor }: Presence): string {
  return `${presentFor.join(", ")}; not ${absentFor.join(", ")}`;
}

export function describeUsage({ runs, unreportedRuns = 0, tokens, totalUsd, priced }: UsageSum): string | undefined {
  if (unreportedRuns === runs) return undefined;
  const cost =
    totalUsd === undefined ? "cost unknown" : `${priced === "full" ? "" : "at least "}$${Number(totalUsd.toFixed(4))}`;
  return `${plural(tokens, "token")}, ${cost}${unreportedRuns ? `; ${unreportedRuns} of ${runs} runs reported none` : ""}`;
}

export function warningsOf({ cells, diff }: MultiRunResult): string[] {
  return cells.flatMap(({ persona, sessionLost, notObserved, runs }) => {
    const who = persona ?? "the session";
    const isBlind = diff && cells.length > 1 && runs.every((run) => run.error);
    return [
      sessionLost && `${who} may have lost its login ${sessionLost}`,
      diff && notObserved && `${who} is not compared, because no run saw the app: ${notObserved}`,
      isBlind && `every run of ${who} crashed, so what it lacks in the diff says nothing about its access`,
    ].filter((warning) => typeof warning === "string");
  });
}
