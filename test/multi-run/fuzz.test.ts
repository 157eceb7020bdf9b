import { expect, test } from "bun:test";
import { mkdirSync, writeFileSync } from "node:fs";
import * as fc from "fast-check";
import { readRun } from "../../src/features/multi-run/read-run.ts";
import { useSandboxes } from "../support/sandbox.ts";
import { DOTNET, fixture } from "./support.ts";

const sandbox = useSandboxes();
const SEED = { seed: 16, numRuns: Number(process.env.FUZZ_RUNS ?? 150) };
const recorded = (name) => fixture(`recorded/${name}`);
const SAMPLES = [
  ["junit", fixture("junit.xml")],
  ["junit", recorded("gtest.xml")],
  ["tap", fixture("nested.tap")],
  ["sarif", fixture("lint.sarif")],
  ["envelope", fixture("envelope.json")],
  ["go", recorded("go.jsonl")],
  ["jest", recorded("jest.json")],
  ["mocha", recorded("mocha.json").replace(/^.*\n/, "")],
  ["ctrf", recorded("ctrf.json")],
  ...Object.entries(DOTNET).map(([name, text]) => [name.replace(/\d/, ""), text]),
];

/** Reads text as the stdout of a run that exited with 0. It must never throw. */
function reader() {
  const cwd = sandbox().work;
  return async (text, format) => {
    writeFileSync(`${cwd}/out`, text);
    const evidence = { cwd, stdoutPath: `${cwd}/out`, result: { ending: "exited", exitCode: 0 } };
    const reading = await readRun({ format, command: [], against: "HEAD" }, evidence);
    if (reading.missionOutcome === "crashed") expect(reading.reason).toBeTruthy();
    if (reading.tests?.failed > 0) expect(reading.missionOutcome).toBe("defects-found");
    return reading;
  };
}

test.each(SAMPLES)("%s with pieces lost, moved or replaced is read or explained", async (format, text) => {
  const read = reader();
  const words = text.split(/(?=[<{"\n])/);
  const edit = fc.tuple(
    fc.nat(words.length),
    fc.nat(3),
    fc.array(fc.oneof(fc.constantFrom(...words), fc.string()), { maxLength: 2 }),
  );
  const property = fc.asyncProperty(fc.array(edit, { maxLength: 3 }), fc.boolean(), async (edits, isNamed) => {
    const edited = edits.reduce((all, [at, lost, added]) => all.toSpliced(at, lost, ...added), words);
    await read(edited.join(""), isNamed ? format : "auto");
  });
  await fc.assert(property, SEED);
});

test.each(SAMPLES.filter(([, text]) => text[0] === "{"))(
  "%s with any value replaced is read or explained",
  async (format, text) => {
    const read = reader();
    const documents = format === "go" ? text.trim().split("\n") : [text];
    const property = fc.asyncProperty(fc.nat(250), fc.jsonValue({ maxDepth: 2 }), async (victim, other) => {
      let count = 0;
      const edited = documents.map((one) =>
        JSON.stringify(JSON.parse(one, (_, value) => (count++ === victim ? other : value))),
      );
      await read(edited.join("\n"), format);
    });
    await fc.assert(property, SEED);
  },
);

test.each(SAMPLES)("no beginning of a failing %s report is clean", async (format, text) => {
  const read = reader();
  const start = text.trimEnd();
  for (let length = 1; length < start.length; length += length < 120 ? 1 : 37)
    for (const wanted of [format, "auto"])
      expect((await read(start.slice(0, length), wanted)).missionOutcome, `${length}`).not.toBe("clean");
});

test.skipIf(!Bun.which("prove"))("TAP is clean exactly when prove passes it", async () => {
  const line = fc.constantFrom(
    ...[
      "ok",
      "ok #",
      "ok # - a",
      "ok # # SKIP",
      "ok # # TODO",
      "ok #",
      "ok #",
      "ok #",
      "# note",
      "noise",
      "not ok # # todo later",
    ],
    ...[
      "not ok #",
      "not ok # # SKIP",
      "not ok # a \\# TODO",
      "not ok # # TODOS",
      "ok 1",
      "ok 0",
      "1..1",
      "Bail out!",
      "TAP version 13",
    ],
  );
  const streams = (
    await fc.sample(fc.tuple(fc.array(line, { minLength: 1, maxLength: 4 }), fc.nat(9), fc.boolean()), SEED)
  ).map(([lines, plan, isLast]) => {
    let count = 0;
    const numbered = lines.map((text) =>
      /^(not )?ok/.test(text) && ++count ? text.replace(/(?<=ok )#/, `${count}`) : text,
    );
    const planned = `1..${Math.max(count + (plan === 0 ? 1 : 0), 1)}`;
    return `${(isLast ? [...numbered, planned] : [planned, ...numbered]).join("\n")}\n`;
  });
  const box = sandbox();
  mkdirSync(box.path("tap"));
  for (const [index, text] of streams.entries()) box.write(`tap/${index}`, text);
  // The parser inside prove, in one process: prove itself stops at the first bail-out.
  const perl = `use TAP::Parser; for (0..${streams.length - 1}) { local $/; open my $f, "tap/$_"; my $p = TAP::Parser->new({tap => scalar <$f>});
    my $bail; while (my $r = $p->next) { $bail ||= $r->is_bailout } print $bail || $p->has_problems ? 0 : 1 }`;
  const passes = (await box.spawn(["perl", "-e", perl]).done).stdout;
  expect(passes).toMatch(/^(?=.*0)(?=.*1)[01]+$/);
  const read = reader();
  for (const [index, text] of streams.entries())
    expect((await read(text, "tap")).missionOutcome === "clean", text).toBe(passes[index] === "1");
});
