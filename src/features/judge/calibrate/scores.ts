import { seededRandom, shuffle } from "../../../os/random.ts";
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

export type CaseCounts = Record<"right" | "wrong" | "undecided", number>;

export interface RuleScore extends CaseCounts {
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

function markOf(choice: string | undefined, better: AnsweredCase["better"]): keyof CaseCounts {
  return choice === better ? "right" : choice === "a" || choice === "b" ? "wrong" : "undecided";
}

export function merit({ right, wrong }: CaseCounts): number {
  return right - wrong;
}

export function scoreRule(cases: readonly AnsweredCase[], rule: Rule, judges: readonly number[]): RuleScore {
  const score = { right: 0, wrong: 0, undecided: 0, calls: 0 };
  for (const { better, readings } of cases) {
    const { result, calls } = replayRule(
      rule,
      judges.length,
      ({ judge, order }) => readings[judges[judge] as number]?.[order] as Reading,
    );
    score[markOf(result, better)]++;
    score.calls += calls;
  }
  return score;
}

/** The judges' places in the panel, the most accurate first. */
export function rankJudges(cases: readonly AnsweredCase[], panelSize: number): number[] {
  return Array.from({ length: panelSize }, (_, judge) => ({ judge, ...scoreJudge(cases, judge) }))
    .sort((one, other) => other.rightCalls - one.rightCalls || other.steadyCases - one.steadyCases)
    .map(({ judge }) => judge);
}

/**
 * The judges and rule that score best (right minus wrong). A tie goes to fewer calls. Only the best one, two, three…
 * judges are tried: a search of every order would mostly fit the noise of these cases.
 */
export function recommend(
  ranked: readonly number[],
  score: (rule: Rule, judges: number[]) => RuleScore,
): Lineup | undefined {
  const lineups = ranked.flatMap((_, last) =>
    (["cascade", "pool"] as const).map((rule) => {
      const judges = ranked.slice(0, last + 1);
      return { rule, judges, ...score(rule, judges) };
    }),
  );
  const [best] = lineups.sort((one, other) => merit(other) - merit(one) || one.calls - other.calls);
  return best && merit(best) > 0 ? best : undefined;
}

const FOLDS = 10;
const MARKS = ["right", "wrong", "undecided"] as const;

/**
 * How the recommendation, and the best judge asked once, do on cases that had no part in choosing them. Each tenth of
 * the cases is decided by what the other nine recommend. Asked once, a judge is scored in both orders, at half each.
 */
export function crossValidate(
  cases: readonly AnsweredCase[],
  panelSize: number,
): Record<"lineup" | "once", CaseCounts> {
  const shuffled = [...cases];
  shuffle(shuffled, seededRandom(1));
  const totals = { lineup: { right: 0, wrong: 0, undecided: 0 }, once: { right: 0, wrong: 0, undecided: 0 } };
  // A lineup's score on nine tenths is its score on all less that on one tenth, which spares most of the replays.
  const onAll = new Map<string, RuleScore>();
  for (let fold = 0; fold < Math.min(FOLDS, cases.length); fold++) {
    const { held = [], rest = [] } = Object.groupBy(shuffled, (_, index) => (index % FOLDS === fold ? "held" : "rest"));
    const ranked = rankJudges(rest, panelSize);
    const lineup = recommend(ranked, (rule, judges) => {
      const all = onAll.get(`${rule} ${judges}`) ?? scoreRule(cases, rule, judges);
      onAll.set(`${rule} ${judges}`, all);
      const score = scoreRule(held, rule, judges);
      for (const field of [...MARKS, "calls"] as const) score[field] = all[field] - score[field];
      return score;
    });
    const score = lineup ? scoreRule(held, lineup.rule, lineup.judges) : { right: 0, wrong: 0, undecided: held.length };
    for (const mark of MARKS) totals.lineup[mark] += score[mark];
    for (const { better, readings } of held)
      for (const reading of Object.values(readings[ranked[0] ?? 0] ?? {})) totals.once[markOf(reading, better)] += 0.5;
  }
  return totals;
}
