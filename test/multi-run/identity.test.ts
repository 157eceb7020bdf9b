import { expect, test } from "bun:test";
import { useSandboxes } from "../support/sandbox.ts";
import { ids, multiRun, replay, sarif, suites } from "./support.ts";

const sandbox = useSandboxes();
const seen = ({ findings, flaky }) => Object.fromEntries([...findings, ...flaky].map(({ id, runs }) => [id, runs]));

test("tests with one name stay apart, and a name of its own keeps its id", async () => {
  const { result, runs } = await replay(sandbox(), [
    suites({ cart: "!saves !adds", user: "saves" }),
    suites({ cart: "saves", user: "!saves", moved: "!adds" }),
    // The namesake is missing here, and the id is still that of the other runs.
    suites({ cart: "!saves" }),
  ]);
  expect(seen(result)).toEqual({
    "test:test > adds": [1, 2],
    "test:test > saves >> cart": [1, 3],
    "test:test > saves >> user": [2],
  });
  expect(ids(runs[2].findings)).toEqual(["test:test > saves >> cart"]);
});

test("in one suite, or in TAP, the order tells namesakes apart", async () => {
  const { result } = await replay(sandbox(), ["1..2\nnot ok 1 - a\nok 2 - a\n", "1..2\nok 1 - a\nnot ok 2 - a\n"]);
  expect(seen(result)).toEqual({ "test:a": [1], "test:a >> #2": [2] });
});

test("the same test in two modules' reports is two findings", async () => {
  const box = sandbox();
  box.write("r.xml", suites({ s: "!a" }));
  const script = 'cd "$DROVER_RUN_DIR"; for m in api web; do mkdir $m; cp "$OLDPWD/r.xml" $m/$$.xml; done';
  const { result } = await multiRun(box, ["--repeat", "2", "--report", "{run_dir}/*/*.xml", "sh", "-c", script]);
  expect(seen(result)).toEqual({ "test:test > a >> api: s": [1, 2], "test:test > a >> web: s": [1, 2] });
});

test.each([
  [{ s: "!a !a a" }, 0, "clean", 1],
  [{ s: "!a a" }, 1, "defects-found", 2],
  [{ s: "a !a" }, 0, "defects-found", 2],
  [{ s: "!a -a" }, 0, "defects-found", 2],
  [{ s: "!a", t: "a" }, 0, "defects-found", 2],
])("%j with exit %d is %s", async (all, exit, outcome, total) => {
  const box = sandbox();
  box.write("r.xml", suites(all));
  const { result, runs } = await multiRun(box, ["sh", "-c", `cat r.xml; exit ${exit}`]);
  expect(runs[0]).toMatchObject({ outcome, tests: { total } });
  expect([result.findings.length, result.flaky.length]).toEqual(outcome === "clean" ? [0, 1] : [1, 0]);
});

test("SARIF results that differ only by line stay apart, and a repeated one is one", async () => {
  const { result } = await replay(sandbox(), [sarif([3, 40]), sarif([40]), sarif([40, 40])]);
  expect(seen(result)).toEqual({ "sarif:R1 > a.c > m >> line 3": [1], "sarif:R1 > a.c > m >> line 40": [1, 2, 3] });
});

test("a fingerprint that two results share does not make them one", async () => {
  const results = (print, texts) =>
    sarif(
      texts.map(() => 3),
      () => ({ message: { text: texts.shift() }, fingerprints: { v1: print } }),
    );
  const shared = await replay(sandbox(), [results("00", ["eval", "exec"]), results("00", ["exec", "eval"])]);
  expect(shared.result.findings).toMatchObject([
    { title: "R1: eval (line 3)", seen: 2 },
    { title: "R1: exec (line 3 #2)", seen: 2 },
  ]);
  const absent = await replay(sandbox(), [results("requires login", ["eval"]), results("requires login", ["exec"])]);
  expect(absent.result.flaky).toHaveLength(2);
});
