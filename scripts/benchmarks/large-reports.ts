/** A report is its suites joined and then wrapped. Each suite has 100 tests, of which the first fails. */
interface Shape {
  suite(name: string, tests: string[]): string;
  separator?: string;
  wrap(suites: string, count: number): string;
}

const TRACE = "at Cart.total(Cart.java:58) ".repeat(20);
const json = JSON.stringify;
const each = (tests: string[], write: (test: string, fails: boolean) => string, separator = "\n") =>
  tests.map((test, index) => write(test, index === 0)).join(separator);
const failure = (fails: boolean) => (fails ? `<failure><message>${TRACE}</message></failure>` : "");
const mochaTest = (name: string, title: string, fails: boolean) =>
  json({ title, fullTitle: `${name} ${title}`, err: fails ? { message: TRACE } : {} });

export const SHAPES: Record<string, Shape> = {
  junit: {
    suite: (name, tests) =>
      `<testsuite name="${name}">${each(tests, (test, fails) => `<testcase classname="${name}" name="${test}" time="0.01"${fails ? `><failure>${TRACE}</failure></testcase>` : "/>"}`)}</testsuite>`,
    wrap: (suites) => `<?xml version="1.0"?>\n<testsuites>${suites}</testsuites>`,
  },
  tap: {
    suite: (name, tests) =>
      `# Subtest: ${name}\n${each(tests, (test, fails) => `    ${fails ? "not " : ""}ok - ${name} ${test}`)}\n    1..100\nnot ok - ${name}`,
    wrap: (suites, count) => `${suites}\n1..${count}\n`,
  },
  trx: {
    suite: (name, tests) =>
      each(
        tests,
        (test, fails) => `<UnitTestResult testName="${name}.${test}" outcome="${fails ? "Failed" : "Passed"}"/>`,
      ),
    wrap: (suites) => `<TestRun><Results>${suites}</Results></TestRun>`,
  },
  nunit: {
    suite: (name, tests) =>
      `<test-suite name="${name}" result="Failed">${each(tests, (test, fails) => `<test-case fullname="${name}.${test}" result="${fails ? "Failed" : "Passed"}">${failure(fails)}</test-case>`)}</test-suite>`,
    wrap: (suites) => `<test-run>${suites}</test-run>`,
  },
  xunit: {
    suite: (name, tests) =>
      `<collection>${each(tests, (test, fails) => `<test type="${name}" name="${name}.${test}" result="${fails ? "Fail" : "Pass"}">${failure(fails)}</test>`)}</collection>`,
    wrap: (suites) => `<assemblies><assembly>${suites}</assembly></assemblies>`,
  },
  go: {
    suite(Package, tests) {
      const events = (Test: string, fails: boolean) =>
        ["run", "output", fails ? "fail" : "pass"].map((Action) =>
          json({ Action, Package, Test, Output: "=== RUN\n" }),
        );
      return `${each(tests, (test, fails) => events(test, fails).join("\n"))}\n${json({ Action: "fail", Package })}`;
    },
    wrap: (suites) => suites,
  },
  jest: {
    suite: (name, tests) =>
      `{"name":"${name}","assertionResults":[${each(tests, (title, fails) => json({ ancestorTitles: [name], title, status: fails ? "failed" : "passed", failureMessages: fails ? [TRACE] : [] }), ",")}]}`,
    separator: ",",
    wrap: (suites) => `{"testResults":[${suites}]}`,
  },
  mocha: {
    suite: (name, tests) => each(tests, (title, fails) => mochaTest(name, title, fails), ","),
    separator: ",",
    // Mocha lists every test twice, so half of the suites fill the size.
    wrap(suites) {
      const all = JSON.parse(`[${suites}]`);
      const tests = all.slice(0, 100 * Math.ceil(all.length / 200));
      const { failures, passes } = Object.groupBy(tests, ({ err }) => (err.message ? "failures" : "passes"));
      return json({ stats: {}, tests, failures, passes });
    },
  },
  ctrf: {
    suite: (suite, tests) =>
      each(
        tests,
        (name, fails) => json({ name, suite: [suite], status: fails ? "failed" : "passed", duration: 1 }),
        ",",
      ),
    separator: ",",
    wrap: (suites) => `{"reportFormat":"CTRF","results":{"tests":[${suites}]}}`,
  },
};

export function reportOfSize({ suite, separator = "\n", wrap }: Shape, bytes: number): string {
  const tests = Array.from({ length: 100 }, (_, index) => `adds item ${index} to the cart`);
  const suites: string[] = [];
  for (let size = 0; size < bytes; size += suites.at(-1).length)
    suites.push(suite(`shop.module${suites.length}.CartTest`, tests));
  return wrap(suites.join(separator), suites.length);
}
