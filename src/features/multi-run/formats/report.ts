import { errorMessage } from "../../../os/errors.ts";
import { clip, LIMITS } from "../limits.ts";
import { type Finding, type TestCounts, UnreadableReport } from "../record.ts";

/** What one JUnit, TAP or SARIF file holds. */
export interface Report {
  findings: Finding[];
  tests?: TestCounts;
}

/** Refuses early, before the findings fill the memory. */
export function requireFew(findings: number): void {
  if (findings > LIMITS.itemsInRun)
    throw new UnreadableReport(`has more than the limit of ${LIMITS.itemsInRun} findings`);
}

/** Joins the parts of an identity so that no two lists give the same text. */
export function identity(kind: string, parts: readonly string[]): string {
  return `${kind}:${parts.map((part) => part.replace(/[\\>]/g, "\\$&")).join(" > ")}`;
}

export function excerpt(message: string | undefined): string | undefined {
  const start = message?.trimStart().slice(0, 4 * LIMITS.messageLength) ?? "";
  return clip(Bun.stripANSI(start).replace(/\s*\n/g, "\n").trim(), LIMITS.messageLength) || undefined;
}

/** `names` go from the outermost group to the test. */
export function failedTest(names: readonly string[], message: string | undefined): Finding {
  // Some runners give a test's whole name as its class name too.
  const title = names.filter((name, index) => name !== names[index - 1]).join(" > ");
  return { id: identity("test", names), kind: "test", title, message: excerpt(message) };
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
