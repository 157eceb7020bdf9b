import { type Fields, text } from "../../../os/json.ts";
import { joinTries } from "./cases.ts";
import { type CaseState, present, type Report, type ReportContext, type TestCase } from "./report.ts";
import { attribute, childrenOf, requireShallow, tagsIn } from "./xml.ts";

/** googletest and CTest mark such a test with an attribute, and no element. */
const DID_NOT_RUN = /^(not_?run|disabled|skip(ped)?|ignored|suppressed|pending|untested)$/i;
const FAILURES = ["failure", "error"];
const FAILED_TRIES = ["flakyFailure", "flakyError"];

function firstOf(element: Fields, tags: readonly string[]): Fields | undefined {
  const tag = tags.find((name) => element[name] !== undefined);
  return tag === undefined ? undefined : childrenOf(element, tag)[0];
}

/** As in Jenkins, `skipped` outranks a failure: that is how a failing to-do is written. An `error` is never expected. */
function stateOf(element: Fields): CaseState {
  const result = attribute(element, "result");
  if (element.error !== undefined) return "failed";
  // googletest says itself that a test ran to its end, though it asked to be skipped after a failure.
  if (element.skipped !== undefined && result !== "completed") return "skipped";
  if (element.failure !== undefined) return "failed";
  if ([attribute(element, "status"), result].some((word) => word && DID_NOT_RUN.test(word))) return "skipped";
  if (element.skipped !== undefined) return "skipped";
  return firstOf(element, FAILED_TRIES) ? "retried" : "passed";
}

function caseOf(element: Fields, suites: readonly string[]): TestCase {
  const failure = firstOf(element, FAILURES) ?? firstOf(element, FAILED_TRIES);
  const file = attribute(element, "file");
  const className = attribute(element, "classname");
  return {
    names: present([className, attribute(element, "name") ?? "(unnamed)"]),
    state: stateOf(element),
    place: present([...suites, file]).join(" > "),
    message: failure && (attribute(failure, "message") || text(failure["#text"]) || attribute(failure, "type")),
    file,
    // pytest writes a second case for a failed teardown, and one for each rerun.
    isUniquelyNamed: suites[0] === "pytest",
  };
}

/** Reads cases at any depth, and ignores the counts in the headers. */
export function readJunit(document: Fields, context: ReportContext): Report {
  const cases: TestCase[] = [];
  const lines = new Map<TestCase, string>();
  let failures = 0;
  const visit = (tag: string, element: Fields, suites: readonly string[], depth: number): void => {
    requireShallow(depth);
    const before = { cases: cases.length, failures };
    const inner = tag === "testsuite" || tag === "testcase" ? present([...suites, attribute(element, "name")]) : suites;
    for (const key of tagsIn(element)) {
      if (typeof element[key] === "string" && key !== "testcase") continue;
      for (const child of childrenOf(element, key)) visit(key, child, inner, depth + 1);
    }
    if (tag !== "testcase" && tag !== "testsuite") return;
    const own = caseOf(element, suites);
    if (tag === "testsuite" || cases.length > before.cases) {
      // Jenkins reads a suite's `error` as a class that failed to load. A `failure` may only repeat its tests'.
      const isOwn = element.error !== undefined || (element.failure !== undefined && failures === before.failures);
      if (!isOwn) return;
      Object.assign(own, { state: "failed", isSuite: true });
    }
    if (own.state === "failed") failures++;
    const line = attribute(element, "line");
    if (line) lines.set(own, line);
    cases.push(own);
  };
  visit("", document, [], 0);
  return { cases: joinTries(cases, (one) => JSON.stringify([one.names, one.place, lines.get(one)]), context) };
}
