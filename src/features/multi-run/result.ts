import { LIMITS } from "./limits.ts";
import { type GoalEnding, mostSevere, OUTCOME_EXIT_CODES, type RunOutcome } from "./outcome.ts";
import { diffPersonas, type PersonaDiff } from "./persona-diff.ts";
import type { Plan } from "./plan.ts";
import { type EnvelopeUsage, type Finding, itemCount, type RunRecord } from "./record.ts";
import { type Cell, type VotedFinding, vote } from "./vote.ts";

export interface UsageSum extends EnvelopeUsage {
  runs: number;
  tokens: number;
  unreportedRuns?: number;
}

/** One entry for each run; undefined where it reported nothing. A cost that no run knew stays unknown. */
export function sumUsage(runs: readonly (EnvelopeUsage | undefined)[]): UsageSum {
  const reported = runs.filter((usage) => usage !== undefined);
  const sum = (field: Exclude<keyof EnvelopeUsage, "priced">): number =>
    reported.reduce((total, usage) => total + (usage[field] ?? 0), 0);
  const cost = (field: "jevUsd" | "generationUsd" | "totalUsd"): number | undefined =>
    reported.some((usage) => usage[field] !== undefined) ? Number(sum(field).toPrecision(12)) : undefined;
  const totalUsd = cost("totalUsd");
  return {
    runs: runs.length,
    judgments: sum("judgments"),
    generations: sum("generations"),
    inputTokens: sum("inputTokens"),
    outputTokens: sum("outputTokens"),
    tokens: sum("inputTokens") + sum("outputTokens"),
    jevUsd: cost("jevUsd"),
    generationUsd: cost("generationUsd"),
    totalUsd,
    priced: totalUsd === undefined ? "none" : runs.every((usage) => usage?.priced === "full") ? "full" : "partial",
    unreportedRuns: runs.length - reported.length || undefined,
  };
}

/** One persona's runs so far. */
export interface PersonaRuns {
  /** Without their findings' messages, which would be most of the memory and of the result. */
  runs: RunRecord[];
  /** The first message of each finding, by its identity. */
  messages: Map<string, string>;
}

/** Collects the records that the result is made from. */
export class Ledger {
  /** `undefined` is the key where the plan has no personas. */
  readonly personas = new Map<string | undefined, PersonaRuns>();
  private items = 0;
  private messages = 0;

  get isFull(): boolean {
    return this.items > LIMITS.itemsInResult;
  }

  add(persona: string | undefined, record: RunRecord): void {
    const entries: PersonaRuns = this.personas.get(persona) ?? { runs: [], messages: new Map() };
    this.personas.set(persona, entries);
    const lighten = ({ message, ...finding }: Finding): Finding => {
      if (message && !entries.messages.has(finding.id) && this.messages++ < LIMITS.messagesInResult) {
        entries.messages.set(finding.id, message);
      }
      return finding;
    };
    entries.runs.push({ ...record, findings: record.findings.map(lighten) });
    this.items += itemCount(record);
  }
}

export const SCHEMA_VERSION = 1;

export type PersonaFinding = VotedFinding & { persona?: string };

export interface MultiRunResult {
  schemaVersion: number;
  kind: "multi-run";
  /** The command's first words. The rest may hold secrets, and is not stored. */
  label: string;
  strategy: string | null;
  repeat: number;
  minAgreement: number;
  complete: boolean;
  interrupted?: { signal: string };
  outcome: GoalEnding | "mixed";
  missionOutcome: RunOutcome;
  goalOutcome?: GoalEnding;
  reason?: string;
  exitCode: number;
  findings: PersonaFinding[];
  flaky: PersonaFinding[];
  diff?: PersonaDiff;
  usage: UsageSum;
  resultPath: string;
  reportPath: string;
  cells: Cell[];
}

/** Why runs are missing for good. */
export interface Stop {
  why: string;
  signal?: string;
  exitCode?: number;
}

export interface Framing extends Pick<MultiRunResult, "label" | "resultPath" | "reportPath"> {
  failOnFlaky: boolean;
  stop?: Stop;
}

function isUnsteady({ flaky, outcomes }: Cell): boolean {
  return flaky.length > 0 || Object.keys(outcomes).length > 1;
}

function only<T>(values: readonly T[]): T | undefined {
  return new Set(values).size === 1 ? values[0] : undefined;
}

function verdictOf(
  cells: readonly Cell[],
  failOnFlaky: boolean,
): Pick<MultiRunResult, "outcome" | "missionOutcome" | "reason" | "exitCode"> {
  const missionOutcome = mostSevere(cells.map((cell) => cell.missionOutcome));
  const outcome = only(cells.map((cell) => cell.outcome)) ?? "mixed";
  if (failOnFlaky && missionOutcome === "clean" && cells.some(isUnsteady)) {
    const reason = "--fail-on-flaky: something was flaky, or the runs disagreed";
    return { outcome, missionOutcome, reason, exitCode: OUTCOME_EXIT_CODES.intermittent };
  }
  const worst = cells.find((cell) => cell.missionOutcome === missionOutcome);
  const reason = worst?.reason && worst.persona ? `${worst.persona}: ${worst.reason}` : worst?.reason;
  return { outcome, missionOutcome, reason, exitCode: OUTCOME_EXIT_CODES[missionOutcome] };
}

/** A pure function of the records. Until every run has finished, it proves nothing. */
export function makeResult(
  plan: Plan,
  records: ReadonlyMap<string | undefined, PersonaRuns>,
  framing: Framing,
): MultiRunResult {
  const { repeat, minAgreement, personas } = plan;
  const groups = personas.length > 0 ? personas : [undefined];
  const cells = groups.flatMap((persona) => {
    const entries = records.get(persona?.name);
    return entries ? vote(entries.runs, plan, persona, entries.messages) : [];
  });
  const runs = cells.flatMap((cell) => cell.runs);
  const finished = runs.filter((run) => !run.interrupted).length;
  const complete = finished === repeat * groups.length;
  const stop = complete ? undefined : framing.stop;
  const verdict: ReturnType<typeof verdictOf> = complete
    ? verdictOf(cells, framing.failOnFlaky)
    : {
        outcome: "inconclusive",
        missionOutcome: "inconclusive",
        reason: `${stop?.why ?? "incomplete"}; ${finished} of ${repeat * groups.length} runs finished`,
        exitCode: stop?.exitCode ?? OUTCOME_EXIT_CODES.inconclusive,
      };
  const sharedGoal = complete ? only(cells.map((cell) => cell.goalOutcome)) : undefined;
  const gather = (list: "findings" | "flaky"): PersonaFinding[] =>
    cells.flatMap(({ persona, [list]: found }) =>
      persona ? found.map((finding) => ({ persona, ...finding })) : found,
    );
  return {
    schemaVersion: SCHEMA_VERSION,
    kind: "multi-run",
    label: framing.label,
    strategy: plan.strategy ?? null,
    repeat,
    minAgreement,
    complete,
    interrupted: stop?.signal ? { signal: stop.signal } : undefined,
    ...verdict,
    goalOutcome: plan.strategy === "goal" ? (sharedGoal ?? verdict.missionOutcome) : undefined,
    findings: gather("findings"),
    flaky: gather("flaky"),
    diff: personas.length > 0 ? diffPersonas(cells) : undefined,
    usage: sumUsage(runs.map((run) => run.usage)),
    resultPath: framing.resultPath,
    reportPath: framing.reportPath,
    cells,
  };
}
