import { statSync } from "node:fs";
import { relative, resolve } from "node:path";
import { DroverError } from "../../os/errors.ts";
import { readInput, readText } from "../../os/files.ts";
import { formatDuration, formatSize } from "../../os/units.ts";
import type { RunResult } from "../../process/run.ts";
import { type Found, findReport } from "./formats/detect.ts";
import { readEnvelope } from "./formats/envelope.ts";
import { readHar } from "./formats/har.ts";
import { readJunit } from "./formats/junit.ts";
import { parseJson, type Report } from "./formats/report.ts";
import { readSarif } from "./formats/sarif.ts";
import { LIMITS } from "./limits.ts";
import type { Plan } from "./plan.ts";
import { crashed, INTERRUPTED, mergeRequests, type RunReading, type TestCounts, UnreadableReport } from "./record.ts";
import type { ReportFiles } from "./report-files.ts";

/** What a run left behind. */
export interface Evidence {
  result: RunResult;
  cwd: string;
  stdoutPath: string;
  report?: ReportFiles;
  har?: ReportFiles;
}

/** Puts the subject in front of a reader's complaint. */
async function about<T>(subject: string, read: () => T | Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    if (error instanceof UnreadableReport) throw new UnreadableReport(`${subject} ${error.message}`);
    if (error instanceof RangeError) throw new UnreadableReport(`${subject} is too large or too deeply nested to read`);
    throw error instanceof DroverError ? new UnreadableReport(error.message) : error;
  }
}

async function readEach<T>(
  what: string,
  files: ReportFiles,
  cwd: string,
  read: (bytes: Buffer) => T | Promise<T>,
): Promise<T[]> {
  const written = await about(`${what} ${files.shown}`, () => files.written());
  if (written.reduce((sum, { bytes }) => sum + bytes, 0) > LIMITS.reportBytes) {
    throw new UnreadableReport(`${what} ${files.shown} is larger than the limit of ${formatSize(LIMITS.reportBytes)}`);
  }
  const results: T[] = [];
  for (const { path } of written) {
    const name = path.startsWith(`${cwd}/`) ? relative(cwd, path) : path;
    results.push(await about(`${what} ${name}`, () => read(readInput(path, what, LIMITS.reportBytes))));
  }
  return results;
}

function loadTranscript(path: string): unknown {
  try {
    return statSync(path).isFile() ? JSON.parse(readText(path, "the transcript", LIMITS.reportBytes)) : undefined;
  } catch {
    return undefined;
  }
}

type Part = { format: string } & (Report | { reading: RunReading });

async function readFound(found: Found, plan: Plan, cwd: string): Promise<Part> {
  const { format } = found;
  if (format === "junit") return { format, ...readJunit(found.bytes) };
  // Loaded only when needed: the TAP parser brings a YAML parser with it.
  if (format === "tap") return { format, ...(await import("./formats/tap.ts")).readTap(found.text) };
  if (format === "sarif") return { format, ...readSarif(found.document) };
  const reading = readEnvelope(found.document, {
    hasGoal: plan.strategy === "goal",
    loadTranscript: (path) => loadTranscript(resolve(cwd, path)),
  });
  return { format, reading: { ...reading, envelope: found.text } };
}

async function readParts(plan: Plan, { report, cwd, stdoutPath }: Evidence): Promise<Part[]> {
  const { format } = plan;
  if (format === "exit") return [];
  if (report) {
    return readEach("the report", report, cwd, (bytes) => {
      const found = findReport(bytes, format, false);
      if (!found) throw new UnreadableReport("is not JUnit XML, TAP, SARIF or an envelope");
      return readFound(found, plan, cwd);
    });
  }
  return about("the report on stdout", async () => {
    const found = findReport(readInput(stdoutPath, "the stdout in", LIMITS.reportBytes), format, true);
    return found ? [await readFound(found, plan, cwd)] : [];
  });
}

function combine(parts: readonly Part[], exitCode: number): RunReading {
  const format = [...new Set(parts.map((part) => part.format))].join("+") || "exit";
  const reports: Report[] = [];
  for (const part of parts) {
    if (!("reading" in part)) reports.push(part);
    else if (parts.length === 1) return { ...part.reading, format };
    else throw new UnreadableReport(`--report matches ${parts.length} files, and an envelope must be the only one`);
  }
  const counts = reports.flatMap((report) => report.tests ?? []);
  const sum = (field: keyof TestCounts): number => counts.reduce((total, tests) => total + tests[field], 0);
  const tests = counts.length > 0 ? { total: sum("total"), failed: sum("failed"), skipped: sum("skipped") } : undefined;
  if (tests?.total === 0) throw new UnreadableReport("the report holds no tests");
  const findings = reports.flatMap((report) => report.findings);
  const hasFinding = findings.some((finding) => !finding.retried);
  const unexplained = `exit code ${exitCode}${reports.length > 0 ? ", with no finding in the report" : ""}`;
  return {
    format,
    missionOutcome: hasFinding || exitCode !== 0 ? "defects-found" : "clean",
    reason: exitCode !== 0 && !hasFinding ? unexplained : undefined,
    tests,
    findings,
  };
}

function readEnding(plan: Plan, { ending, exitCode }: RunResult): RunReading | undefined {
  const program = plan.command[0];
  switch (ending) {
    case "exited":
      return undefined;
    case "timed-out":
      return { missionOutcome: "hang", reason: `ended by the timeout of ${formatDuration(plan.timeoutMs)}` };
    case "interrupted":
    case "cancelled":
      return INTERRUPTED;
    case "not-found":
      return crashed("E_START", `${program}: command not found`);
    case "not-executable":
      return crashed("E_START", `${program}: not executable`);
    default:
      return crashed("E_SIGNAL", `died by signal ${exitCode - 128}`);
  }
}

/** Never throws for what a run did or wrote: that becomes `crashed`, with the cause. */
export async function readRun(plan: Plan, evidence: Evidence): Promise<RunReading> {
  const { result, har, cwd } = evidence;
  try {
    const reading = readEnding(plan, result) ?? combine(await readParts(plan, evidence), result.exitCode);
    if (har && result.ending === "exited" && reading.missionOutcome !== "crashed") {
      const recorded = await readEach("the HAR", har, cwd, (bytes) =>
        readHar(parseJson(new TextDecoder().decode(bytes))),
      );
      reading.requests = mergeRequests([reading.requests ?? {}, ...recorded].flatMap(Object.entries));
    }
    return reading;
  } catch (error) {
    if (!(error instanceof UnreadableReport)) throw error;
    const exit = result.exitCode === 0 ? "" : `; the command exited with ${result.exitCode}`;
    return crashed("E_REPORT", error.message + exit);
  }
}
