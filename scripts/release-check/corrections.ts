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
export const CORRECTIONS: Correction[] = [
  {
    release: "0.1.0",
    file: "test/memo/memo.test.ts",
    test: "a hit replays both streams byte for byte in another work tree, and says so in one line",
    reason: "Data on stdin was dropped in silence, so a check of nothing could pass. It now gets a warning.",
  },
  {
    release: "0.1.0",
    file: "test/memo/inputs.test.ts",
    test: "a pattern that matches nothing is a usage error, and nothing runs",
    reason: "A glob skipped the ignored files that it matched, so an edit to .env.local was a hit under '.env*'.",
  },
  {
    release: "0.1.0",
    file: "test/memo/inputs.test.ts",
    test: "the files of submodules and nested repositories count, by their own ignore rules",
    reason: "The same: 'sub/*' skipped an ignored file that it matched.",
  },
  {
    release: "0.1.0",
    file: "test/governor/gate.test.ts",
    test: "waiters go on, one at a time, when the whole folder is swept away",
    reason: "A waiter started beside the holder, past the limit. The holder now puts its records back.",
  },
  {
    release: "0.1.0",
    file: "test/docs.test.ts",
    test: "the README's transcripts are what happens",
    reason: "A join did not say whether it added, changed or deleted a file. It now does, in one more line on stderr.",
  },
];
