import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import * as z from "zod/mini";
import { usageError } from "../../os/errors.ts";
import { writeAtomic } from "../../os/files.ts";
import { readStored } from "../../os/stored.ts";
import { type Job, jobsOf, type Plan, runFolder } from "./plan.ts";
import { RUN_RECORD, type RunRecord } from "./record.ts";
import { SCHEMA_VERSION } from "./result.ts";

export const FILES = {
  plan: "multi-run.plan.json",
  result: "multi-run.result.json",
  page: "report.html",
  record: "run.record.json",
  envelope: "run.envelope.json",
  stdout: "stdout.log",
  stderr: "stderr.log",
  setup: "setup.log",
} as const;

const STORED_PLAN = z.object({ digests: z.record(z.string(), z.string()) });

/** A hash for each part, under the name that the user knows it by. A command line may hold secrets. */
function digestsOf(plan: Plan): Record<string, string> {
  const pairs = (people: Plan["personas"]): string[][] => people.map(({ name, storageState }) => [name, storageState]);
  const parts = {
    command: plan.command,
    "working folder": plan.cwd,
    "--repeat": plan.repeat,
    "--min-agreement": plan.minAgreement,
    personas: pairs(plan.personas),
    "--actor": pairs(plan.actors),
    "--storage-state": plan.storageState,
    "--strategy": plan.strategy,
    "--format": plan.format,
    "--report": plan.report,
    "--har": plan.har,
    "--timeout": plan.timeoutMs,
    "--isolate": plan.isolate,
    "--copy": plan.copy,
    "--setup": plan.setup,
  };
  const digest = (value: unknown): string => Bun.CryptoHasher.hash("sha256", JSON.stringify(value ?? null), "hex");
  return Object.fromEntries(Object.entries(parts).map(([name, value]) => [name, digest(value)]));
}

/** Undefined if the file is missing or damaged. */
function readValid<T>(path: string, schema: z.ZodMiniType<T>): T | undefined {
  return schema.safeParse(readStored(path, SCHEMA_VERSION)).data;
}

export function folderOf(out: string, { persona, index }: Job): string {
  return `${out}/${runFolder(persona?.name, index)}`;
}

function refuseOccupied(out: string, plan: Plan): void {
  const wanted = new Set(jobsOf(plan).map(({ persona, index }) => persona?.name ?? runFolder(null, index)));
  const taken = readdirSync(out).find(
    (name) => wanted.has(name) || name === FILES.page || name.endsWith(".result.json"),
  );
  if (taken) throw usageError(`${out} already holds ${taken}, which this would overwrite`, "give another --out");
}

/** Claims OUT for the plan, and gives a way to read the runs that finished there before. */
export function openStore(out: string, plan: Plan, resume: boolean): (job: Job) => RunRecord | undefined {
  const planPath = `${out}/${FILES.plan}`;
  const digests = digestsOf(plan);
  if (!existsSync(planPath)) {
    refuseOccupied(out, plan);
    writeAtomic(planPath, `${JSON.stringify({ schemaVersion: SCHEMA_VERSION, digests }, null, 2)}\n`);
    return () => undefined;
  }
  const stored = readValid(planPath, STORED_PLAN);
  if (!resume)
    throw usageError(`${out} already holds results`, "add --resume to go on with them, or give another --out");
  if (!stored) throw usageError(`cannot resume: ${planPath} is damaged`, "give another --out");
  readStored(`${out}/${FILES.result}`, SCHEMA_VERSION);
  const changed = Object.keys(digests).filter((name) => stored.digests[name] !== digests[name]);
  if (changed.length > 0) {
    throw usageError(
      `cannot resume: ${out} holds the runs of a different plan (changed: ${changed.join(", ")})`,
      "repeat the first command line with --resume, or give another --out",
    );
  }
  return (job) => {
    const folder = folderOf(out, job);
    const record = readValid(`${folder}/${FILES.record}`, RUN_RECORD);
    const isFinished = record?.index === job.index && !record.interrupted;
    return isFinished ? { ...record, envelopePath: `${folder}/${FILES.envelope}` } : undefined;
  };
}

/** Empty, so that nothing of an interrupted attempt can pass for the new one's. */
export function makeRunFolder(folder: string): void {
  if (mkdirSync(folder, { recursive: true, mode: 0o700 }) !== undefined) return;
  rmSync(folder, { recursive: true });
  mkdirSync(folder, { mode: 0o700 });
}

/** `printed` is the command's own envelope; any other run gets one made from its record. */
export function saveRun(folder: string, record: RunRecord, printed: string | undefined): void {
  const { ok, error, missionOutcome, reason, tests } = record;
  const findings = record.findings.map(({ id }) => ({ id }));
  const made = error ? { v: 1, ok, error } : { v: 1, ok: true, data: { missionOutcome, reason, tests, findings } };
  // The command may have removed its folder.
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeFileSync(record.envelopePath, `${printed?.trim() ?? JSON.stringify(made)}\n`, { mode: 0o600 });
  // Last, because it marks the run as finished. Half of it is no JSON, and counts as a missing run.
  const stored = `${JSON.stringify({ schemaVersion: SCHEMA_VERSION, ...record })}\n`;
  writeFileSync(`${folder}/${FILES.record}`, stored, { mode: 0o600 });
}
