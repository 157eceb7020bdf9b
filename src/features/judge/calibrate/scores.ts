import type { Reading } from "../panel/reply.ts";
import { type Order, type Rule, replayRule } from "../rules.ts";

/** One case with every judge's two readings, in terms of the case's sides. */
export interface AnsweredCase {
  better: "a" | "b";
  readings: readonly Record<Order, Reading>[];
}

export interface JudgeScore {
  /** Calls that picked the better side, of two for each case. */
  rightCalls: number;
  /** Cases with the same reading in both orders. */
  steadyCases: number;
  unreadable: number;
  errors: number;
}

export interface RuleScore {
  right: number;
  wrong: number;
  undecided: number;
  calls: number;
}

export interface Lineup extends RuleScore {
  rule: Rule;
  /** Places in the panel, in the order in which to ask them. */
  judges: number[];
}

export function scoreJudge(cases: readonly AnsweredCase[], judge: number): JudgeScore {
  const score = { rightCalls: 0, steadyCases: 0, unreadable: 0, errors: 0 };
  for (const { better, readings } of cases) {
    const { ab, ba } = readings[judge] as Record<Order, Reading>;
    if (ab === ba && ab !== "error") score.steadyCases++;
    for (const reading of [ab, ba]) {
      if (reading === better) score.rightCalls++;
      if (reading === "unreadable") score.unreadable++;
      if (reading === "error") score.errors++;
    }
  }
  return score;
}

export function scoreRule(cases: readonly AnsweredCase[], rule: Rule, judges: readonly number[]): RuleScore {
  const score = { right: 0, wrong: 0, undecided: 0, calls: 0 };
  for (const { better, readings } of cases) {
    const { result, calls } = replayRule(
      rule,
      judges.length,
      ({ judge, order }) => readings[judges[judge] as number]?.[order] as Reading,
    );
    score[result === better ? "right" : result === "a" || result === "b" ? "wrong" : "undecided"]++;
    score.calls += calls;
  }
  return score;
}

/**
 * The lineup with the most right less wrong, then the fewest calls. Only the best one, two, three… judges by accuracy
 * are tried: a search of every order would mostly fit the noise of these cases.
 */
export function recommend(cases: readonly AnsweredCase[], panelSize: number): Lineup | undefined {
  const ranked = Array.from({ length: panelSize }, (_, judge) => ({ judge, ...scoreJudge(cases, judge) }))
    .sort((one, other) => other.rightCalls - one.rightCalls || other.steadyCases - one.steadyCases)
    .map(({ judge }) => judge);
  const lineups = ranked.flatMap((_, last) =>
    (["cascade", "pool"] as const).map((rule) => {
      const judges = ranked.slice(0, last + 1);
      return { rule, judges, ...scoreRule(cases, rule, judges) };
    }),
  );
  const merit = ({ right, wrong }: RuleScore): number => right - wrong;
  const [best] = lineups.sort((one, other) => merit(other) - merit(one) || one.calls - other.calls);
  return best && merit(best) > 0 ? best : undefined;
}
