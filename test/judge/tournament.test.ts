import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { mostPairs, runTournament } from "../../src/features/judge/tournament.ts";

const entrants = (hashes, counts = {}) => [...hashes].map((hash) => ({ hash, count: counts[hash] ?? 1 }));
/** Results by pair, such as { ab: "level" }; any other pair goes to the later letter. */
const by = (results) => async (a, b) => ({ result: results[[a.hash, b.hash].sort().join("")] ?? later(a, b) });
const later = (a, b) => (a.hash > b.hash ? "a" : "b");

test("the best of any field wins, within the promised number of pairs", async () => {
  for (let size = 1; size <= 26; size++) {
    const field = entrants("abcdefghijklmnopqrstuvwxyz".slice(0, size));
    const { winner, matches } = await runTournament(field, by({}));
    expect(winner).toBe(field.at(-1));
    expect(matches.length).toBe(size <= 4 ? (size * (size - 1)) / 2 : size - 1);
    for (let more = size; more <= 26; more++) expect(mostPairs(more)).toBeGreaterThanOrEqual(matches.length);
  }
});

test("a circle of wins has no winner", async () => {
  expect((await runTournament(entrants("abc"), by({ ac: "a" }))).winner).toBeUndefined();
});

test("an unanswered pair matters only if it could change the winner", async () => {
  expect((await runTournament(entrants("abc"), by({ ab: "unanswered" }))).winner?.hash).toBe("c");
  expect((await runTournament(entrants("abc"), by({ ac: "unanswered", ab: "level" }))).winner).toBeUndefined();
  expect((await runTournament(entrants("abc"), by({ ac: "level", ab: "level" }))).winner?.hash).toBe("c");
});

test("a winner of a field with open pairs also wins however they would have gone", async () => {
  const outcomes = (...results) => fc.array(fc.constantFrom(...results), { minLength: 40, maxLength: 40 });
  const property = fc.asyncProperty(
    fc.integer({ min: 2, max: 6 }),
    outcomes("a", "b", "a", "b", "level", "unanswered", "unfinished"),
    outcomes("a", "b", "level"),
    async (size, seen, truth) => {
      const field = entrants("012345".slice(0, size));
      const place = (a, b) => 6 * Number(a.hash) + Number(b.hash);
      const { winner } = await runTournament(field, async (a, b) => ({ result: seen[place(a, b)] }));
      const filled = await runTournament(field, async (a, b) => ({
        result: (seen[place(a, b)].startsWith("un") ? truth : seen)[place(a, b)],
      }));
      if (winner) expect(filled.winner).toBe(winner);
    },
  );
  await fc.assert(property, { seed: 6, numRuns: 1000 });
});

test("before the final, a level pair advances the one produced more often, else the lower hash", async () => {
  const { matches } = await runTournament(entrants("abcde", { b: 2 }), by({ ab: "level", cd: "level" }));
  expect(matches.slice(0, 2).map(({ tieBreak }) => [tieBreak.advanced.hash, tieBreak.by])).toEqual([
    ["b", "count"],
    ["c", "hash"],
  ]);
});

test("a level final has no winner, and an unanswered pair ends a knockout", async () => {
  expect((await runTournament(entrants("abcde", { a: 9 }), async () => ({ result: "level" }))).winner).toBeUndefined();
  const { winner, matches } = await runTournament(entrants("abcdef"), by({ ab: "unanswered" }));
  expect([winner, matches.length]).toEqual([undefined, 3]);
});
