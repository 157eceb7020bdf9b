import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { replayRule, sideOf } from "../../src/features/judge/rules.ts";

const SEED = { seed: 6, numRuns: 2000 };
const reading = fc.constantFrom("a", "b", "tie", "unreadable", "error");
const panel = fc.array(fc.record({ ab: reading, ba: reading }), { minLength: 1, maxLength: 5 });
const replay = (rule, judges) => replayRule(rule, judges.length, ({ judge, order }) => judges[judge][order]);
const both = (side) => ({ ab: side, ba: side });

test("a pool that skips calls gives what asking everyone gives", async () => {
  const property = fc.property(panel, (judges) => {
    const all = judges.flatMap(({ ab, ba }) => [ab, ba]);
    const [a, b, ties] = ["a", "b", "tie"].map((wanted) => all.filter((side) => side === wanted).length);
    const byEveryone = a + b + ties <= all.length / 2 ? "unanswered" : a > b ? "a" : b > a ? "b" : "level";
    expect(replay("pool", judges).result).toBe(byEveryone);
  });
  await fc.assert(property, SEED);
});

test("a cascade stops at the first judge that is steady in both orders", async () => {
  const property = fc.property(panel, (judges) => {
    const steady = judges.findIndex(({ ab, ba }) => ab === ba && (ab === "a" || ab === "b"));
    const { result, calls } = replay("cascade", judges);
    expect(calls).toBe(2 * (steady < 0 ? judges.length : steady + 1));
    expect(steady < 0 ? ["level", "unanswered"] : [judges[steady].ab]).toContain(result);
  });
  await fc.assert(property, SEED);
});

test("swapping the sides swaps the result", async () => {
  const property = fc.property(fc.constantFrom("pool", "cascade"), panel, (rule, judges) => {
    const swapped = judges.map(({ ab, ba }) => ({ ab: sideOf(ba, "ba"), ba: sideOf(ab, "ba") }));
    expect(replay(rule, swapped).result).toBe(sideOf(replay(rule, judges).result, "ba"));
  });
  await fc.assert(property, SEED);
});

test.each([
  ["pool", [both("a")], "a", 2],
  ["pool", [both("a"), both("a"), both("b")], "a", 4],
  ["pool", [{ ab: "a", ba: "error" }], "unanswered", 2],
  ["pool", [both("a"), both("error")], "unanswered", 4],
  ["pool", [both("error"), both("unreadable"), both("a")], "unanswered", 4],
  ["pool", [{ ab: "b", ba: "tie" }], "b", 2],
  ["cascade", [both("tie"), { ab: "a", ba: "b" }], "level", 4],
  ["cascade", [both("error"), both("tie")], "unanswered", 4],
  ["cascade", [both("error"), both("b"), both("a")], "b", 4],
])("%s on %j gives %s in %d calls", (rule, judges, result, calls) => {
  expect(replay(rule, judges)).toEqual({ result, calls });
});
