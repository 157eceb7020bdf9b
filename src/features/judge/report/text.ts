import type { CheckResult } from "../../../checks/result.ts";
import { EXIT } from "../../../cli/exit-codes.ts";
import { plain, print, printJson, printLines, say, table } from "../../../cli/output.ts";
import { plural } from "../../../os/units.ts";
import { isPreset, presetJudge } from "../../agents/presets.ts";
import type { ContestFlags } from "../contest-flags.ts";
import { callCeiling } from "../judge.ts";
import type { NamedCommand } from "../panel/panel.ts";
import { SHOWN_BYTES } from "../panel/prompt.ts";
import { type CrossTest, describeNotPassed, type JudgeResult, notPassed, type PairRecord } from "../result.ts";
import { describeUsage } from "../usage.ts";

export function headline({ outcome, winner, reason }: JudgeResult): string {
  return outcome === "winner"
    ? `Winner: ${winner} (${reason})`
    : `${outcome === "undecided" ? "Undecided" : "No winner"}: ${reason}`;
}

function checkCount(checks: readonly CheckResult[]): string {
  const applying = checks.filter(({ state }) => state !== "n/a");
  return applying.length === 0 ? "-" : `${applying.length - notPassed(applying).length}/${applying.length}`;
}

export function describePair({ a, b, result, winner, tieBreak, votes }: PairRecord): string {
  const votesFor = (name: string | null): number => votes.filter((vote) => vote.for === name).length;
  if (result === "decided") return `${winner} wins, ${votesFor(winner)} to ${votesFor(winner === a ? b : a)}`;
  if (result === "unanswered") return "left open by errors or unreadable replies";
  if (result === "unfinished") return "left open when the budget ran out";
  if (!tieBreak) return "level";
  return `level; ${tieBreak.advanced} advances ${tieBreak.by === "count" ? "for being produced more often" : "by content hash"}`;
}

/** Who passes and who fails one author's tests. */
function describeCrossTest({ counts, passedBy, failedBy, runs, onBase }: CrossTest): string {
  if (!counts)
    return `not counted, since on the base ${notPassed(onBase).length > 0 ? "they gave no answer" : "they pass too"}`;
  const silent = runs.map(({ candidate }) => candidate).filter((name) => ![...passedBy, ...failedBy].includes(name));
  const groups = Object.entries({ "passed by": passedBy, "failed by": failedBy, "no answer from": silent });
  return (
    groups.flatMap(([how, names]) => (names.length > 0 ? `${how} ${names.join(", ")}` : [])).join("; ") ||
    "no other change to run on"
  );
}

/** What a reader should know before trusting the outcome. */
export function caveats({ candidates, bases, pairs, winner, crossTests }: JudgeResult): string[] {
  const won = candidates.find(({ name }) => name === winner);
  const judged = candidates.filter(({ name }) => pairs.some(({ a, b }) => a === name || b === name));
  const tieBreaks = pairs.filter(({ tieBreak }) => tieBreak);
  const failingBefore = bases.flatMap(({ checks }) => checks).filter(({ state }) => state === "fail");
  return [
    ...(won?.flags ?? []).map((flag) => `The winner ${flag}`),
    ...(won && pairs.length === 0 && checkCount(won.checks) === "-"
      ? ["No check ran on the winner, and no judge saw it."]
      : []),
    ...(crossTests?.length === 0 && candidates.filter(({ status }) => status === "survived").length > 0
      ? ["No survivor added or edited a test file, so there was nothing to cross-test."]
      : []),
    ...judged.flatMap(({ name, truncated }) =>
      truncated ? `The prompt held only the first ${SHOWN_BYTES} bytes of ${name}.` : [],
    ),
    ...tieBreaks.map((pair) => `${pair.a} and ${pair.b} were ${describePair(pair)}.`),
    ...(failingBefore.length > 0
      ? [`Already failing on the base: ${[...new Set(failingBefore.map(({ name }) => name))].join(", ")}`]
      : []),
  ];
}

function candidateRows({ candidates }: JudgeResult): string[][] {
  return [
    ["CANDIDATE", "STATUS", "CHECKS", "WINS", "NOTE"],
    ...candidates.map(({ name, status, checks, wins, why, flags }) => [
      name,
      status,
      checkCount(checks),
      status === "winner" || status === "survived" ? String(wins) : "-",
      why ?? (flags.length > 1 ? `${flags[0]}, and more` : (flags[0] ?? "")),
    ]),
  ];
}

export const OUTCOME_CODES = { winner: EXIT.yes, "no-survivor": EXIT.no, undecided: EXIT.unproved } as const;

export function printCeiling(
  flags: ContestFlags,
  candidates: number,
  presetAttempts: readonly NamedCommand[] = [],
): number {
  const presets = [
    ...presetAttempts.map(({ name, command }) => ({ role: "attempt", name, command })),
    ...flags.judge.flatMap((name) =>
      isPreset(name) ? { role: "judge", name, command: presetJudge(name).command } : [],
    ),
  ];
  if (!flags.json) printLines(presets.map(({ role, name, command }) => `${role} ${name}: ${command}`));
  const { pairs, ...most } = callCeiling(candidates, flags.judge.length);
  const limit = flags["max-calls"] ?? Infinity;
  const [maxCalls, maxCallsWithRetries] = [Math.min(most.calls, limit), Math.min(most.withRetries, limit)];
  if (flags.json)
    printJson({
      candidates,
      judges: flags.judge.length,
      pairs,
      maxCalls,
      maxCallsWithRetries,
      ...(presets.length > 0 && { presets }),
    });
  else {
    const basis = `${plural(candidates, "candidate")}, up to ${plural(pairs, "pair")}, ${plural(flags.judge.length, "judge")}`;
    print(`at most ${plural(maxCalls, "call")} (${basis}, both orders); ${maxCallsWithRetries} if each is retried`);
  }
  return EXIT.yes;
}

export function describeChecks(subject: string, checks: readonly CheckResult[]): string {
  return `checks of ${subject}: ${describeNotPassed(checks) || "passed"}`;
}

export function printContest(
  flags: ContestFlags,
  result: JudgeResult,
  page: string,
  closing: readonly string[] = [],
): void {
  const pairs = result.pairs.map((pair) => `${pair.a} against ${pair.b}: ${describePair(pair)}`);
  const crossed = (result.crossTests ?? []).map((test) => `The tests of ${test.tests}: ${describeCrossTest(test)}`);
  const words = [...crossed, ...pairs, ...caveats(result), headline(result)].map(plain);
  if (flags.json) printJson(result);
  else printLines([...table(candidateRows(result)), "", ...words, ...closing]);
  const unpriced = result.judges.filter(({ calls, usage }) => calls > 0 && usage.costUsd === null);
  if (flags["max-cost"] !== undefined && result.usage.calls > 0 && unpriced.length > 0) {
    say(
      `--max-cost does not hold ${unpriced.map(({ name }) => name).join(", ")}, which reported no cost; use --max-calls`,
    );
  }
  if (result.pairs.length > 0) say(`judges: ${describeUsage(result.usage)}`);
  say(`report: ${page}`);
}
