import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { stateToResume } from "../../cli/resume.ts";
import { usageError } from "../../os/errors.ts";
import { writeAtomic } from "../../os/files.ts";
import { mapOf, readStored } from "../../os/stored.ts";
import { type Plan, type PlannedRun, plannedRuns, runFolder } from "./plan.ts";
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

export function folderOf(out: string, { persona, index }: PlannedRun): string {
  return `${out}/${runFolder(persona?.name, index)}`;
}

function refuseOccupied(out: string, plan: Plan): void {
  const wanted = new Set(plannedRuns(plan).map(({ persona, index }) => persona?.name ?? runFolder(null, index)));
  const taken = readdirSync(out).find(
    (name) => wanted.has(name) || name === FILES.page || name.endsWith(".result.json"),
  );
  if (taken) throw usageError(`${out} already holds ${taken}, which this would overwrite`, "give another --out");
}

/** Claims OUT for the plan, and gives a way to read the runs that finished there before. */
export function openStore(out: string, plan: Plan, resume: boolean): (planned: PlannedRun) => RunRecord | undefined {
  const digests = digestsOf(plan);
  const earlier = stateToResume<{ digests: Record<string, string> }>(out, resume, {
    file: FILES.plan,
    version: SCHEMA_VERSION,
    shape: { digests: mapOf("string") },
    atStake: () => "already holds results",
    difference(stored) {
      const changed = Object.keys(digests).filter((name) => stored.digests[name] !== digests[name]);
      return changed.length > 0 ? `holds the runs of a different plan (changed: ${changed.join(", ")})` : undefined;
    },
  });
  if (!earlier) {
    refuseOccupied(out, plan);
    writeAtomic(`${out}/${FILES.plan}`, `${JSON.stringify({ schemaVersion: SCHEMA_VERSION, digests }, null, 2)}\n`);
    return () => undefined;
  }
  // Read only so that a newer drover's result is refused, not overwritten.
  readStored(`${out}/${FILES.result}`, SCHEMA_VERSION, {});
  return (planned) => {
    const folder = folderOf(out, planned);
    const record = readStored(`${folder}/${FILES.record}`, SCHEMA_VERSION, RUN_RECORD);
    const isFinished = typeof record === "object" && record.index === planned.index && !record.interrupted;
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
