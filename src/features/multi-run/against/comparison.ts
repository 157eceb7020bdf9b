import type { RunGroup } from "../ledger.ts";
import { LIMITS } from "../limits.ts";
import { isBroken, type RunOutcome } from "../outcome.ts";
import { type Finding, passKey, type RunRecord } from "../record.ts";
import { leastLead, runsToSettle } from "./permutation.ts";

export const CHANGES = ["new", "unsure", "fixed", "existing"] as const;

export interface ComparedFinding extends Pick<Finding, "id" | "kind" | "title" | "file" | "message"> {
  persona?: string;
  seen: number;
  seenOnBase: number;
  /** The runs on each side. */
  of: number;
  /** For an unsure one: the `--repeat` that would settle it at these rates, or null if none would. */
  runsToSettle?: number | null;
  /** It failed on the base, and on the user's files it was skipped, missing or never reached. */
  notRun?: true;
}

export type Comparison = Record<(typeof CHANGES)[number], ComparedFinding[]>;

const BAD_ENDINGS: Record<Exclude<RunOutcome, "clean">, string> = {
  "defects-found": "the command fails, with no finding to explain it",
  intermittent: "the run is intermittent",
  hang: "the run hangs",
  inconclusive: "the run is inconclusive",
  crashed: "the run crashes",
};

/** A test that passed on a retry did pass. A bad ending that no finding explains is compared as if it were one. */
function failuresOf({ findings, missionOutcome, reason }: RunRecord, countsCrashes: boolean): Finding[] {
  const failures = findings.filter(({ retried }) => !retried);
  if (failures.length > 0 || missionOutcome === "clean" || (isBroken(missionOutcome) && !countsCrashes))
    return failures;
  return [{ id: `run:${missionOutcome}`, kind: "run", title: BAD_ENDINGS[missionOutcome], message: reason }];
}

/** Such a run ended badly before it could report anything, so a finding's absence from it means nothing. */
function isBlind({ missionOutcome, format }: RunRecord): boolean {
  return isBroken(missionOutcome) || (missionOutcome !== "clean" && (format === undefined || format === "exit"));
}

interface Sightings {
  finding: Finding;
  persona: string | undefined;
  /** The numbers of the runs that had it, from 0. */
  own: number[];
  base: number[];
}

function sightingsIn(groups: readonly RunGroup[], countsCrashes: boolean): Sightings[] {
  const all = new Map<string, Sightings>();
  // The user's side first, so that a finding is shown with its message there.
  for (const { persona, onBase, runs } of groups.toSorted((one, other) => Number(one.onBase) - Number(other.onBase))) {
    for (const run of runs.toSorted((one, other) => one.index - other.index)) {
      for (const finding of failuresOf(run, countsCrashes)) {
        const key = `${persona}\n${finding.id}`;
        const sightings = all.get(key) ?? { finding, persona, own: [], base: [] };
        all.set(key, sightings);
        if (!sightings.finding.message && finding.message) sightings.finding = finding;
        const side = onBase ? sightings.base : sightings.own;
        if (side.at(-1) !== run.index - 1) side.push(run.index - 1);
      }
    }
  }
  return [...all.values()];
}

/** Gives a function that counts the runs of one side that show a finding to be absent, and do not just lack it. */
function absences(groups: readonly RunGroup[], onBase: boolean): (sightings: Sightings) => number {
  const sides = groups.filter((group) => group.onBase === onBase);
  const byPersona = new Map(sides.map((side) => [side.persona, { ...side, blind: side.runs.filter(isBlind) }]));
  return ({ finding, persona, own, base }) => {
    const { runs = [], blind = [], passes } = byPersona.get(persona) ?? {};
    const seenIn = onBase ? base : own;
    if (finding.kind === "run") {
      // A run with findings may also have failed for the reason that has none, and a broken one proves nothing.
      const hides = ({ missionOutcome }: RunRecord): boolean =>
        finding.id === "run:defects-found" && !onBase ? missionOutcome !== "clean" : isBroken(missionOutcome);
      return runs.filter((run) => !hides(run) && finding.id !== failuresOf(run, true)[0]?.id).length;
    }
    // Only a pass shows a test to be fixed. On the base it need not exist: a new test that fails is new.
    if (finding.kind === "test" && !finding.isSuite && !onBase) return passes?.get(passKey(finding.id)) ?? 0;
    return runs.length - seenIn.length - blind.filter(({ index }) => !seenIn.includes(index - 1)).length;
  };
}

/**
 * Sorts the findings of `repeat` runs on each side. `countsCrashes`: a crash is compared like a finding, which makes
 * sense while both sides mostly work.
 */
export function compare(groups: readonly RunGroup[], repeat: number, countsCrashes: boolean): Comparison {
  const all = sightingsIn(groups, countsCrashes);
  const patterns = all.map(({ own, base }) => [...own, ...base.map((run) => repeat + run)]);
  // Swapping the sides swaps rises and falls, so one lead serves the one-sided test of each.
  const enough = all.some(({ own, base }) => own.length !== base.length) ? leastLead(patterns, repeat) : Infinity;
  const runsFor = runsToSettle(patterns, repeat, LIMITS.repeat);
  const [absentOnBase, absentNow] = [absences(groups, true), absences(groups, false)];
  const comparison: Comparison = { new: [], fixed: [], existing: [], unsure: [] };
  for (const sightings of all) {
    const { id, kind, title, file, message } = sightings.finding;
    const [seen, seenOnBase] = [sightings.own.length, sightings.base.length];
    const compared = { id, kind, title, file, message, persona: sightings.persona, seen, seenOnBase, of: repeat };
    // Each run that does not show the finding's absence counts against the claim.
    const rise = seen - (repeat - absentOnBase(sightings));
    const fall = seenOnBase - (repeat - Math.min(absentNow(sightings), repeat - seen));
    if (rise >= enough) comparison.new.push(compared);
    else if (fall >= enough) comparison.fixed.push(compared);
    else if (seenOnBase === 0 || 2 * (seen - seenOnBase) >= repeat)
      comparison.unsure.push({ ...compared, runsToSettle: runsFor(rise) });
    else comparison.existing.push(seen === 0 && absentNow(sightings) === 0 ? { ...compared, notRun: true } : compared);
  }
  const lead = ({ seen, seenOnBase }: ComparedFinding): number => Math.abs(seen - seenOnBase);
  for (const change of CHANGES) comparison[change].sort((a, b) => lead(b) - lead(a) || (a.id < b.id ? -1 : 1));
  return comparison;
}
