import { startProgress } from "../../../cli/board.ts";
import { defineCommand, JSON_FLAG } from "../../../cli/command.ts";
import { EXIT } from "../../../cli/exit-codes.ts";
import { printJson, printLines, say, table } from "../../../cli/output.ts";
import { openResultFolder } from "../../../cli/result-folder.ts";
import { resultsFolder } from "../../../config/variables.ts";
import { writeAtomic } from "../../../os/files.ts";
import { shellQuote } from "../../../os/shell/quote.ts";
import { interruptOf, watchInterrupts } from "../../../process/interrupt.ts";
import { Panel } from "../panel/panel.ts";
import type { Reply } from "../panel/reply.ts";
import { PANEL_FLAGS, panelSettings, troubleTeller } from "../panel-flags.ts";
import { describeUsage } from "../usage.ts";
import { calibrate } from "./calibrate.ts";
import { readCases } from "./cases.ts";
import { advice, judgeRows, ruleRows } from "./text.ts";

const REPLIES_PER_LINE = 100;

export default defineCommand({
  summary: "Measure judges on pairs whose better side is known, and recommend a rule",
  example: "drover calibrate cases.jsonl --judge 'claude=claude -p --output-format json' --judge mine=./judge.sh",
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
    const progress = startProgress();
    const tellTrouble = troubleTeller(progress);
    let replies = 0;
    const onReply = (judge: string, reply: Reply): void => {
      tellTrouble(judge, reply);
      if (reply.reading === "error") return;
      const line = `${++replies} of ${2 * cases.length * settings.judges.length} replies`;
      progress.draw([line]);
      if (replies % REPLIES_PER_LINE === 0) progress.step(line);
    };
    const result = await calibrate(new Panel({ ...settings, onReply }, out.path), cases).finally(progress.finish);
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
