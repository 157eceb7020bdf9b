import { errorMessage } from "../../../os/errors.ts";
import { clip, LIMITS } from "../limits.ts";
import { type Finding, UnreadableReport } from "../record.ts";

/** `retried`: it failed, and then passed within the same run. `skipped`: it did not run, or was expected to fail. */
export type CaseState = "passed" | "failed" | "skipped" | "retried";

/** One entry of a test report, in any format. */
export interface TestCase {
  /** What identifies it, from the outermost group to the test. */
  names: readonly string[];
  state: CaseState;
  /** What tells it from another test with the same names, such as its suite. */
  place?: string;
  message?: string;
  file?: string;
  /** Not a test but what holds tests, such as a file that failed to load. It is left out of the counts. */
  isSuite?: boolean;
  /** Its runner gives no two tests one name, so another case with these names is the same test. */
  isUniquelyNamed?: boolean;
}

/** What one report holds: tests, or an analyser's results. */
export type Report = { cases: TestCase[]; isReplayed?: boolean } | { results: AnalyserResult[] };

export interface AnalyserResult {
  finding: Finding;
  /** All that the report says of it, to tell a repeat from another result with the same identity. */
  source: unknown;
}

/** What a reader knows of the run, beyond its report. */
export interface ReportContext {
  exitCode: number;
  /** Makes a path count from the folder of the run, if it lies inside. */
  shorten(path: string): string;
}

/** Refuses early, before the findings fill the memory. */
export function requireFew(findings: number): void {
  if (findings > LIMITS.itemsInRun)
    throw new UnreadableReport(`has more than the limit of ${LIMITS.itemsInRun} findings`);
}

export function requireShallow(depth: number): void {
  if (depth > LIMITS.nesting) throw new UnreadableReport(`is nested more than ${LIMITS.nesting} deep`);
}

/** Joins the parts of an identity so that no two lists give the same text. */
export function identity(kind: string, parts: readonly string[]): string {
  return `${kind}:${parts.map((part) => part.replace(/[\\>]/g, "\\$&")).join(" > ")}`;
}

export function excerpt(message: string | undefined): string | undefined {
  const start = message?.trimStart().slice(0, 4 * LIMITS.messageLength) ?? "";
  return clip(Bun.stripANSI(start).replace(/\s*\n/g, "\n").trim(), LIMITS.messageLength) || undefined;
}

export function present(names: readonly (string | undefined)[]): string[] {
  return names.filter((name): name is string => Boolean(name));
}

/** Gives a function from a format's words to states. A word that it does not know is an error, never a pass. */
export function statesFrom(words: Partial<Record<CaseState, string>>): (word: string | undefined) => CaseState {
  const known = new Map(Object.entries(words).flatMap(([state, all]) => all.split(" ").map((word) => [word, state])));
  return (word) => {
    const state = known.get(word?.trim().toLowerCase() ?? "") as CaseState | undefined;
    if (state) return state;
    throw new UnreadableReport(`has a test with ${word ? `the unknown result "${clip(word, 40)}"` : "no result"}`);
  };
}

/** The parser's complaint without the piece of the file that it quotes, which may be a secret. */
export function jsonFault(error: unknown): string {
  return errorMessage(error)
    .replace(/^JSON Parse error: /, "")
    .replace(/^(Unexpected|Unrecognized|Invalid) (identifier|token|escape character|number|unicode).*/s, "$1 $2")
    .replace(/\s*".*/s, "");
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new UnreadableReport(
      text.trim() === "" ? "is empty" : `is cut short or not valid JSON (${jsonFault(error)})`,
    );
  }
}
