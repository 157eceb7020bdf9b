import { type GateContext, type Gated, withTurn } from "../../job/turn.ts";
import type { RunResult, RunSpec } from "../../process/run.ts";
import { supervise } from "../../process/supervise.ts";
import { makeRecord } from "./make-record.ts";
import { fill, type Placeholders } from "./placeholders.ts";
import type { Job, Plan } from "./plan.ts";
import { readRun } from "./read-run.ts";
import { crashed, INTERRUPTED, type Reading, type RunRecord } from "./record.ts";
import { ReportFiles } from "./report-files.ts";
import { FILES, folderOf, makeRunFolder, saveRun } from "./store.ts";

/** Where one run works. */
export interface Workplace {
  /** Where `--setup` runs. */
  root: string;
  cwd: string;
  env: RunSpec["env"];
  /** Turns a path in this place into the user's own. */
  relocate(text: string): string;
  leave(): Promise<void>;
}

export interface RunContext {
  plan: Plan;
  out: string;
  label: string;
  signal: AbortSignal;
  /** Each run waits for a slot. */
  gate?: GateContext;
  /** Gives each run a place of its own. */
  isolate?(signal: AbortSignal): Promise<Workplace>;
  note(message: string): void;
}

interface Ran {
  reading: Reading;
  result?: RunResult;
}

/** What `--setup` and the command have in common. */
function surroundings({ plan, signal }: RunContext, place: Workplace, values: Placeholders): Omit<RunSpec, "argv"> {
  const actors = Object.fromEntries(plan.actors.map(({ name, storageState }) => [name, storageState]));
  const env = {
    ...place.env,
    DROVER_RUN: values.run,
    DROVER_RUN_DIR: values.run_dir,
    DROVER_PERSONA: values.persona,
    DROVER_STORAGE_STATE: values.storage_state,
    DROVER_ACTORS: JSON.stringify(actors),
  };
  return { env, stdin: "ignore", timeoutMs: plan.timeoutMs, signal };
}

/** Gives the run's reading if the setup fails. */
async function setUp(context: RunContext, place: Workplace, values: Placeholders): Promise<Reading | undefined> {
  if (context.plan.setup === undefined) return undefined;
  const log = { file: `${values.run_dir}/${FILES.setup}` };
  const { exitCode, ending } = await supervise({
    ...surroundings(context, place, values),
    argv: ["/bin/sh", "-c", context.plan.setup],
    cwd: place.root,
    stdout: log,
    stderr: log,
  });
  if (exitCode === 0) return undefined;
  if (context.signal.aborted) return INTERRUPTED;
  const how = ending === "timed-out" ? "timed out" : `exited with ${exitCode}`;
  return crashed("E_SETUP", `--setup ${how}; see ${log.file}`);
}

async function runAndRead(context: RunContext, place: Workplace, values: Placeholders): Promise<Gated<Ran>> {
  const { plan, signal, gate } = context;
  const { cwd } = place;
  const [report, har] = [plan.report, plan.har].map((pattern) =>
    pattern === undefined ? undefined : new ReportFiles(pattern, values, cwd),
  );
  const stdoutPath = `${values.run_dir}/${FILES.stdout}`;
  const body = async (run: (spec: RunSpec) => Promise<RunResult>): Promise<Ran> => {
    await report?.noteLeftovers(values.run_dir);
    await har?.noteLeftovers(values.run_dir);
    const result = await run({
      ...surroundings(context, place, values),
      argv: plan.command.map((word) => fill(word, values)),
      cwd,
      stdout: { file: stdoutPath },
      stderr: { file: `${values.run_dir}/${FILES.stderr}` },
    });
    return { result, reading: await readRun(plan, { result, cwd, stdoutPath, report, har }) };
  };
  if (!gate) return { kind: "ran", result: await body(supervise), waitedMs: 0 };
  // Reports are noted and read inside the turn: whatever ran during the wait may have written the same files.
  return withTurn(gate, { label: context.label, cwd: plan.cwd, signal, onWait: context.note }, body);
}

function inPlace(cwd: string): Workplace {
  return { root: cwd, cwd, env: {}, relocate: (text) => text, leave: async () => {} };
}

/** Runs one job and saves its record. A job that got no turn leaves none. */
export async function runOnce(context: RunContext, job: Job): Promise<RunRecord | { noTurn: string }> {
  const { plan } = context;
  const folder = folderOf(context.out, job);
  const values: Placeholders = {
    run: String(job.index),
    run_dir: folder,
    persona: job.persona?.name,
    storage_state: job.persona?.storageState ?? plan.storageState,
  };
  makeRunFolder(folder);
  const place = (await context.isolate?.(context.signal)) ?? inPlace(plan.cwd);
  const finish = ({ reading, result }: Ran): RunRecord => {
    const record = makeRecord(reading, {
      index: job.index,
      hasGoal: plan.strategy === "goal",
      commandExitCode: result?.exitCode,
      durationMs: Math.round(result?.ranMs ?? 0),
      envelopePath: `${folder}/${FILES.envelope}`,
      relocate: (text) => place.relocate(text).replaceAll(folder, "{run_dir}"),
    });
    saveRun(folder, record, reading.envelope);
    return record;
  };
  try {
    const unprepared = await setUp(context, place, values);
    if (unprepared) return finish({ reading: unprepared });
    const turn = await runAndRead(context, place, values);
    return turn.kind === "ran" ? finish(turn.result) : { noTurn: turn.why };
  } finally {
    await place.leave();
  }
}
