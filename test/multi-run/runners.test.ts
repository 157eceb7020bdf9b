import { describe, expect, test } from "bun:test";
import { useSandboxes } from "../support/sandbox.ts";
import { DOTNET, fixture, ids, multiRun, outcomes, replay } from "./support.ts";

const sandbox = useSandboxes();

const counts = (total, failed, skipped) => ({ total, failed, skipped });
const READINGS = {
  "go.jsonl": [
    "go",
    counts(5, 2, 1),
    ["shop/broken", "shop/cart > TestTotals/two_items", "shop/panics > TestQuits"],
    [],
  ],
  "jest.json": [
    "jest",
    counts(6, 2, 2),
    ["jest/broken.test.js", "jest/cart.test.js > cart > saves", "jest/cart.test.js > user > saves"],
    ["jest/retry.test.js > connects"],
  ],
  "vitest.json": [
    "jest",
    counts(7, 2, 3),
    [
      "vitest/broken.test.js",
      "vitest/cart.test.js > cart > saves",
      "vitest/cart.test.js > user > saves",
      "vitest/hook.test.js",
    ],
    ["vitest/retry.test.js > connects"],
  ],
  "mocha.json": [
    "mocha",
    counts(5, 2, 1),
    ["mocha/cart.js > cart saves", 'mocha/cart.js > db "before all" hook for "reads"', "mocha/cart.js > user saves"],
    ["mocha/cart.js > cart connects"],
  ],
  "ctrf.json": [
    "ctrf",
    counts(6, 2, 2),
    ["cart.test.js > cart > cart saves", "cart.test.js > user > user saves"],
    ["retry.test.js > connects"],
  ],
  "node.xml": ["junit", counts(4, 2, 1), ["test > saves (cart)", "test > saves (user)"], []],
  "pytest.xml": ["junit", counts(6, 2, 1), ["test_cart > test_totals"], []],
  "gtest.xml": ["junit", counts(6, 2, 3), ["Cart > FailsThenSkips", "Cart > Totals"], []],
  trx: ["trx", counts(5, 2, 1), ["Shop.Cart > Hangs", "Shop.Cart > Totals (2)"], []],
  nunit3: ["nunit", counts(4, 1, 2), ["Shop.Cart", "Shop.Cart.Totals"], []],
  nunit2: ["nunit", counts(3, 1, 1), ["Shop.Cart.Totals"], []],
  xunit: ["xunit", counts(4, 1, 2), ["Shop.Cart > Totals", "Shop.Db > test-class-cleanup"], []],
};

describe.each(Object.entries(READINGS))("%s", (name, [format, tests, agreed, flaky]) => {
  const text = DOTNET[name] ?? fixture(`recorded/${name}`);

  test("reads the same from a file or amid other output, named or detected, however it was saved", async () => {
    const box = sandbox();
    const local = text.replaceAll('"/shop/', `"${box.work}/`);
    const texts = [local, `\ufeff${local.replaceAll("\n", "\r\n\r\n")}`];
    for (const flags of [[], ["--format", format]]) {
      for (const [given, flag] of [[texts, "--report"], [[...texts, `> shop test\n{"level":1}\n${local}\nDone\n`]]]) {
        const { result, runs } = await replay(box, given, flags, flag);
        expect(runs).toMatchObject(given.map(() => ({ format, tests, outcome: "defects-found" })));
        expect([result.findings, result.flaky].map((all) => all.map(({ title }) => title).sort())).toEqual([
          agreed,
          flaky,
        ]);
      }
    }
  });

  test("cut short is crashed", async () => {
    const whole = text.trimEnd();
    const cuts = Array.from({ length: 12 }, (_, step) => whole.slice(0, 70 + ((whole.length - 71) * step) / 11));
    for (const flag of [undefined, "--report"]) {
      const { runs } = await replay(sandbox(), cuts, [], flag);
      expect(runs).toMatchObject(
        cuts.map(() => ({ outcome: "crashed", reason: expect.stringContaining("cut short") })),
      );
    }
  });
});

const go = (...events) =>
  events.map(([Action, Test]) => `${JSON.stringify({ Action, Package: "p", Test })}\n`).join("");
const jest = (more) =>
  JSON.stringify({
    numTotalTests: 1,
    testResults: [{ name: "a", assertionResults: [{ title: "t", status: "passed" }] }],
    ...more,
  });
const sarifRun = (run) => JSON.stringify({ version: "2.1.0", runs: [{ results: [], ...run }] });

test("a report that proves nothing is crashed, with the cause", async () => {
  const causes = [
    ["1..3\nok 1\nok 2\nok 2\n", "has test 2 where 3 is due"],
    ["1..1\nok 1\n1..1\n", "more than one plan"],
    ["TAP version 12\n1..1\nok 1\n", "only 13 and 14"],
    ["1..1\nnot \nok 1\n", "on another line"],
    ["ok 1\n1..1 # done\n", "comment on its plan"],
    ["ok 1\n1..2\nok 2\n", "after its closing plan"],
    ["1..1\nTAP version 13\nok 1\n", "version after its start"],
    [go(["run", "TestA"], ["pass", "TestA"]), "no result for the package p"],
    [go(["skip"]), "holds no tests"],
    [jest({ wasInterrupted: true }), "interrupted"],
    [jest({ numFailedTests: 1 }), "counts failures in its summary"],
    [jest().replace("passed", "great"), 'unknown result "great"'],
    ['{"reportFormat":"CTRF","results":{"tests":[{"name":"a"}]}}', "no result"],
    [DOTNET.xunit.replace('"Pass"', '"Maybe"'), 'unknown result "Maybe"'],
    [
      sarifRun({ invocations: [{ toolExecutionNotifications: [{ level: "error", message: { text: "no disk" } }] }] }),
      "no disk",
    ],
    [sarifRun({ externalPropertyFileReferences: { results: [{}] } }), "external property files"],
    ["<testng-results/>", "is TestNG's XML, not a format that drover reads"],
    ["<project/>", "is XML with the root <project>"],
    ['{"examples":[]}', "is RSpec's JSON"],
  ];
  const { runs } = await replay(
    sandbox(),
    causes.map(([text]) => text),
    [],
    "--report",
  );
  expect(runs).toMatchObject(
    causes.map(([, cause]) => ({ outcome: "crashed", reason: expect.stringContaining(cause) })),
  );
});

test("a failure outside any test is a finding", async () => {
  const texts = {
    "test:(the test run)": jest({ success: false }),
    "test:CartTest": '<testsuite name="CartTest"><error message="no class Db"/></testsuite>',
    "test:old": `${go(["run", "TestA"], ["pass", "TestA"], ["pass"])}FAIL\told [build failed]\n`,
    "test:p": go(["run", "TestA"], ["pause", "TestA"], ["fail"]),
  };
  const aborted =
    '<TestRun><Results><UnitTestResult testName="a" outcome="Passed"/></Results><ResultSummary outcome="Aborted"/></TestRun>';
  const { runs } = await replay(sandbox(), [...Object.values(texts), aborted]);
  expect(runs.map((run) => ids(run.findings))).toEqual(
    [...Object.keys(texts), "test:(the test run)"].map((id) => [id]),
  );
  expect(runs[3].tests).toEqual(counts(1, 0, 1));
});

test("a file in another format than the one named is called that", async () => {
  for (const flag of [undefined, "--report"]) {
    const { runs } = await replay(sandbox(), [DOTNET.trx, jest(), "1..1\nok 1\n"], ["--format", "junit"], flag);
    expect(runs.map((run) => run.reason.replace(/.* is /, ""))).toEqual([
      "TRX, not JUnit XML (use --format trx)",
      "Jest's JSON, not JUnit XML (use --format jest)",
      "TAP, not JUnit XML (use --format tap)",
    ]);
  }
});

test("each package of a workspace may print a report, and none is lost", async () => {
  const { runs } = await replay(sandbox(), [
    `${jest().replace("passed", "failed")}\n> next\n${jest().replace('"a"', '"b"')}\n`,
  ]);
  expect(runs[0]).toMatchObject({ tests: counts(2, 1, 0), findings: [{ id: "test:a > t" }] });
});

test("only TODO excuses a `not ok`, and it excuses the subtests too", async () => {
  const texts = [
    "1..1\nnot ok 1 # SKIP\n",
    "1..1\nnot ok 1 - a # b # TODO\n",
    "    not ok 1\n    1..1\nnot ok 1 # TODO\n1..1\n",
  ];
  expect(outcomes((await replay(sandbox(), texts)).runs)).toEqual(["defects-found", "defects-found", "clean"]);
});

test("a test that did not run is not counted as passed", async () => {
  const cases = [
    'status="disabled"/>',
    'status="notrun"/>',
    'result="suppressed"/>',
    "><skipped/><failure/></testcase>",
  ];
  const { runs } = await replay(sandbox(), [
    `<testsuite>${cases.map((end, n) => `<testcase name="${n}" ${end}`).join("")}</testsuite>`,
  ]);
  expect(runs[0]).toMatchObject({ outcome: "clean", tests: counts(4, 0, 4) });
});

test("a vote on exit codes says so, and a headline does not hide a flake", async () => {
  const box = sandbox();
  const script = ["--repeat", "3", "sh", "-c", "test $DROVER_RUN != 2"];
  const { stdout } = await box.drover(["multi-run", "--out", "out", ...script]);
  expect(stdout).toMatch(/^clean, but flaky: [\s\S]*a vote on exit codes alone/);
  expect(box.read("out/report.html")).toContain("<title>clean, but flaky");
  expect((await multiRun(box, script)).result).toMatchObject({ missionOutcome: "clean", exitCodesOnly: true });
  expect((await box.drover(["multi-run", "printf", "1..1\\nok 1\\n"])).stdout).toMatch(/^clean: (?![\s\S]*alone)/);
});

test("results that Go replays from its cache get a warning", async () => {
  const box = sandbox();
  const cached = JSON.stringify({ Action: "output", Package: "p", Output: "ok  \tp\t(cached)\n" });
  box.write("events", `${go(["run", "TestA"], ["pass", "TestA"])}${cached}\n${go(["pass"])}`);
  expect((await box.drover(["multi-run", "cat", "events"])).stdout).toContain("from its cache in 1 run");
});
