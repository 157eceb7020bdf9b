import { formatInterval, type Interval, wilsonInterval } from "../../../os/interval.ts";
import { plural } from "../../../os/units.ts";
import { formatCost } from "../usage.ts";
import type { Calibration } from "./calibrate.ts";
import type { RuleScore } from "./calibration.ts";

function withInterval(percent: number, { low, high }: Interval): string {
  return `${percent.toFixed(1)}% (${formatInterval({ low: low / 100, high: high / 100 })})`;
}

export function judgeRows({ judges }: Calibration): string[][] {
  const priced = judges.some(({ usage }) => usage.costUsd !== null);
  return [
    ["JUDGE", "ACCURACY", "SAME IN BOTH ORDERS", "UNREADABLE", "ERRORS", priced ? "COST" : ""],
    ...judges.map((judge) => [
      judge.name,
      withInterval(judge.accuracy, judge.accuracyInterval),
      withInterval(judge.positionalAgreement, judge.positionalAgreementInterval),
      String(judge.unreadable),
      String(judge.errors),
      formatCost(judge.usage.costUsd),
    ]),
  ];
}

export function ruleRows({ rules, cases }: Calibration): string[][] {
  const row = ([rule, { right, wrong, undecided, calls }]: [string, RuleScore]): string[] => [
    rule,
    `${right} (${formatInterval(wilsonInterval(right, cases))})`,
    ...[wrong, undecided, calls].map(String),
  ];
  return [["RULE", "RIGHT", "WRONG", "UNDECIDED", "CALLS"], ...Object.entries(rules).map(row)];
}

export function advice({ recommendation, cases, truncatedCases }: Calibration): string[] {
  const caveats = [
    `Intervals are 95%, over ${plural(cases, "case")}. Where they overlap, other cases may give another order.`,
    ...(truncatedCases > 0 ? [`The prompt shows only a part of ${plural(truncatedCases, "case")}.`] : []),
  ];
  if (!recommendation)
    return ["Recommended: none of these judges; no lineup is right more often than wrong.", ...caveats];
  const { rule, judges, right, wrong, undecided, calls } = recommendation;
  const lineup = judges.length === 1 ? `${judges[0]} alone` : judges.join(", then ");
  const record = `${right} right, ${wrong} wrong, ${undecided} undecided, in ${plural(calls, "call")}`;
  return [`Recommended: --rule ${rule} with ${lineup} (${record}).`, ...caveats];
}
