import type { Correction } from "./corrections.ts";
import type { Result } from "./run-tests.ts";

export interface Verdict {
  passed: number;
  /** The listed tests that failed, as they should. */
  corrected: Correction[];
  faults: string[];
}

/** Holds results against the corrections of the files that ran. */
export function verdictOn(results: Result[], corrections: Correction[]): Verdict {
  const isSame = (one: Result | Correction, other: Result | Correction): boolean =>
    one.file === other.file && one.test === other.test;
  const unlisted = results.filter((result) => !corrections.some((correction) => isSame(result, correction)));
  const verdict: Verdict = {
    passed: unlisted.filter(({ outcome }) => outcome === "passed").length,
    corrected: [],
    faults: unlisted.filter(({ outcome }) => outcome === "failed").map(({ file, test }) => `${file}: ${test}`),
  };
  for (const correction of corrections) {
    const outcomes = results.filter((result) => isSame(result, correction)).map(({ outcome }) => outcome);
    const name = `${correction.file}: ${correction.test}`;
    if (outcomes.length === 0) verdict.faults.push(`${name} is listed as corrected, but there is no such test`);
    else if (outcomes.includes("passed")) verdict.faults.push(`${name} is listed as corrected, but it passes`);
    else if (outcomes.includes("failed")) verdict.corrected.push(correction);
  }
  return verdict;
}
