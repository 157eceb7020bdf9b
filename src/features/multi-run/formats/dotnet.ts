import type { Fields } from "../../../os/json.ts";
import { type CaseState, present, type Report, requireShallow, statesFrom, type TestCase } from "./report.ts";
import { attribute, childrenOf, elementsAt, tagsIn, textAt } from "./xml.ts";

/** A test assembly's name and the folder above it, which is the framework that it was built for. */
function assemblyName(path: string | undefined): string | undefined {
  return path?.split(/[\\/]/).slice(-2).join("/");
}

/** Runners differ in whether a test's name starts with its class. */
function namesOf(className: string | undefined, name = "(unnamed)"): string[] {
  return present([className, className && name.startsWith(`${className}.`) ? name.slice(className.length + 1) : name]);
}

const trxState = statesFrom({
  passed: "passed passedbutrunaborted completed warning",
  failed: "failed error timeout aborted notrunnable",
  skipped: "notexecuted inconclusive pending inprogress disconnected",
});

/** Visual Studio's results, as `dotnet test --logger trx` writes them. */
export function readTrx(document: Fields): Report {
  const [run = {}] = childrenOf(document, "TestRun");
  const definitions = elementsAt(run, "TestDefinitions", "UnitTest");
  const methods = new Map(definitions.map((test) => [attribute(test, "@id"), childrenOf(test, "TestMethod")[0]]));
  const casesIn = (list: Fields, depth: number): TestCase[] =>
    tagsIn(list)
      .flatMap((tag) => childrenOf(list, tag))
      .flatMap((result) => {
        requireShallow(depth);
        const method = methods.get(attribute(result, "@testId"));
        const own = {
          // Older runners put the assembly and its version after a comma.
          names: namesOf(attribute(method, "@className")?.replace(/, .*/s, ""), attribute(result, "@testName")),
          // The schema's default, which MSTest leaves out.
          state: trxState(attribute(result, "@outcome") ?? "Error"),
          place: assemblyName(attribute(method, "@codeBase")),
          message: textAt(result, "Output", "ErrorInfo", "Message"),
        };
        // The rows of a data-driven test, or the steps of an ordered one.
        const rows = childrenOf(result, "InnerResults").flatMap((inner) => casesIn(inner, depth + 1));
        if (rows.length === 0) return own;
        return own.state === "failed" && !hasFailure(rows) ? [...rows, { ...own, isSuite: true }] : rows;
      });
  const cases = childrenOf(run, "Results").flatMap((results) => casesIn(results, 0));
  const [summary = {}] = childrenOf(run, "ResultSummary");
  // A test host that crashes leaves only passes behind, and says so here.
  if (/^(failed|error|aborted|timeout)$/i.test(attribute(summary, "@outcome") ?? "") && !hasFailure(cases)) {
    const error = elementsAt(summary, "RunInfos", "RunInfo").find((info) => attribute(info, "@outcome") === "Error");
    cases.push({ names: ["(the test run)"], state: "failed", isSuite: true, message: error && textAt(error, "Text") });
  }
  return { cases };
}

function hasFailure(cases: readonly TestCase[]): boolean {
  return cases.some(({ state }) => state === "failed");
}

const nunitResult = statesFrom({
  passed: "passed warning success true",
  failed: "failed failure error cancelled notrunnable false",
  skipped: "skipped ignored inconclusive",
});

/** NUnit 3 has `result` and `label`, 2.5 has `result`, and earlier versions only `success` and `executed`. */
function nunitState(element: Fields): CaseState {
  if (attribute(element, "@label") === "Invalid") return "failed";
  const executed = attribute(element, "@executed")?.toLowerCase();
  const unsaid = element.failure !== undefined ? "failed" : executed === "true" ? "passed" : "skipped";
  // Some tools add the site, as in `Failed(Child)`.
  const word = attribute(element, "@result")?.replace(/\(.*/, "") ?? attribute(element, "@success");
  const state = word === undefined ? unsaid : nunitResult(word);
  return state === "passed" && executed === "false" ? "skipped" : state;
}

export function readNunit(document: Fields): Report {
  const cases: TestCase[] = [];
  let failures = 0;
  const visit = (tag: string, element: Fields, place: string | undefined, depth: number): void => {
    requireShallow(depth);
    const name = attribute(element, "@fullname") ?? attribute(element, "@name");
    const isAssembly = attribute(element, "@type") === "Assembly";
    const before = failures;
    for (const key of ["test-run", "test-results", "results", "test-suite", "test-case"]) {
      for (const child of childrenOf(element, key))
        visit(key, child, isAssembly ? assemblyName(name) : place, depth + 1);
    }
    const isSuite = tag !== "test-case";
    const state = nunitState(element);
    // A suite fails with any of its tests. Its teardown comes after them, so that failure is its own.
    if (isSuite && (state !== "failed" || (failures > before && attribute(element, "@site") !== "TearDown"))) return;
    if (state === "failed") failures++;
    const names = [(isAssembly ? assemblyName(name) : name) ?? (isSuite ? "(the test run)" : "(unnamed)")];
    cases.push({ names, state, place, isSuite: isSuite || undefined, message: textAt(element, "failure", "message") });
  };
  visit("", document, undefined, 0);
  return { cases };
}

const xunitState = statesFrom({ passed: "pass", failed: "fail", skipped: "skip notrun" });

/** xUnit.net groups tests by `collection`, and before version 2 by `class`. */
export function readXunit(document: Fields): Report {
  const assemblies = [...elementsAt(document, "assemblies", "assembly"), ...childrenOf(document, "assembly")];
  const cases = assemblies.flatMap((assembly): TestCase[] => {
    const place = assemblyName(attribute(assembly, "@name"));
    const groups = [assembly, ...childrenOf(assembly, "collection"), ...childrenOf(assembly, "class")];
    const tests = groups.flatMap((group) => childrenOf(group, "test"));
    // Failures outside any test, such as a fixture's clean-up.
    const errors = [...elementsAt(assembly, "errors", "error"), ...groups.filter(({ failure }) => failure)];
    return [
      ...tests.map((test) => ({
        names: namesOf(attribute(test, "@type"), attribute(test, "@name")),
        state: xunitState(attribute(test, "@result")),
        place,
        message: textAt(test, "failure", "message"),
        file: attribute(test, "@source-file"),
      })),
      ...errors.map((error) => ({
        names: present([attribute(error, "@name"), attribute(error, "@type") ?? "error"]),
        state: "failed" as const,
        place,
        message: textAt(error, "failure", "message"),
        isSuite: true,
      })),
    ];
  });
  return { cases };
}
