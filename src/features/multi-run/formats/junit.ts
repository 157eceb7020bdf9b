import { type Fields, text } from "../../../os/json.ts";
import { joinTries } from "./cases.ts";
import { type CaseState, type Report, type ReportContext, requireShallow, type TestCase } from "./report.ts";
import { attribute, childrenOf, tagsIn } from "./xml.ts";

/** googletest and CTest mark such a test with an attribute, and no element. */
const DID_NOT_RUN = /^(not_?run|disabled|skip(ped)?|ignored|suppressed|pending|untested)$/i;
const FAILURES = ["failure", "error"];
const FAILED_TRIES = ["flakyFailure", "flakyError"];

function didNotRun(word: string | undefined): boolean {
  return word !== undefined && DID_NOT_RUN.test(word);
}

function firstOf(element: Fields, tags: readonly string[]): Fields | undefined {
  const tag = tags.find((name) => element[name] !== undefined);
  return tag === undefined ? undefined : childrenOf(element, tag)[0];
}

/** As in Jenkins, `skipped` outranks a failure: that is how a failing to-do is written. An `error` is never expected. */
function stateOf(element: Fields): CaseState {
  const result = attribute(element, "@result");
  if (element.error !== undefined) return "failed";
  // googletest says itself that a test ran to its end, though it asked to be skipped after a failure.
  if (element.skipped !== undefined && result !== "completed") return "skipped";
  if (element.failure !== undefined) return "failed";
  if (element.skipped !== undefined || didNotRun(result) || didNotRun(attribute(element, "@status"))) return "skipped";
  return firstOf(element, FAILED_TRIES) ? "retried" : "passed";
}

/** `suites` names the suites around it, from the outermost. */
function caseOf(element: Fields, suites: string): TestCase {
  const state = stateOf(element);
  const failure = state === "passed" ? undefined : (firstOf(element, FAILURES) ?? firstOf(element, FAILED_TRIES));
  const file = attribute(element, "@file");
  const [className, name = "(unnamed)"] = [attribute(element, "@classname"), attribute(element, "@name")];
  return {
    names: className ? [className, name] : [name],
    state,
    place: within(suites, file),
    message: failure && (attribute(failure, "@message") || text(failure["#text"]) || attribute(failure, "@type")),
    file,
    // pytest writes a second case for a failed teardown, and one for each rerun.
    isUniquelyNamed: suites === "pytest",
  };
}

function within(outer: string, name: string | undefined): string {
  return outer && name ? `${outer} > ${name}` : outer || (name ?? "");
}

/** Reads cases at any depth, and ignores the counts in the headers. */
export function readJunit(document: Fields, context: ReportContext): Report {
  const cases: TestCase[] = [];
  const lines = new Map<TestCase, string>();
  let failures = 0;
  const visit = (tag: string, element: Fields, suites: string, depth: number): void => {
    requireShallow(depth);
    const [casesBefore, failuresBefore] = [cases.length, failures];
    for (const key of tagsIn(element)) {
      if (typeof element[key] === "string" && key !== "testcase") continue;
      const inner = tag === "testsuite" || tag === "testcase" ? within(suites, attribute(element, "@name")) : suites;
      for (const child of childrenOf(element, key)) visit(key, child, inner, depth + 1);
    }
    if (tag !== "testcase" && tag !== "testsuite") return;
    const own = caseOf(element, suites);
    if (tag === "testsuite" || cases.length > casesBefore) {
      // Jenkins reads a suite's `error` as a class that failed to load. A `failure` may only repeat its tests'.
      const isOwn = element.error !== undefined || (element.failure !== undefined && failures === failuresBefore);
      if (!isOwn) return;
      Object.assign(own, { state: "failed", isSuite: true });
    }
    if (own.state === "failed") failures++;
    const line = attribute(element, "@line");
    if (line) lines.set(own, line);
    cases.push(own);
  };
  visit("", document, "", 0);
  return { cases: joinTries(cases, (one) => JSON.stringify([one.names, one.place, lines.get(one)]), context) };
}
