export interface Correction {
  /** The version whose test this is. */
  release: string;
  /** As in that release, such as `test/memo/memo.test.ts`. */
  file: string;
  /** As the failure prints it, with ` > ` after the name of each `describe`. */
  test: string;
  /** Why the result that the test expects was wrong. */
  reason: string;
}

/** Released tests that expect a wrong result. Each of them must fail on the new binary, and no other may. */
export const CORRECTIONS: Correction[] = [];
