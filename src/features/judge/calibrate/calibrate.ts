import { type Interval, wilsonInterval } from "../../../os/interval.ts";
import type { Panel, PanelUsage } from "../panel/panel.ts";
import { isTruncated } from "../panel/prompt.ts";
import { callsOf, type Rule } from "../rules.ts";
import type { Usage } from "../usage.ts";
import type { Case } from "./cases.ts";
import { type AnsweredCase, type RuleScore, recommend, scoreJudge, scoreRule } from "./scores.ts";

export interface CalibratedJudge {
  name: string;
  /** Percentages. */
  accuracy: number;
  accuracyInterval: Interval;
  positionalAgreement: number;
  positionalAgreementInterval: Interval;
  unreadable: number;
  /** Calls that also failed when tried again. */
  errors: number;
  usage: Usage;
}

export interface Calibration {
  schemaVersion: 1;
  cases: number;
  /** Cases of which the prompt shows only a part. */
  truncatedCases: number;
  judges: CalibratedJudge[];
  rules: Record<Rule, RuleScore>;
  /** null when no lineup is right more often than wrong. */
  recommendation: (RuleScore & { rule: Rule; judges: string[] }) | null;
  usage: PanelUsage;
}

const percent = (share: number): number => Number((100 * share).toFixed(2));

function percentInterval(hits: number, trials: number): Interval {
  const { low, high } = wilsonInterval(hits, trials);
  return { low: percent(low), high: percent(high) };
}

async function answer(panel: Panel, { id, task, a, b, better }: Case): Promise<AnsweredCase | undefined> {
  const exhibit = (text: string): { content: Buffer; notes: [] } => ({ content: Buffer.from(text), notes: [] });
  const pairing = { subject: id, isSample: true, task, a: exhibit(a), b: exhibit(b) };
  const readings = await Promise.all(
    panel.settings.judges.map(async (_, judge) => {
      const [ab, ba] = await Promise.all(callsOf(judge).map((call) => panel.ask(call, pairing)));
      return ab && ba && { ab: ab.reading, ba: ba.reading };
    }),
  );
  return readings.every((pair) => pair !== undefined) ? { better, readings } : undefined;
}

/** Shows every case to every judge in both orders. Gives undefined if interrupted. */
export async function calibrate(panel: Panel, cases: readonly Case[]): Promise<Calibration | undefined> {
  const { jobs, signal } = panel.settings;
  const answered: AnsweredCase[] = [];
  // A few cases at a time, so that the prompts of thousands are not all in memory.
  const queue = cases.values();
  const work = async (): Promise<void> => {
    for (const item of queue) {
      const result = await answer(panel, item);
      if (!result || signal.aborted) return;
      answered.push(result);
    }
  };
  await Promise.all(Array.from({ length: jobs }, work));
  if (answered.length < cases.length) return undefined;

  const tallies = panel.tallies();
  const everyone = [...tallies.keys()];
  const best = recommend(answered, tallies.length);
  return {
    schemaVersion: 1,
    cases: cases.length,
    truncatedCases: cases.filter(({ a, b }) => [a, b].some((text) => isTruncated({ content: Buffer.from(text) })))
      .length,
    judges: tallies.map(({ name, usage }, judge) => {
      const { rightCalls, steadyCases, unreadable, errors } = scoreJudge(answered, judge);
      return {
        name,
        accuracy: percent(rightCalls / (2 * cases.length)),
        // The two calls on a case are far from independent, so the interval counts cases.
        accuracyInterval: percentInterval(rightCalls / 2, cases.length),
        positionalAgreement: percent(steadyCases / cases.length),
        positionalAgreementInterval: percentInterval(steadyCases, cases.length),
        unreadable,
        errors,
        usage,
      };
    }),
    rules: { pool: scoreRule(answered, "pool", everyone), cascade: scoreRule(answered, "cascade", everyone) },
    recommendation: best ? { ...best, judges: best.judges.map((judge) => tallies[judge]?.name ?? "") } : null,
    usage: panel.usage(),
  };
}
