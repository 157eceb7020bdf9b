import { realpathSync } from "node:fs";
import type { CheckDefinition, CheckResult, CheckState } from "../config/check-definition.ts";
import { type Memoised, probeMemo, runMemoised } from "../job/memoised.ts";
import { type GateContext, type GateRequest, withTurn } from "../job/turn.ts";
import { type Cache, isTrouble } from "../memo/cache.ts";
import { placeOf } from "../memo/files/place.ts";
import { toBytePath } from "../os/byte-paths.ts";
import { errorMessage } from "../os/errors.ts";
import { close, writeAll } from "../os/platform/descriptors.ts";
import { create, makeFolders } from "../os/small-files.ts";
import { findProgram } from "../process/launch.ts";
import type { RunSpec } from "../process/run.ts";
import { anyChanged, changedPaths, resolveSince } from "./changed-paths.ts";
import { verdictOf } from "./verdict.ts";

export interface ProbeOptions {
  cache: Cache;
  /** What `when-changed` compares with. By default, where this branch left the main one. */
  since?: string;
  /** The changed paths from the root, for a caller that knows them. */
  changed?: readonly string[] | "all";
  /** Added to each command's environment, and to its key. */
  env?: Record<string, string>;
}

export interface CheckOptions extends ProbeOptions {
  gate: GateContext;
  logFolder: string;
  /** Changes to each command's environment that say only where it runs, and so stay out of its key. */
  unkeyedEnv?: RunSpec["env"];
  force?: boolean;
  explain?: boolean;
  signal?: AbortSignal;
  onMessage?(name: string, message: string): void;
  onStart?(name: string): void;
  onResult?(result: CheckResult): void;
}

const NOT_RUN = { exitCode: null, ranMs: 0, memoHit: false, logPath: null };
const PLAIN_WORDS = /^[\w./@+-]+( [\w./@+=:,-]+)*$/;

/** A line of plain words needs no shell, and so has the same key as `drover memo` gives it. */
function commandOf(
  cwd: string,
  { run }: CheckDefinition,
  { env }: ProbeOptions,
): Pick<RunSpec, "argv" | "cwd" | "env"> {
  if (typeof run !== "string") return { argv: run, cwd, env };
  const direct = { argv: run.split(" "), cwd, env };
  const needsShell = !PLAIN_WORDS.test(run) || typeof findProgram(direct) === "string";
  return needsShell ? { argv: ["/bin/sh", "-c", run], cwd, env } : direct;
}

function requestOf(cwd: string, { name, label, waitMs, memBytes, locks, noSlot }: CheckDefinition): GateRequest {
  return { label: label ?? name, cwd, waitMs, memBytes, locks, noSlot };
}

/** The checks that `when-changed` lets off. */
async function notApplicable(
  cwd: string,
  checks: readonly CheckDefinition[],
  { since, changed }: ProbeOptions,
): Promise<Set<CheckDefinition>> {
  const place = placeOf(cwd);
  const base = since === undefined || changed ? undefined : await resolveSince(place, since);
  if (changed === "all" || !checks.some(({ whenChanged }) => whenChanged)) return new Set();
  const paths = changed?.map(toBytePath) ?? (await changedPaths(place, base));
  return new Set(checks.filter(({ whenChanged }) => paths && whenChanged && !anyChanged(place, whenChanged, paths)));
}

async function execute(cwd: string, check: CheckDefinition, logPath: string, options: CheckOptions): Promise<Memoised> {
  const { gate, cache, signal, force, explain, unkeyedEnv } = options;
  const { timeoutMs = gate.defaultTimeoutMs, graceMs, maxMemBytes, keepStrays } = check;
  const env = unkeyedEnv ? { ...unkeyedEnv, ...options.env } : options.env;
  const spec: RunSpec = { ...commandOf(cwd, check, options), env, timeoutMs, graceMs, maxMemBytes, keepStrays, signal };
  const onMessage = (message: string): void => options.onMessage?.(check.name, message);
  const onStart = (): void => options.onStart?.(check.name);
  const request = { ...requestOf(cwd, check), signal, onWait: onMessage };
  const log = create(logPath);
  try {
    const toLog = (chunk: Uint8Array): void => writeAll(log, chunk);
    if (check.memo) {
      const call = { cache, gate, request, spec, force, explain, onMessage, onStart };
      const rule = { ...check.memo, unkeyed: Object.keys(unkeyedEnv ?? {}) };
      return await runMemoised({ ...call, rule, queues: true, sinks: { stdout: toLog, stderr: toLog } });
    }
    return await withTurn(gate, request, (run) => {
      onStart();
      return run({ ...spec, stdin: "ignore", stdout: { file: logPath }, stderr: { file: logPath } });
    });
  } finally {
    close(log);
  }
}

async function runCheck(
  cwd: string,
  check: CheckDefinition,
  index: number,
  options: CheckOptions,
): Promise<CheckResult> {
  const { name } = check;
  const logPath = `${options.logFolder}/${index + 1}-${name.replace(/[^\w.-]+/g, "_").slice(0, 60)}.log`;
  try {
    const outcome = await execute(cwd, check, logPath, options);
    if (outcome.kind === "no-turn") return { name, state: "unrun", ...NOT_RUN, why: outcome.why };
    const memoHit = outcome.kind === "hit";
    const { ending, exitCode, ranMs } = memoHit ? { ...outcome, ending: "exited" as const, ranMs: 0 } : outcome.result;
    return { name, ...verdictOf({ ending, exitCode }), exitCode, ranMs: Math.round(ranMs), memoHit, logPath };
  } catch (error) {
    if (!isTrouble(error)) throw error;
    return { name, state: "unrun", ...NOT_RUN, why: errorMessage(error) };
  }
}

/** Runs checks in `root` through the gate, side by side as slots allow. The results are in the order of `checks`. */
export async function runChecks(
  root: string,
  checks: readonly CheckDefinition[],
  options: CheckOptions,
): Promise<CheckResult[]> {
  const cwd = realpathSync(root);
  const skipped = await notApplicable(cwd, checks, options);
  makeFolders(options.logFolder);
  return Promise.all(
    checks.map(async (check, index) => {
      const result: CheckResult = skipped.has(check)
        ? { name: check.name, state: "n/a", ...NOT_RUN, why: "no when-changed path differs" }
        : await runCheck(cwd, check, index, options);
      options.onResult?.(result);
      return result;
    }),
  );
}

/** The memoised checks, each `pass` if one is stored for the files as they are. Runs none of their commands. */
export async function probeChecks(
  root: string,
  checks: readonly CheckDefinition[],
  options: ProbeOptions,
): Promise<{ name: string; state: Exclude<CheckState, "fail"> }[]> {
  const cwd = realpathSync(root);
  const skipped = await notApplicable(
    cwd,
    checks.filter(({ memo }) => memo),
    options,
  );
  const states: Awaited<ReturnType<typeof probeChecks>> = [];
  for (const check of checks) {
    if (!check.memo) continue;
    const call = { cache: options.cache, rule: check.memo, request: requestOf(cwd, check), onMessage: () => {} };
    const hasPassed = (): Promise<boolean> =>
      probeMemo({ ...call, spec: commandOf(cwd, check, options) }).catch((error) =>
        isTrouble(error) ? false : Promise.reject(error),
      );
    states.push({ name: check.name, state: skipped.has(check) ? "n/a" : (await hasPassed()) ? "pass" : "unrun" });
  }
  return states;
}
