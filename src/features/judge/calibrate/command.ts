import { Board } from "../../../cli/board.ts";
import { defineCommand, JSON_FLAG } from "../../../cli/command.ts";
import { EXIT } from "../../../cli/exit-codes.ts";
import { printJson, printLines, say, table } from "../../../cli/output.ts";
import { openResultFolder } from "../../../cli/result-folder.ts";
import { resultsFolder } from "../../../config/variables.ts";
import { writeAtomic } from "../../../os/files.ts";
import { formatInterval, type Interval, wilsonInterval } from "../../../os/interval.ts";
import { shellQuote } from "../../../os/shell/quote.ts";
import { plural } from "../../../os/units.ts";
import { interruptOf, watchInterrupts } from "../../../process/interrupt.ts";
import { Panel } from "../panel/panel.ts";
import type { Reply } from "../panel/reply.ts";
import { PANEL_FLAGS, panelSettings, troubleTeller } from "../panel-flags.ts";
import { describeUsage, formatCost } from "../usage.ts";
import { type Calibration, calibrate } from "./calibrate.ts";
import { readCases } from "./cases.ts";
import type { CaseCounts, RuleScore } from "./scores.ts";

function withInterval(percent: number, { low, high }: Interval): string {
  return `${percent.toFixed(1)}% (${formatInterval({ low: low / 100, high: high / 100 })})`;
}

function judgeRows({ judges }: Calibration): string[][] {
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

function ruleRows({ rules, cases }: Calibration): string[][] {
  const row = ([rule, { right, wrong, undecided, calls }]: [string, RuleScore]): string[] => [
    rule,
    `${right} (${formatInterval(wilsonInterval(right, cases))})`,
    ...[wrong, undecided, calls].map(String),
  ];
  return [["RULE", "RIGHT", "WRONG", "UNDECIDED", "CALLS"], ...Object.entries(rules).map(row)];
}

function advice({ recommendation, cases, truncatedCases }: Calibration): string[] {
  const caveats = [
    `Intervals are 95%, over ${plural(cases, "case")}. Where they overlap, other cases may give another order.`,
    ...(truncatedCases > 0 ? [`The prompt shows only a part of ${plural(truncatedCases, "case")}.`] : []),
  ];
  if (!recommendation)
    return ["Recommended: none of these judges; no lineup is right more often than wrong.", ...caveats];
  const { rule, judges, calls, heldOut, bestJudgeOnce, beatsBestJudge } = recommendation;
  const lineup = judges.length === 1 ? `${judges[0]} alone` : judges.join(", then ");
  const record = ({ right, wrong, undecided }: CaseCounts): string =>
    `${right} right, ${wrong} wrong, ${undecided} undecided`;
  const consolation =
    heldOut.wrong < bestJudgeOnce.wrong ? " It is wrong less often only by deciding fewer cases." : "";
  return [
    `Recommended: --rule ${rule} with ${lineup} (${record(recommendation)}, in ${plural(calls, "call")}).`,
    `On cases held out from that choice: ${record(heldOut)}.`,
    `The best judge, ${bestJudgeOnce.judge}, asked once: ${record(bestJudgeOnce)}, in ${plural(cases, "call")}.`,
    ...(beatsBestJudge ? [] : [`The panel does no better than the best judge asked once.${consolation}`]),
    ...caveats,
  ];
}

const REPLIES_PER_LINE = 100;

export default defineCommand({
  summary: "Measure judges on pairs whose better side is known, and recommend a rule",
  example: "drover calibrate cases.jsonl --judge claude --judge mine=./judge.sh",
  positionals: {
    cases: {
      kind: "path",
      hint: "CASES.jsonl",
      required: true,
      description: 'One case a line: {"id", "task", "a", "b", "better": "a" or "b"}',
    },
  },
  flags: { ...PANEL_FLAGS, judge: { ...PANEL_FLAGS.judge, required: true }, json: JSON_FLAG },
  async run({ flags, positionals }) {
    const cases = readCases(positionals.cases);
    const signal = watchInterrupts();
    const settings = panelSettings(flags, signal);
    const out = openResultFolder("calibrate", flags.out, resultsFolder());
    const board = new Board();
    const tellTrouble = troubleTeller(board);
    let replies = 0;
    const onReply = (judge: string, reply: Reply): void => {
      tellTrouble(judge, reply);
      if (reply.reading === "error") return;
      const line = `${++replies} of ${2 * cases.length * settings.judges.length} replies`;
      board.draw([line]);
      if (replies % REPLIES_PER_LINE === 0) board.step(line);
    };
    const result = await calibrate(new Panel({ ...settings, onReply }, out.path), cases).finally(board.close);
    if (!result) {
      say(`interrupted; to go on, run the same command with --out ${shellQuote(out.path)}`);
      return interruptOf(signal)?.exitCode ?? EXIT.unproved;
    }
    writeAtomic(`${out.path}/calibrate.result.json`, `${JSON.stringify(result, null, 2)}\n`);
    if (flags.json) printJson(result);
    else printLines([...table(judgeRows(result)), "", ...table(ruleRows(result)), "", ...advice(result)]);
    say(`${describeUsage(result.usage)}; replies are in ${out.path}`);
    return result.judges.every(({ errors }) => errors === 2 * cases.length) ? EXIT.unproved : EXIT.yes;
  },
});
