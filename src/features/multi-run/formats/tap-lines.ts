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
