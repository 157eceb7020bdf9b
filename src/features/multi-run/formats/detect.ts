import { type Fields, fields, isFields, objects } from "../../../os/json.ts";
import { clip } from "../limits.ts";
import { UnreadableReport } from "../record.ts";
import { isEnvelope } from "./envelope.ts";
import { GO_EVENT } from "./go.ts";
import { parseJson } from "./report.ts";
import { isSarif } from "./sarif.ts";
import { parseXml, tagsIn } from "./xml.ts";

const FORMAT_NAMES = {
  envelope: "an envelope",
  junit: "JUnit XML",
  tap: "TAP",
  sarif: "SARIF",
  trx: "TRX",
  nunit: "NUnit XML",
  xunit: "xUnit.net XML",
  go: "the output of go test -json",
  jest: "Jest's JSON",
  mocha: "Mocha's JSON",
  ctrf: "CTRF",
} as const;

export type ReportFormat = keyof typeof FORMAT_NAMES;

export const FORMATS = ["auto", ...(Object.keys(FORMAT_NAMES) as ReportFormat[]), "exit"] as const;

export type Format = (typeof FORMATS)[number];

/** A report, cut out of whatever surrounded it. XML has no `text`, and TAP and Go's events no `document`. */
export interface Found {
  format: ReportFormat;
  text: string;
  document: Fields;
}

const HEAD_BYTES = 4096;
const XML_ROOTS = new Map<unknown, ReportFormat>([
  ["testsuites", "junit"],
  ["testsuite", "junit"],
  ["TestRun", "trx"],
  ["test-run", "nunit"],
  ["test-results", "nunit"],
  ["test-suite", "nunit"],
  ["assemblies", "xunit"],
  ["assembly", "xunit"],
]);
const ROOT = new RegExp(`<(${[...XML_ROOTS.keys()].join("|")})(\\s|/?>|$)`);
const XML_START = new RegExp(`^[ \\t]*(<\\?xml\\s|${ROOT.source})`, "m");
/** An XML declaration with no whole tag after it. */
const CUT_PROLOGUE = /^<\?xml[^>]*(>[^>]*)?$/;
/** Stricter than TAP itself, so that `echo ok` and `go test` are not taken for it. */
const TAP_LINE = /^(\p{Cc}\[[\d;]*m)*(TAP version \d+\s*$|1\.\.\d+\s*(#|$)|(not )?ok (\d+(\s|$)|- )|Bail out!)/mu;
const OPENINGS = ["<?xml", "TAP version", ...[...XML_ROOTS.keys()].map((root) => `<${root}`)];

/** For each format in JSON: how a document is recognised, and how one starts. */
const JSON_FORMATS: readonly [ReportFormat, (document: Fields) => boolean, RegExp][] = [
  [
    "envelope",
    isEnvelope,
    /^\{\s*("v"\s*:\s*\d+\s*,\s*("ok"|[^:]*$)|"ok"\s*:\s*(true|false)\s*,\s*"(data|error|v)"|"(data|error)"\s*:\s*\{)/,
  ],
  ["sarif", isSarif, /"\$schema"\s*:\s*"[^"]*sarif|^\{\s*("version"\s*:\s*"2\.1\.0"|"runs"\s*:\s*\[)/i],
  [
    "jest",
    ({ testResults, numTotalTests }) =>
      Array.isArray(testResults) &&
      (numTotalTests !== undefined || objects(testResults).some((suite) => "assertionResults" in suite)),
    /^\{\s*"(num[A-Z]\w*Test|testResults")/,
  ],
  [
    "mocha",
    ({ stats, tests, failures }) => isFields(stats) && Array.isArray(tests) && Array.isArray(failures),
    /^\{\s*"stats"\s*:\s*\{\s*"(suites|tests)"/,
  ],
  [
    "ctrf",
    ({ reportFormat, results }) => reportFormat === "CTRF" || ["tool", "tests"].every((key) => key in fields(results)),
    /^\{\s*("reportFormat"|"results"\s*:\s*\{\s*"(tool|summary|tests)")/,
  ],
];

/** Reports that drover does not read, by how they start, so that a message can name them. */
const OTHER_FORMATS: readonly [string, RegExp][] = [
  ["TestNG's XML", /<testng-results\b/],
  ["Checkstyle's XML", /<checkstyle\b/],
  ["a coverage report", /<coverage\b|JACOCO/],
  ["an HTML page", /^<(!doctype html|html)\b/i],
  ["Dart's JSON", /"protocolVersion".*"runnerVersion"/],
  ["RSpec's JSON", /"examples"\s*:\s*\[/],
  ["Playwright's JSON", /^\{\s*"config"\s*:/],
  ["ESLint's JSON", /^\[\s*\{\s*"filePath"/],
  ["Cucumber's JSON", /"keyword"\s*:\s*"(Feature|Scenario)/],
  ["a HAR file, for --har", /^\{\s*"log"\s*:\s*\{/],
];

function decode(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes);
}

/** Undefined for XML that holds no tests in any format. JUnit's cases are read under any root, as in Jenkins. */
function xmlReport(bytes: Buffer): Found | undefined {
  const document = parseXml(bytes);
  const format = XML_ROOTS.get(tagsIn(document)[0]) ?? (bytes.includes("<testcase") ? "junit" : undefined);
  return format && { format, text: "", document };
}

/** XML between other lines, such as a package manager's banner. What may be more of a report is never cut off. */
function xmlAmidNoise(text: string): Found | undefined {
  const start = text.search(XML_START);
  const rest = text.slice(start).trim();
  const root = ROOT.exec(rest.slice(0, HEAD_BYTES))?.[1];
  if (start < 0 || !(root || CUT_PROLOGUE.test(rest))) return undefined;
  const closing = rest.lastIndexOf(`</${root}`);
  const end = closing < 0 ? 0 : rest.indexOf(">", closing) + 1;
  const isNoise = end > 0 && !/<(test|assembl|\?xml)/i.test(rest.slice(end));
  return xmlReport(Buffer.from(isNoise ? rest.slice(0, end) : rest));
}

function jsonReport(text: string, value: unknown): Found[] {
  const document = fields(value);
  const format = JSON_FORMATS.find(([, matches]) => matches(document))?.[0];
  return format ? [{ format, text, document }] : [];
}

/**
 * Every report that starts a line, as when each package of a workspace prints its own; of envelopes, only the last.
 * What starts like a report and does not parse is an error, not noise.
 */
function jsonAmidNoise(text: string): Found[] {
  const found: Found[] = [];
  for (const piece of text.split(/^(?=\{)/m).reverse()) {
    const head = piece.slice(0, HEAD_BYTES);
    if (!piece.startsWith("{") || !JSON_FORMATS.some(([, , start]) => start.test(head))) continue;
    const end = /^\{.*\}(?=\s*$)|^\}/m.exec(piece);
    const source = end ? piece.slice(0, end.index + end[0].length) : piece;
    const [report] = jsonReport(source, parseJson(source));
    if (report?.format === "envelope" && found.length === 0) return [report];
    if (report && report.format !== "envelope") found.push(report);
  }
  return found.reverse();
}

function wholeJson(text: string): unknown {
  try {
    return /^\s*\{/.test(text) ? JSON.parse(text) : undefined;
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

const XML_FORMATS = new Set<Format>(XML_ROOTS.values());

function byContent(bytes: Buffer, wanted: Format, isStdout: boolean): Found[] {
  const startsAsXml = /^(\s*<|\ufffd{2}\0?<)/.test(decode(bytes.subarray(0, HEAD_BYTES)));
  if (!isStdout && startsAsXml && wanted !== "tap") return [xmlReport(bytes) ?? []].flat();
  const text = decode(bytes);
  const whole = wholeJson(text);
  if (whole !== undefined && !GO_EVENT.test(text.slice(0, HEAD_BYTES))) return jsonReport(text, whole);
  const lines = (format: "tap" | "go"): Found[] => [{ format, text, document: {} }];
  const finders = [
    { isWanted: XML_FORMATS.has(wanted), at: text.search(XML_START), find: () => [xmlAmidNoise(text) ?? []].flat() },
    { isWanted: wanted === "go", at: text.search(GO_EVENT), find: () => lines("go") },
    { isWanted: wanted === "tap", at: text.search(TAP_LINE), find: () => lines("tap") },
    { isWanted: JSON_FORMATS.some(([format]) => format === wanted), at: text.length, find: () => jsonAmidNoise(text) },
  ];
  // JUnit may quote a test's TAP, and TAP a test's XML or JSON, so the one that starts first is the report.
  finders.sort((one, other) => Number(other.isWanted) - Number(one.isWanted) || one.at - other.at);
  for (const { at, find } of finders) {
    const found = at < 0 ? [] : find();
    if (found.length > 0) return found;
  }
  if (wanted === "auto") refuseCutOpening(text);
  return [];
}

/** The name of a format that drover recognises and does not read. */
function otherFormat(bytes: Buffer): string | undefined {
  const head = decode(bytes.subarray(0, HEAD_BYTES)).trimStart();
  return /^[<{[]/.test(head) ? OTHER_FORMATS.find(([, start]) => start.test(head))?.[0] : undefined;
}

/** Finds the reports in a file or in a command's stdout. Only stdout, and only under `auto`, may hold none. */
export function findReports(bytes: Buffer, wanted: Exclude<Format, "exit">, isStdout: boolean): Found[] {
  const found = byContent(bytes, wanted, isStdout);
  const matching = found.filter(({ format }) => wanted === "auto" || format === wanted);
  if (matching.length > 0 || (wanted === "auto" && isStdout)) return matching;
  const expected = wanted === "auto" ? "a format that drover reads" : FORMAT_NAMES[wanted];
  const [first] = found;
  if (first)
    throw new UnreadableReport(`is ${FORMAT_NAMES[first.format]}, not ${expected} (use --format ${first.format})`);
  const other = otherFormat(bytes);
  if (other) throw new UnreadableReport(`is ${other}, not ${expected}`);
  // From here on, the complaint of the format's own parser or reader is the best account.
  const text = decode(bytes);
  if (wanted === "tap" || wanted === "go") return [{ format: wanted, text, document: {} }];
  if (XML_FORMATS.has(wanted) || (wanted === "auto" && /^\s*</.test(text))) {
    const root = clip(tagsIn(parseXml(bytes))[0] ?? "", 60);
    throw new UnreadableReport(`is XML with the root <${root}> and no tests, not ${expected}`);
  }
  if (wanted !== "auto") return [{ format: wanted, text, document: fields(parseJson(text)) }];
  if (/^\s*(\{|$)/.test(text)) parseJson(text);
  throw new UnreadableReport(`is in none of the formats ${Object.keys(FORMAT_NAMES).join(", ")}`);
}
