import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";

export interface Result {
  file: string;
  test: string;
  outcome: "passed" | "failed" | "skipped";
}

export interface TestRun {
  /** The folder that the tests run in, whose own Bun runs them. */
  root: string;
  files: string[];
  flags?: string[];
  env?: Record<string, string>;
}

const ENDING_SIGNALS: NodeJS.Signals[] = ["SIGINT", "SIGTERM", "SIGHUP"];
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

function attribute(tag: string, name: string): string {
  const value = new RegExp(` ${name}="([^"]*)"`).exec(tag)?.[1] ?? "";
  return value.replace(/&(#?)(\w+);/g, (whole: string, isNumber: string, code: string) =>
    isNumber ? String.fromCodePoint(Number(code)) : (ENTITIES[code] ?? whole),
  );
}

function resultsIn(junit: string): Result[] {
  return [...junit.matchAll(/<testcase( [^>]*?)(?:\/>|>(.*?)<\/testcase>)/gs)].map(([, tag = "", body = ""]) => ({
    file: attribute(tag, "file"),
    test: attribute(tag, "name"),
    outcome: /<(failure|error)/.test(body) ? "failed" : body.includes("<skipped") ? "skipped" : "passed",
  }));
}

/**
 * Runs in a process group of its own. When a broken binary prints no pid, a released test kills pid 0, which is
 * its whole group. Signals to this process are passed on, since Ctrl-C no longer reaches the tests.
 */
async function succeeds(argv: string[], cwd: string, env: NodeJS.ProcessEnv): Promise<boolean> {
  const child = Bun.spawn(argv, { cwd, env, stdio: ["ignore", 1, 2], detached: true });
  let interrupted: NodeJS.Signals | undefined;
  const passOn = (signal: NodeJS.Signals): void => {
    interrupted = signal;
    child.kill(signal);
  };
  for (const signal of ENDING_SIGNALS) process.on(signal, passOn);
  const code = await child.exited;
  for (const signal of ENDING_SIGNALS) process.off(signal, passOn);
  if (interrupted) throw new Error(`interrupted by ${interrupted}`);
  return code === 0;
}

/** Runs `bun test`, which prints its failures itself, and gives each test's result. */
export async function runTests({ root, files, flags = [], env }: TestRun): Promise<Result[]> {
  const scratch = mkdtempSync(`${tmpdir()}/drover-report-`);
  try {
    const report = `${scratch}/junit.xml`;
    const reporter = ["--reporter=junit", "--reporter-junit-suites=flat", `--reporter-outfile=${report}`];
    const paths = files.map((file) => `./${file}`);
    const bin = `${root}/node_modules/.bin`;
    const argv = [`${bin}/bun`, "test", "--timeout=120000", "--only-failures", ...reporter, ...flags, ...paths];
    const success = await succeeds(argv, root, { ...process.env, PATH: `${bin}:${process.env.PATH}`, ...env });
    const results = existsSync(report) ? resultsIn(readFileSync(report, "utf8")) : [];
    // A file that does not load, or an error between tests, leaves no failed test in the report.
    for (const file of files.filter((file) => !results.some((result) => result.file === file))) {
      results.push({ file, test: "(no test ran)", outcome: "failed" });
    }
    if (!success && !results.some(({ outcome }) => outcome === "failed")) {
      results.push({ file: "bun test", test: "(an error outside the tests)", outcome: "failed" });
    }
    return results;
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
