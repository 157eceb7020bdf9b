import { fields, text } from "../../../os/json.ts";
import { clip, LIMITS } from "../limits.ts";
import { UnreadableReport } from "../record.ts";
import { joinTries } from "./cases.ts";
import { type CaseState, parseJson, present, type Report, type ReportContext, type TestCase } from "./report.ts";

/** The start of an event of `go test -json`. */
export const GO_EVENT = /^\{\s*("(Time|ImportPath|Package|Test)"\s*:\s*"[^"\n]*"\s*,\s*)*"Action"\s*:\s*"[a-z]/m;
/** Before Go 1.24, a package that does not build gets this line and no event. */
const BUILD_FAILURE = /^FAIL\s+(\S+) \[(build|setup) failed\]/;
const CACHED = /"Output":"ok +\\t[^"\\]*\\t\(cached\)/;
const FRAMING = /^\s*(=== [A-Z]+ |--- [A-Z]+: |(FAIL|PASS)\s*$|FAIL\t)/;
const ENDINGS = new Map<unknown, CaseState>([
  ["pass", "passed"],
  ["bench", "passed"],
  ["fail", "failed"],
  ["skip", "skipped"],
]);

/** A test, or a package, from its first event on. */
interface Started {
  name?: string;
  parent?: Started;
  state?: CaseState;
  isPaused?: boolean;
  hasChild?: boolean;
  output: string;
}

interface Package extends Started {
  tests: Started[];
  /** The latest start of each name, since `-count` runs a test again. */
  byName: Map<string, Started>;
}

function startTest(owner: Package, name: string): Started {
  let parent: Started | undefined;
  // A subtest's own name may hold slashes too.
  for (let end = name.length; !parent && end > 0; ) {
    end = name.lastIndexOf("/", end - 1);
    if (end > 0) parent = owner.byName.get(name.slice(0, end));
  }
  if (parent) parent.hasChild = true;
  const test = { name, parent, output: "" };
  owner.tests.push(test);
  owner.byName.set(name, test);
  return test;
}

/** A test that never ended was running when its package died, unless it was waiting for its turn. */
function stateOf({ state, isPaused, name }: Started, owner: Package): CaseState {
  if (state) return state;
  // A benchmark gets no event for its end.
  if (name?.startsWith("Benchmark")) return owner.state === "passed" ? "passed" : "skipped";
  return owner.state === "failed" && !isPaused ? "failed" : "skipped";
}

function casesOf(owner: Package, packageName: string): TestCase[] {
  const explained = new Set<Started>();
  const cases: TestCase[] = [];
  // Children first: a failed subtest is the finding, and not the test or the package that fails with it.
  for (const test of [...owner.tests.toReversed(), owner]) {
    const state = stateOf(test, owner);
    if (state === "failed") explained.add(test.parent ?? (test === owner ? { output: "" } : owner));
    if (state === "failed" && explained.has(test)) continue;
    const names = present([packageName, test.name]);
    const isSuite = test.hasChild || test === owner || undefined;
    const message = test.output || owner.output;
    cases.push({ names: names.length > 0 ? names : ["(the package)"], state, message, isSuite, isUniquelyNamed: true });
  }
  return cases.reverse();
}

export function readGo(stream: string, context: ReportContext): Report {
  const packages: [string, Package][] = [];
  const open = new Map<string, Package>();
  const builds = new Map<unknown, string>();
  const append = (known = "", more = ""): string =>
    known.length > LIMITS.messageLength || FRAMING.test(more) ? known : known + more;
  const packageOf = (name: string): Package => {
    const known = open.get(name);
    if (known) return known;
    const made = { output: "", tests: [], byName: new Map() };
    packages.push([name, made]);
    open.set(name, made);
    return made;
  };
  for (const [line] of stream.matchAll(/[^\n]+/g)) {
    const unbuilt = BUILD_FAILURE.exec(line)?.[1];
    if (unbuilt) packages.push([unbuilt, { state: "failed", output: line, tests: [], byName: new Map() }]);
    if (!/^\{\s*("|$)/.test(line)) continue;
    const event = fields(parseJson(line));
    const { Action: action, ImportPath: build } = event;
    if (action === "build-output") builds.set(build, append(builds.get(build), text(event.Output)));
    if (typeof action !== "string" || action.startsWith("build-")) continue;
    const [packageName, name] = [text(event.Package) ?? "", text(event.Test)];
    const owner = packageOf(packageName);
    const subject = name ? (action !== "run" && owner.byName.get(name)) || startTest(owner, name) : owner;
    const ending = ENDINGS.get(action);
    if (action === "output") subject.output = append(subject.output, text(event.Output));
    if (action === "pause" || action === "cont") subject.isPaused = action === "pause";
    if (!ending) continue;
    // A goroutine can still fail a test that has passed, but a later event never undoes a failure.
    if (subject.state !== "failed") subject.state = ending;
    if (subject.state !== "failed") subject.output = "";
    if (subject !== owner) continue;
    owner.output = builds.get(event.FailedBuild) ?? owner.output;
    open.delete(packageName);
  }
  for (const name of open.keys()) {
    throw new UnreadableReport(`has no result for the package ${clip(name, 200)}, so it may be cut short`);
  }
  if (packages.length === 0) throw new UnreadableReport("holds no package's result, so it may be cut short");
  const cases = packages.flatMap(([name, owner]) => casesOf(owner, name));
  return { cases: joinTries(cases, ({ names }) => names.join("\n"), context), isReplayed: CACHED.test(stream) };
}
