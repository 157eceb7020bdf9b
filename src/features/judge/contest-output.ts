import type { CheckResult } from "../../checks/result.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { plain, print, printJson, printLines, say, table } from "../../cli/output.ts";
import { plural } from "../../os/units.ts";
import { interruptOf } from "../../process/interrupt.ts";
import type { ContestFlags } from "./contest-flags.ts";
import { callCeiling, describeNotPassed } from "./judge.ts";
import { candidateRows, caveats, describePair, headline } from "./report/text.ts";
import type { JudgeResult } from "./result.ts";
import { describeUsage } from "./usage.ts";

export const OUTCOME_CODES = { winner: EXIT.yes, "no-survivor": EXIT.no, undecided: EXIT.unproved } as const;

/** Ctrl-C also ends git, whose death drover may see before its own signal. */
const SIGNAL_DELAY_MS = 25;

export function printCeiling(flags: ContestFlags, candidates: number): number {
  const { pairs, ...most } = callCeiling(candidates, flags.judge.length);
  const limit = flags["max-calls"] ?? Infinity;
  const [maxCalls, maxCallsWithRetries] = [Math.min(most.calls, limit), Math.min(most.withRetries, limit)];
  if (flags.json) printJson({ candidates, judges: flags.judge.length, pairs, maxCalls, maxCallsWithRetries });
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
  const words = [...pairs, ...caveats(result), headline(result)].map(plain);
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

/** Turns whatever an interrupt made fail into the signal's exit code. */
export async function unlessInterrupted(
  signal: AbortSignal,
  hint: string,
  body: () => Promise<number>,
): Promise<number> {
  try {
    return await body();
  } catch (error) {
    if (!signal.aborted) await Bun.sleep(SIGNAL_DELAY_MS);
    const interrupt = interruptOf(signal);
    if (!interrupt) throw error;
    say(`interrupted; to go on, ${hint}`);
    return interrupt.exitCode;
  }
}
