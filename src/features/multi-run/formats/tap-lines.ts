const LONGEST_LINE = 4096;
/** The YAML parser's time grows with the square of a block, and only a block's start is ever shown. */
const LONGEST_YAML_BLOCK = 200;
const TEST_POINT = /^ *(not )?ok\b/;
const STRUCTURE = /^ *(\d+\.\.\d|bail out!|# Subtest|TAP version|[{}]$)/i;
const TOP_POINT = /^(not )?ok\b\s*(\d+)?(?:(?:[^\\#]|\\.)*#\s*(SKIP|TODO)\b)?/i;

/**
 * Follows a stream's unindented lines by the rules of `prove`, which is stricter than tap-parser: numbers go up by one,
 * there is one plan, and only TODO excuses a `not ok`.
 */
export class TopLevel {
  /** For each test point, whether it failed. */
  readonly failed: boolean[] = [];
  fault: string | undefined;
  private plan: "first" | "last" | undefined;
  private hasVersion = false;
  private isStrict = false;

  read(line: string): void {
    const fault = this.faultIn(line);
    this.fault ??= fault;
  }

  private faultIn(line: string): string | undefined {
    const [isPoint, not, number, directive] = (TEST_POINT.test(line) && TOP_POINT.exec(line)) || [];
    if (isPoint) {
      const expected = this.failed.push(not !== undefined && directive?.toUpperCase() !== "TODO");
      if (this.plan === "last") return "has test results after its closing plan, as if two streams were joined";
      if (number === undefined || Number(number) === expected) return undefined;
      return `has test ${number} where ${expected} is due, so a test is missing or repeated`;
    }
    if (/^1\.\.\d+\s*(#|$)/.test(line)) {
      if (this.plan) return "has more than one plan, as if two streams were joined";
      this.plan = this.failed.length === 0 ? "first" : "last";
    } else if (/^TAP version \d+$/i.test(line)) {
      if (this.plan || this.failed.length > 0)
        return "has a TAP version after its start, as if two streams were joined";
      this.hasVersion = true;
    } else if (/^\s*Bail out!/.test(line))
      return `bails out${line.replace(/^\s*Bail out!\s*/, ": ").replace(/: $/, "")}`;
    else if (/^\d+\.\.\d+$/.test(line) && !this.plan && this.failed.length === 0)
      return "has a plan that does not start at 1";
    else if (/^pragma .*[-+]strict\b/.test(line)) this.isStrict = this.hasVersion && line.includes("+strict");
    else if (this.isStrict && !/^(#|\s|$|pragma |\}$)/.test(line))
      return "has a line that is not TAP, under pragma +strict";
    return undefined;
  }
}

/**
 * The lines of a stream that can matter, each with its line end. The parser would keep every comment and log line in
 * memory, and its own splitter stops for good at a lone CR or a U+2028.
 */
export function* tapLines(stream: string, top: TopLevel): Generator<string> {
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
    } else {
      top.read(line);
      if (!TEST_POINT.test(line) && !STRUCTURE.test(line)) continue;
      yaml = undefined;
      afterPoint = TEST_POINT.test(line);
    }
    yield `${line}\n`;
  }
}
