import { type Fields, fields, isFields, list, number, strings, text } from "../../../os/json.ts";
import { UnreadableReport } from "../record.ts";
import { type CaseState, present, type Report, type ReportContext, statesFrom, type TestCase } from "./report.ts";

/** An entry of another shape could be a failure, so it is not passed over. */
function entriesOf(value: unknown, name: string): Fields[] {
  if (Array.isArray(value) && value.every(isFields)) return value;
  throw new UnreadableReport(`has no list of objects under "${name}"`);
}

function fileOf(path: unknown, { shorten }: ReportContext): string | undefined {
  return typeof path === "string" ? shorten(path) : undefined;
}

function requireListed(counted: unknown, cases: readonly TestCase[]): void {
  if (!((number(counted) ?? 0) > 0) || cases.some(({ state }) => state === "failed" || state === "retried")) return;
  throw new UnreadableReport("counts failures in its summary, and lists none");
}

const jestState = statesFrom({ passed: "passed", failed: "failed", skipped: "pending skipped todo disabled focused" });

/** `jest --json`, and vitest's `--reporter=json`. */
export function readJest(document: unknown, context: ReportContext): Report {
  const { testResults, wasInterrupted, success, numFailedTests } = fields(document);
  if (wasInterrupted === true) throw new UnreadableReport("says that the run was interrupted");
  const cases = entriesOf(testResults, "testResults").flatMap((suite) => {
    // A reporter of one's own is handed the second name of each pair.
    const file = fileOf(suite.name ?? suite.testFilePath, context);
    const tests = entriesOf(suite.assertionResults ?? suite.testResults, "assertionResults").map((test): TestCase => {
      const state = jestState(text(test.status));
      const [message] = [...strings(test.failureMessages), ...strings(test.retryReasons)];
      // Jest counts the tries, and vitest keeps their errors.
      const wasRetried = state === "passed" && ((number(test.invocations) ?? 1) > 1 || message !== undefined);
      const names = present([file, ...strings(test.ancestorTitles), text(test.title) || text(test.fullName)]);
      return { names, state: wasRetried ? "retried" : state, message };
    });
    const hasFailed = suite.status === "failed" || isFields(suite.testExecError);
    if (!hasFailed || tests.some(({ state }) => state === "failed")) return tests;
    const message = text(suite.message ?? suite.failureMessage);
    return [...tests, { names: [file ?? "(unnamed)"], state: "failed" as const, message, isSuite: true }];
  });
  requireListed(numFailedTests, cases);
  // As after an unhandled error, or too little coverage.
  if (success === false && cases.length > 0 && !cases.some(({ state }) => state === "failed")) {
    cases.push({ names: ["(the test run)"], state: "failed", isSuite: true, message: '"success" is false' });
  }
  return { cases };
}

/** `mocha --reporter json`. A test has no status there: it stands once in `tests`, and again in the list for its result. */
export function readMocha(document: unknown, context: ReportContext): Report {
  const report = fields(document);
  const keyOf = ({ file, fullTitle, title }: Fields): string => `${text(file)}\n${text(fullTitle) ?? text(title)}`;
  const listed = (name: string): Map<string, Fields[]> =>
    Map.groupBy(entriesOf(report[name] ?? [], name).toReversed(), keyOf);
  const lists = { passed: listed("passes"), skipped: listed("pending"), failed: listed("failures") };
  const caseOf = (test: Fields, state: CaseState): TestCase => ({
    names: present([fileOf(test.file, context), text(test.fullTitle) || text(test.title) || "(unnamed)"]),
    state: state === "passed" && (number(test.currentRetry) ?? 0) > 0 ? "retried" : state,
    message: text(fields(test.err).message) ?? text(fields(test.err).stack),
  });
  const cases = entriesOf(report.tests, "tests").map((test) => {
    const hasError = Object.keys(fields(test.err)).length > 0;
    const order = hasError ? (["failed", "passed"] as const) : (["passed", "skipped", "failed"] as const);
    const state = order.find((name) => lists[name].get(keyOf(test))?.pop());
    return caseOf(test, state ?? (hasError ? "failed" : "skipped"));
  });
  // What is left failed outside a test: a hook, or an error that nothing caught.
  for (const failure of [...lists.failed.values()].flat()) cases.push({ ...caseOf(failure, "failed"), isSuite: true });
  requireListed(fields(report.stats).failures, cases);
  return { cases };
}

const ctrfState = statesFrom({ passed: "passed", failed: "failed", skipped: "skipped pending other" });

/** The Common Test Report Format. */
export function readCtrf(document: unknown, context: ReportContext): Report {
  const { tests, summary } = fields(fields(document).results);
  const cases = entriesOf(tests, "results.tests").map((test): TestCase => {
    const state = ctrfState(text(test.status));
    const tries = list(test.retryAttempts).map(fields);
    const wasRetried = test.flaky === true || (test.flaky !== false && (number(test.retries) ?? tries.length) > 0);
    const file = fileOf(test.filePath, context);
    const parameters = isFields(test.parameters) ? JSON.stringify(test.parameters) : undefined;
    return {
      // `suite` was one string in the format's early drafts, which reporters still write.
      names: present([...strings([test.suite].flat()), text(test.name) || "(unnamed)"]),
      state: state === "passed" && wasRetried ? "retried" : state,
      place: present([file, text(test.browser), text(test.device), parameters]).join(" "),
      message: text(test.message) ?? text(test.trace) ?? text(tries[0]?.message),
      file,
    };
  });
  requireListed(fields(summary).failed, cases);
  return { cases };
}
