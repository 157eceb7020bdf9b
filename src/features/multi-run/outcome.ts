/** Mildest first. */
export const OUTCOMES = ["clean", "intermittent", "defects-found", "hang", "inconclusive", "crashed"] as const;

export type RunOutcome = (typeof OUTCOMES)[number];

export const OUTCOME_EXIT_CODES: Record<RunOutcome, number> = {
  clean: 0,
  intermittent: 4,
  "defects-found": 1,
  hang: 3,
  inconclusive: 2,
  crashed: 2,
};

/** How a run that pursued a goal can end. */
export const ENDINGS = [...OUTCOMES, "succeeded", "failed", "exhausted", "blocked"] as const;

export type GoalEnding = (typeof ENDINGS)[number];

export function fold(ending: GoalEnding): RunOutcome {
  if (ending === "succeeded") return "clean";
  return ending === "failed" || ending === "exhausted" || ending === "blocked" ? "defects-found" : ending;
}

/** Such a run proves nothing about what it tested. */
export function isBroken(outcome: RunOutcome): boolean {
  return outcome === "crashed" || outcome === "inconclusive";
}

export function mostSevere(outcomes: readonly RunOutcome[]): RunOutcome {
  return OUTCOMES.findLast((outcome) => outcomes.includes(outcome)) ?? "inconclusive";
}
