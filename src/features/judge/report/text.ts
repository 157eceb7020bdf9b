import type { CheckResult } from "../../../checks/result.ts";
import { notPassed } from "../judge.ts";
import { SHOWN_BYTES } from "../panel/prompt.ts";
import type { JudgeResult, PairRecord } from "../result.ts";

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

/** What a reader should know before trusting the outcome. */
export function caveats({ candidates, bases, pairs, winner }: JudgeResult): string[] {
  const won = candidates.find(({ name }) => name === winner);
  const judged = candidates.filter(({ name }) => pairs.some(({ a, b }) => a === name || b === name));
  const tieBreaks = pairs.filter(({ tieBreak }) => tieBreak);
  const failingBefore = bases.flatMap(({ checks }) => checks).filter(({ state }) => state === "fail");
  return [
    ...(won?.flags ?? []).map((flag) => `The winner ${flag}`),
    ...(won && pairs.length === 0 && checkCount(won.checks) === "-"
      ? ["No check ran on the winner, and no judge saw it."]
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

export function candidateRows({ candidates }: JudgeResult): string[][] {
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
