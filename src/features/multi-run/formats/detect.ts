import { UnreadableReport } from "../record.ts";
import { isEnvelope } from "./envelope.ts";
import { parseJson } from "./report.ts";
import { isSarif } from "./sarif.ts";

export const FORMATS = ["auto", "envelope", "junit", "tap", "sarif", "exit"] as const;

export type Format = (typeof FORMATS)[number];

/** A report, cut out of whatever surrounded it. */
export type Found =
  | { format: "junit"; bytes: Buffer }
  | { format: "tap"; text: string }
  | { format: "envelope" | "sarif"; text: string; document: unknown };

const HEAD_BYTES = 4096;
const JUNIT_ROOT = /<testsuites?(\s|\/?>|$)/;
const XML_START = /^[ \t]*<(\?xml\s|testsuites?(\s|\/?>|$))/m;
/** An XML declaration with no whole tag after it. */
const CUT_PROLOGUE = /^<\?xml[^>]*(>[^>]*)?$/;
/** Stricter than TAP itself, so that `echo ok` and `go test` are not taken for it. */
const TAP_LINE = /^(\p{Cc}\[[\d;]*m)*(TAP version \d+\s*$|1\.\.\d+\s*(#|$)|(not )?ok (\d+(\s|$)|- )|Bail out!)/mu;
const OPENINGS = ["<?xml", "<testsuites", "TAP version"];
const JSON_HEADS = {
  envelope:
    /^\{\s*("v"\s*:\s*\d+\s*,\s*("ok"|[^:]*$)|"ok"\s*:\s*(true|false)\s*,\s*"(data|error|v)"|"(data|error)"\s*:\s*\{)/,
  sarif: /"\$schema"\s*:\s*"[^"]*sarif|^\{\s*("version"\s*:\s*"2\.1\.0"|"runs"\s*:\s*\[)/i,
};

function decode(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes);
}

/** XML between other lines, such as a package manager's banner. What may be more of a report is never cut off. */
function xmlAmidNoise(text: string): Found | undefined {
  const start = text.search(XML_START);
  const rest = text.slice(start).trim();
  if (start < 0 || !(JUNIT_ROOT.test(rest.slice(0, HEAD_BYTES)) || CUT_PROLOGUE.test(rest))) return undefined;
  const closing = rest.lastIndexOf("</testsuite");
  const end = closing < 0 ? 0 : rest.indexOf(">", closing) + 1;
  const isNoise = end > 0 && !/<(test|\?xml)/.test(rest.slice(end));
  return { format: "junit", bytes: Buffer.from(isNoise ? rest.slice(0, end) : rest) };
}

function jsonFormat(document: unknown): "envelope" | "sarif" | undefined {
  return isEnvelope(document) ? "envelope" : isSarif(document) ? "sarif" : undefined;
}

/** The last report that starts a line. One that starts like a report and does not parse is an error, not noise. */
function jsonAmidNoise(text: string): Found | undefined {
  for (const piece of text.split(/^(?=\{)/m).reverse()) {
    if (!piece.startsWith("{")) continue;
    const head = piece.slice(0, HEAD_BYTES);
    if (!JSON_HEADS.envelope.test(head) && !JSON_HEADS.sarif.test(head)) continue;
    const end = /^\{.*\}(?=\s*$)|^\}/m.exec(piece);
    const source = end ? piece.slice(0, end.index + end[0].length) : piece;
    const document = parseJson(source);
    const format = jsonFormat(document);
    if (format) return { format, text: source, document };
  }
  return undefined;
}

function wholeJson(text: string): { document: unknown } | undefined {
  try {
    return /^\s*\{/.test(text) ? { document: JSON.parse(text) } : undefined;
  } catch {
    return undefined;
  }
}

/** Output that ends before it shows its format must not pass for output with no report. */
function refuseCutOpening(text: string): void {
  const start = text.trim();
  if (start !== "" && OPENINGS.some((opening) => opening.startsWith(start))) throw new UnreadableReport("is cut short");
  if (!/^\{\s*("|$)/.test(start)) return;
  // A stream of whole JSON values, such as a log, is ordinary output.
  const [first = ""] = start.split("\n{", 1);
  if (Bun.JSONL.parseChunk(first).values.length === 0) parseJson(start);
}

/** Finds the report in a file or in a command's stdout. Only under `auto` can there be none. */
export function findReport(bytes: Buffer, wanted: Exclude<Format, "exit">, isStdout: boolean): Found | undefined {
  const head = decode(bytes.subarray(0, HEAD_BYTES)).trimStart();
  const startsAsXml = head.startsWith("<");
  if (!isStdout && (wanted === "junit" || (wanted === "auto" && startsAsXml))) return { format: "junit", bytes };
  const text = decode(bytes);
  if (wanted === "tap") return { format: "tap", text };
  if (wanted === "junit") return xmlAmidNoise(text) ?? { format: "junit", bytes };
  const whole = wholeJson(text);
  if (wanted !== "auto") {
    const found = whole ? undefined : jsonAmidNoise(text);
    return found?.format === wanted ? found : { format: wanted, text, document: whole?.document ?? parseJson(text) };
  }
  if (whole) {
    const format = jsonFormat(whole.document);
    return format && { format, text, document: whole.document };
  }
  // JUnit may quote a test's TAP, and TAP a test's XML or JSON, so the one that starts first is the report.
  const tapStart = text.search(TAP_LINE);
  const xml = tapStart < 0 || text.search(XML_START) < tapStart ? xmlAmidNoise(text) : undefined;
  const found = xml ?? (tapStart < 0 ? jsonAmidNoise(text) : { format: "tap", text });
  if (!found) refuseCutOpening(text);
  // Nothing but a report belongs in a report's file, so the parser's complaint is the cause.
  if (!found && !isStdout && (head === "" || head.startsWith("{"))) parseJson(text);
  return found;
}
