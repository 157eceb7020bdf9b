import type { Check } from "../../../config/project.ts";
import { shellQuote } from "../../../os/shell/quote.ts";
import { plural } from "../../../os/units.ts";
import { describeNotPassed } from "../../judge/judge.ts";
import type { BestOfResult } from "../best-of.ts";

/** Joins the winner by hand, with the checks that it passed. */
export function joinCommand(result: BestOfResult, checks: readonly Check[]): string | null {
  const replica = result.attempts.find(({ name }) => name === result.winner)?.replica;
  if (replica === undefined || result.joined) return null;
  const passed = result.candidates
    .find(({ name }) => name === result.winner)
    ?.checks.filter(({ state }) => state === "pass");
  const flags = checks
    .filter(({ name }) => passed?.some((check) => check.name === name))
    .flatMap(({ run }) => ["--check", typeof run === "string" ? run : run.map(shellQuote).join(" ")]);
  return ["drover", "replica", "join", replica, ...flags].map(shellQuote).join(" ");
}

/** What became of the winner, or of the survivors, and what to do next. */
export function aftermath({ join, joined, winner, outcome, attempts }: BestOfResult): string[] {
  const kept = attempts.filter(({ path }) => path !== null);
  if (outcome === "undecided") {
    return [
      `Kept: ${kept.map(({ name, replica }) => `${name} as ${replica}`).join(", ")}.`,
      "Join one with drover replica join NAME, or run again with --resume and another judge.",
    ];
  }
  if (joined)
    return [join ? `Joined ${plural(join.paths.length, "file")} into your work tree.` : "It is already joined."];
  if (!join) return [];
  const replica = attempts.find(({ name }) => name === winner)?.replica;
  const cause = {
    conflict: `it conflicts with your newer work in ${join.conflicts.join(", ")}`,
    "check-failed": `merged with your newer work, ${describeNotPassed(join.checks)}`,
  }[join.status as string];
  return [
    `Not joined: ${cause ?? join.reasons.join("; ")}. Your files are as they were.`,
    `The winner is kept; drover replica sync ${replica} brings your work into it, to be settled there.`,
  ];
}
