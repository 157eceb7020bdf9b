import type { CheckResult } from "../../checks/result.ts";
import type { Candidate, Dismissal } from "./candidate.ts";
import type { JudgeTally, PanelUsage } from "./panel/panel.ts";
import type { Rule } from "./rules.ts";

export type Standing = "winner" | "survived" | "duplicate" | "failed-check" | Dismissal;

export interface CandidateResult {
  name: string;
  kind: Candidate["kind"];
  status: Standing;
  why: string | null;
  /** How many candidates were identical to it, itself included. */
  count: number;
  sameAs: string | null;
  checks: CheckResult[];
  wins: number;
  /** Changes to existing tests or to check configuration. */
  flags: string[];
  /** The judges' prompt holds only its start. */
  truncated: boolean;
  changedFiles: number | null;
  /** Its text or diff, relative to the result folder. */
  file: string | null;
}

export interface Vote {
  judge: string;
  /** The candidate that this call showed as A. */
  shownFirst: string;
  kind: "vote" | "tie" | "unreadable" | "error";
  for: string | null;
  reason: string;
  reused: boolean;
}

export interface PairRecord {
  round: number;
  a: string;
  b: string;
  result: "decided" | "level" | "unanswered" | "unfinished";
  winner: string | null;
  tieBreak: { advanced: string; by: "count" | "hash" } | null;
  votes: Vote[];
}

export interface BaseChecks {
  commit: string;
  checks: CheckResult[];
}

/** One survivor's new and edited test files, laid over the others. */
export interface CrossTest {
  /** The author's name. */
  tests: string;
  /** The checks fail with them on the base. Otherwise they are laid over nobody. */
  counts: boolean;
  /** Of the other survivors. One whose checks gave no answer is in neither list. */
  passedBy: string[];
  failedBy: string[];
  files: string[];
  onBase: CheckResult[];
  runs: { candidate: string; checks: CheckResult[] }[];
}

export interface JudgeResult {
  schemaVersion: 1;
  outcome: "winner" | "no-survivor" | "undecided";
  winner: string | null;
  /** The outcome's cause, in a few words. */
  reason: string;
  rule: Rule;
  format: "round-robin" | "knockout";
  candidates: CandidateResult[];
  bases: BaseChecks[];
  /** Only with `--cross-test`. */
  crossTests?: CrossTest[];
  pairs: PairRecord[];
  /** `flips`: pairs on which a judge gave two readable verdicts that differ between the orders. */
  judges: (JudgeTally & { flips: number })[];
  usage: PanelUsage;
}

/** The checks that put a candidate out. */
export function notPassed(checks: readonly CheckResult[]): CheckResult[] {
  return checks.filter(({ state }) => state !== "pass" && state !== "n/a");
}

export function describeNotPassed(checks: readonly CheckResult[]): string {
  return notPassed(checks)
    .map(({ name, state, why }) => (state === "fail" ? `${name} failed` : `${name} gave no answer (${why})`))
    .join("; ");
}
