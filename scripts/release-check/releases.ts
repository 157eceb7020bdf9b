export interface Release {
  version: string;
  commit: string;
  /** Its tests that never start `dist/drover`, and so say nothing about a later binary. */
  withoutBinary: { files: string[]; tests: string[] };
}

export const FIRST_RELEASE: Release = {
  version: "0.1.0",
  commit: "d5eedade49ff8b522920ea94e457fa1b6fb613ae",
  withoutBinary: {
    files: [
      "test/cli/parsing.test.ts",
      "test/governor/decisions.test.ts",
      "test/imports.test.ts",
      "test/judge/reply.test.ts",
      "test/judge/rules.test.ts",
      "test/judge/tournament.test.ts",
      "test/multi-run/vote.test.ts",
      "test/os/platform.test.ts",
      "test/replica/decisions.test.ts",
      "test/report/shared.test.ts",
    ],
    tests: [
      "the winner depends on neither the order nor the names of the candidates",
      "judges that always say A, or always B, never make a winner",
      "a candidate that did not pass a check never wins, though every judge prefers it",
      "the soak finds a fault that was planted",
      "every sabotage still fits the source",
    ],
  },
};

/** Every release, oldest first. A new binary must work with what each of them stored. */
export const RELEASES: Release[] = [FIRST_RELEASE];
