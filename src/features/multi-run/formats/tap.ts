import { type FinalResults, Parser, type Result } from "tap-parser";
import { fields, text } from "../../../os/json.ts";
import { clip, LIMITS } from "../limits.ts";
import { type TestCounts, UnreadableReport } from "../record.ts";
import { failedTest, type Report, requireFew } from "./report.ts";

const LONGEST_LINE = 4096;
/** The YAML parser's time grows with the square of a block, and only a block's start is ever shown. */
const LONGEST_YAML_BLOCK = 200;
const TEST_POINT = /^ *(not )?ok\b/;
const STRUCTURE = /^ *(\d+\.\.\d|bail out!|# Subtest|TAP version|[{}]$)/i;

/**
 * The lines of a stream that can matter, each with its line end. The parser would keep every comment and log line in
 * memory, and its own splitter stops for good at a lone CR or a U+2028.
 */
export function* tapLines(stream: string): Generator<string> {
  let yaml: { indent: string; lines: number } | undefined;
  let afterPoint = false;
  for (const [raw] of stream.matchAll(/[^\n]+/g)) {
    const line = Bun.stripANSI(raw.slice(0, LONGEST_LINE))
      .replace(/[\r\u2028\u2029]/g, " ")
      .trimEnd();
    if (yaml && line.startsWith(yaml.indent)) {
      if (line === `${yaml.indent}...`) yaml = undefined;
      else if (++yaml.lines > LONGEST_YAML_BLOCK) continue;
    } else if (afterPoint && /^ +---$/.test(line)) {
      yaml = { indent: line.slice(0, -3), lines: 0 };
      afterPoint = false;
    } else if (TEST_POINT.test(line) || STRUCTURE.test(line)) {
      yaml = undefined;
      afterPoint = TEST_POINT.test(line);
    } else continue;
    yield `${line}\n`;
  }
}

const STRAY_POINT = /^(not ok\b|ok \d)/m;

interface Failure {
  names: string[];
  message: string | undefined;
}

/** The test points of one level of nesting. */
interface Level {
  points: number;
  failures: Failure[];
}

/** What all levels add to. */
interface StreamTally {
  tests: TestCounts;
  fault?: string;
}

function planFault({ level, syntheticPlan }: Parser, { plan, count }: FinalResults): string | undefined {
  const where = level === 0 ? "" : " in a subtest";
  if ((syntheticPlan && level === 0) || plan.start === null || plan.end === null)
    return `has no plan${where}, so it may be cut short`;
  const planned = plan.end - plan.start + 1;
  return count === planned ? undefined : `plans ${planned} tests${where} but holds ${count}`;
}

function follow(parser: Parser, tally: StreamTally): Level {
  if (parser.level > LIMITS.nesting) throw new UnreadableReport(`is nested more than ${LIMITS.nesting} deep`);
  const level: Level = { points: 0, failures: [] };
  let children: Level | undefined;
  const requireClosed = (): void => {
    if (children?.points) tally.fault ??= "has subtests with no result for their parent, so it may be cut short";
  };
  parser.on("child", (child: Parser) => {
    requireClosed();
    children = follow(child, tally);
  });
  parser.on("assert", (point: Result) => {
    level.points++;
    const name = point.name || `#${point.id || level.points}`;
    const excused = Boolean(point.skip || point.todo);
    const failed = !point.ok && !excused;
    for (const { names, message } of children?.failures ?? [])
      level.failures.push({ names: [name, ...names], message });
    if (failed && !children?.failures.length) {
      const { error, message } = fields(point.diag);
      level.failures.push({ names: [name], message: text(error) ?? text(message) ?? text(fields(error).message) });
    }
    if (!children?.points) {
      tally.tests.total++;
      if (failed) tally.tests.failed++;
      if (excused) tally.tests.skipped++;
    }
    children = undefined;
    requireFew(tally.tests.failed);
    // Kept only to find repeated numbers, at several times the size of the report.
    parser.pointsSeen.clear();
  });
  parser.on("bailout", (reason: string) => {
    tally.fault ??= `bails out${reason.trim() ? `: ${clip(reason.trim(), LIMITS.messageLength)}` : ""}`;
  });
  parser.on("complete", (results: FinalResults) => {
    tally.fault ??= planFault(parser, results);
    requireClosed();
  });
  return level;
}

function feed(parser: Parser, stream: string): void {
  // The YAML parser inside has no setting to keep its warnings, with the report's raw text, off the terminal.
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    for (const line of tapLines(stream)) parser.parse(line);
    parser.end();
  } finally {
    process.emitWarning = emitWarning;
  }
}

export function readTap(stream: string): Report {
  const tally: StreamTally = { tests: { total: 0, failed: 0, skipped: 0 } };
  const parser = new Parser();
  const top = follow(parser, tally);
  // The parser takes these for noise, and a failure among them would go unseen.
  parser.on("extra", (noise: string) => {
    if (STRAY_POINT.test(noise))
      tally.fault ??= "has test results after its closing plan, as if two streams were joined";
  });
  feed(parser, stream);
  if (tally.fault) throw new UnreadableReport(tally.fault);
  return { tests: tally.tests, findings: top.failures.map(({ names, message }) => failedTest(names, message)) };
}
