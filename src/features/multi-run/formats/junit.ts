import { errorMessage } from "../../../os/errors.ts";
import { type Fields, fields, text } from "../../../os/json.ts";
import { clip, LIMITS } from "../limits.ts";
import { type Finding, type TestCounts, UnreadableReport } from "../record.ts";
import { excerpt, failedTest, type Report, requireFew } from "./report.ts";

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it looks for
const COLOUR_CODE = /(?:\x1b|&#0*27;|&#x0*1b;)\[[\d;]*[a-z]/gi;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it looks for
const CONTROL_CODE = /[\0-\x08\x0b\x0c\x0e-\x1f]|&#(?:x0*1?[\da-f]|0*(?:[12]?\d|3[01]));/gi;

function parseXml(bytes: Buffer): Fields {
  try {
    return Bun.XML.parse(bytes);
  } catch {
    // Test runners copy terminal codes into their reports, and wrappers add blank lines. XML allows neither.
    const tidied = bytes
      .toString("latin1")
      .replace(/^(\xef\xbb\xbf)?\s+/, "")
      .replace(COLOUR_CODE, "")
      .replace(CONTROL_CODE, " ");
    if (tidied === "") throw new UnreadableReport("is empty");
    try {
      return Bun.XML.parse(Buffer.from(tidied, "latin1"));
    } catch (error) {
      const fault = errorMessage(error).replace(/^XML Parse error: /, "");
      throw new UnreadableReport(`is cut short or not valid XML (${clip(fault, 120)})`);
    }
  }
}

function each(children: unknown): unknown[] {
  return Array.isArray(children) ? children : children === undefined ? [] : [children];
}

function messageOf(children: unknown): string | undefined {
  const [first] = each(children);
  const { "@message": message, "#text": body, "@type": type } = fields(first);
  return text(first) ?? (text(message) || text(body) || text(type));
}

function findingOf(element: Fields): Finding | undefined {
  const failure = element.failure ?? element.error;
  const retry = element.flakyFailure ?? element.flakyError;
  if (failure === undefined && retry === undefined) return undefined;
  const names = [text(element["@classname"]), text(element["@name"]) || "(unnamed)"];
  return {
    ...failedTest(
      names.filter((name): name is string => Boolean(name)),
      messageOf(failure ?? retry),
    ),
    file: excerpt(text(element["@file"])),
    retried: failure === undefined || undefined,
  };
}

export function readJunit(bytes: Buffer): Report {
  const findings: Finding[] = [];
  const tests: TestCounts = { total: 0, failed: 0, skipped: 0 };
  const visit = (tag: string, element: Fields, depth: number): void => {
    if (depth > LIMITS.nesting) throw new UnreadableReport(`is nested more than ${LIMITS.nesting} deep`);
    const before = { tests: tests.total, findings: findings.length };
    for (const key in element) {
      if (key[0] === "@" || key[0] === "#") continue;
      for (const child of each(element[key])) {
        if (typeof child === "object" || key === "testcase") visit(key, fields(child), depth + 1);
      }
    }
    // A suite's own failure, as of a fixture, counts where no test shows it.
    if (tag !== "testcase" && (tag !== "testsuite" || findings.length > before.findings)) return;
    const finding = findingOf(element);
    if (finding) requireFew(findings.push(finding));
    if (tag !== "testcase" || tests.total > before.tests) return;
    tests.total++;
    if (finding && !finding.retried) tests.failed++;
    else if (element.skipped !== undefined || element["@status"] === "notrun") tests.skipped++;
  };
  visit("", parseXml(bytes), 0);
  return { findings, tests };
}
