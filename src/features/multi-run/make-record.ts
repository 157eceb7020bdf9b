import { clip, clipIdentity, LIMITS } from "./limits.ts";
import { OUTCOME_EXIT_CODES } from "./outcome.ts";
import { crashed, type Finding, type Reading, type RunRecord } from "./record.ts";

export type RunFacts = Pick<RunRecord, "index" | "commandExitCode" | "durationMs" | "envelopePath"> & {
  hasGoal: boolean;
  /** Rewrites the paths that only this run has, so that a finding which names one is the same in every run. */
  relocate(text: string): string;
};

export function itemCount({ findings = [], requests = {}, controls = [] }: Reading): number {
  return findings.length + Object.keys(requests).length + controls.length;
}

/** One of each identity. A real failure outranks one that a retry made good. */
function distinct(findings: readonly Finding[], relocate: RunFacts["relocate"]): Finding[] {
  const byId = new Map<string, Finding>();
  const shown = (text: string | undefined): string | undefined => text && clip(relocate(text), LIMITS.nameLength);
  for (const finding of findings) {
    const id = clipIdentity(relocate(finding.id));
    const known = byId.get(id);
    if (known && (finding.retried || !known.retried)) continue;
    const { title, file, fingerprint } = finding;
    byId.set(id, { ...finding, id, title: shown(title) || id, file: shown(file), fingerprint: shown(fingerprint) });
  }
  return [...byId.values()];
}

export function makeRecord(read: Reading, { hasGoal, relocate, index, ...facts }: RunFacts): RunRecord {
  const tooMany = `the run has more than the limit of ${LIMITS.itemsInRun} findings, requests and controls`;
  const { envelope: _, ...reading } = itemCount(read) > LIMITS.itemsInRun ? crashed("E_REPORT", tooMany) : read;
  const { ok = true, missionOutcome, findings = [], requests = {}, controls = [] } = reading;
  const goalOutcome = hasGoal && ok ? (reading.goalOutcome ?? missionOutcome) : undefined;
  return {
    index,
    ok,
    outcome: goalOutcome ?? missionOutcome,
    ...reading,
    goalOutcome,
    exitCode: reading.exitCode ?? OUTCOME_EXIT_CODES[missionOutcome],
    ...facts,
    findings: distinct(findings, relocate),
    requests,
    controls,
  };
}
