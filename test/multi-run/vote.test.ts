import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { readHar } from "../../src/features/multi-run/formats/har.ts";
import { identity } from "../../src/features/multi-run/formats/report.ts";
import { routeOf } from "../../src/features/multi-run/formats/route.ts";
import { fold, OUTCOMES } from "../../src/features/multi-run/outcome.ts";
import { diffPersonas } from "../../src/features/multi-run/persona-diff.ts";
import { UnreadableReport } from "../../src/features/multi-run/record.ts";
import { makeResult } from "../../src/features/multi-run/result.ts";
import { vote } from "../../src/features/multi-run/vote.ts";
import { fixture } from "./support.ts";

const SEED = { seed: 5, numRuns: 300 };

const record = (index, outcome, more = {}) => ({
  ...{ index, outcome, missionOutcome: fold(outcome), findings: [], requests: {}, controls: [] },
  ...more,
});
const records = (endings: string, more = (_ending) => ({})) =>
  endings.split(" ").map((ending, index) => record(index + 1, ending, more(ending)));

test.each([
  ["clean clean defects-found", 2, 3, "clean"],
  ["clean defects-found hang", 2, 3, "intermittent"],
  ["clean defects-found", 1, 2, "intermittent"],
  ["clean defects-found crashed", 2, 3, "inconclusive"],
  ["clean crashed", 1, 2, "inconclusive"],
  ["clean defects-found", 2, 3, "inconclusive"],
  ["crashed crashed clean", 2, 3, "crashed"],
  ["hang hang clean", 2, 3, "hang"],
  ["clean clean hang", 3, 3, "intermittent"],
])("%s, with %d of %d to agree, is %s", (endings, minAgreement, repeat, outcome) => {
  expect(vote(records(endings), { minAgreement, repeat }).missionOutcome).toBe(outcome);
});

test.each([
  ["blocked blocked succeeded", "blocked", "defects-found"],
  ["blocked failed succeeded", "defects-found", "defects-found"],
  ["succeeded succeeded failed", "succeeded", "clean"],
  ["succeeded succeeded failed blocked", "intermittent", "intermittent"],
])("the goal endings %s are %s", (endings, outcome, missionOutcome) => {
  const runs = records(endings, (goalOutcome) => ({ goalOutcome }));
  expect(vote(runs, { minAgreement: 2, repeat: runs.length })).toMatchObject({
    outcome,
    goalOutcome: outcome,
    missionOutcome,
  });
});

test("the most severe persona sets the exit code, and nothing counts until all have finished", () => {
  const plan = { repeat: 1, minAgreement: 1, personas: ["a", "b", "c"].map((name) => ({ name })) };
  const all = Object.entries({ a: "clean", b: "hang", c: "defects-found" }).map(([persona, ending]) => ({
    persona,
    onBase: false,
    runs: records(ending),
  }));
  expect(makeResult(plan, all, {})).toMatchObject({ outcome: "mixed", missionOutcome: "hang", exitCode: 3 });
  all.pop();
  expect(makeResult(plan, all, {})).toMatchObject({ complete: false, outcome: "inconclusive", exitCode: 2 });
});

test("the diff finds refusals, and leaves out a persona that never saw the app", () => {
  const cell = (name, more) => vote([record(1, "clean", more)], { repeat: 1, minAgreement: 1 }, { name });
  const diff = diffPersonas([
    cell("admin", {
      requests: { "GET /bill": [200, 403], "GET /me": [200], "GET /users": [200] },
      controls: ["Delete"],
    }),
    cell("constructor", { requests: { "GET /bill": [401, 500], "GET /me": [304] }, sessionLost: "expired" }),
    cell("guest", { failureKind: "target-unreachable", missionOutcome: "inconclusive" }),
  ]);
  expect(diff).toMatchObject({
    rbacCandidates: [{ request: "GET /bill", denied: { constructor: [401] }, allowed: ["admin"] }],
    statusDiffs: [{ request: "GET /bill" }, { request: "GET /me" }],
    requestsOnlyIn: [{ item: "GET /users", presentFor: ["admin"], absentFor: ["constructor"] }],
    controlsOnlyIn: [{ item: "Delete" }],
    outcomeDiffers: false,
    sessionLost: { constructor: expect.stringContaining("expired") },
    notCompared: [{ persona: "guest", reason: "target-unreachable" }],
  });
});

test("whatever the order of runs, an item counts once a run and needs K of them", async () => {
  const run = fc.tuple(fc.constantFrom(...OUTCOMES), fc.array(fc.constantFrom("a", "b", "c", "__proto__")));
  await fc.assert(
    fc.property(fc.array(run, { minLength: 1 }), fc.nat(), (drawn, pick) => {
      const quorum = { repeat: drawn.length, minAgreement: 1 + (pick % drawn.length) };
      const runs = drawn.map(([outcome, items], index) =>
        record(index + 1, outcome, {
          findings: items.map((id) => ({ id })),
          controls: items,
          requests: Object.fromEntries(items.map((item) => [item, [200]])),
        }),
      );
      const cell = vote(runs, quorum);
      expect(vote(runs.toReversed(), quorum)).toEqual(cell);
      const seen = [...new Set(drawn.flatMap(([, items]) => items))].sort();
      const agreed = seen.filter((id) => drawn.filter(([, items]) => items.includes(id)).length >= quorum.minAgreement);
      expect(cell.findings.map(({ id }) => id).sort()).toEqual(agreed);
      expect([cell.controls, Object.keys(cell.requests)]).toEqual([agreed, agreed]);
      expect(cell.flaky).toHaveLength(seen.length - agreed.length);
    }),
    SEED,
  );
});

test.each([
  ["https://u:p@a.test:80/orders/42/?tab=2#x", "/orders/:id"],
  ["https://a.test", "/"],
  ["https://a.test?next=/x", "/"],
  ["/u/550E8400-E29B-41D4-A716-446655440000", "/u/:id"],
  ["/c/abcdefabcdef/abcdefabcde", "/c/:id/abcdefabcde"],
  ["/t/V1StGXR8_Z5jdHi6B/internationalization", "/t/:id/internationalization"],
  ["/item-7/order-deadbeef/my-order-12/v2/sign-in/-7", "/:id/:id/:id/v2/sign-in/-7"],
])("the route of %s is %s", (url, route) => {
  expect(routeOf(url)).toBe(route);
});

test("different names never share an identity", async () => {
  const names = fc.array(fc.string({ unit: fc.constantFrom(" > ", "\\", " ", ">"), maxLength: 2 }), {
    minLength: 1,
    maxLength: 3,
  });
  await fc.assert(
    fc.property(names, names, (a, b) => (identity("test", a) === identity("test", b)) === Bun.deepEquals(a, b)),
    { ...SEED, numRuns: 5000 },
  );
});

function readsOrExplains(read: () => unknown) {
  try {
    read();
  } catch (error) {
    expect(error).toBeInstanceOf(UnreadableReport);
  }
}

test("a status counts as a number or as text, and an aborted request has none", () => {
  const entries = [200, "403", 0, -1, "n/a", null].map((status) => ({
    request: { method: "GET", url: "/a" },
    response: { status },
  }));
  expect(readHar({ log: { entries } })).toEqual({ "GET /a": [200, 403] });
});

test("a HAR with any value replaced is read or explained", async () => {
  await fc.assert(
    fc.property(fc.nat(90), fc.jsonValue({ maxDepth: 2 }), (victim, other) => {
      let count = 0;
      readsOrExplains(() =>
        readHar(JSON.parse(fixture("visit.har"), (_, value) => (count++ === victim ? other : value))),
      );
    }),
    SEED,
  );
});
