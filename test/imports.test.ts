import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { PROJECT } from "./support/sandbox.ts";

/** Each folder of src imports only from itself and from those before it. */
const LAYERS = [
  "os",
  "process",
  "governor",
  "memo",
  "config",
  "workspace",
  "job",
  "checks",
  "replicas",
  "cli",
  "compat",
  "features",
];

/** A feature stands alone, but for these. */
const BORROWS = {
  gate: ["memo"],
  check: ["memo"],
  "multi-run": ["replica"],
  judge: ["replica", "agents"],
  "best-of": ["judge", "replica", "agents"],
  agents: ["replica"],
  init: ["agents"],
  help: ["replica"],
  doctor: ["agents"],
};

const transpiler = new Bun.Transpiler({ loader: "ts" });
const sources = [...new Bun.Glob("*/**/*.ts").scanSync(`${PROJECT}/src`)].map((path) => {
  const text = readFileSync(`${PROJECT}/src/${path}`, "utf8");
  const imports = transpiler
    .scanImports(text)
    .map(({ path: name, kind }) => ({ kind, target: name.startsWith(".") ? join(dirname(path), name) : name }));
  return { path, text, imports, layer: LAYERS.indexOf(path.split("/")[0]) };
});
const offenders = (isWrong) => sources.filter(isWrong).map(({ path }) => path);

test("imports point down", () => {
  expect(offenders(({ layer }) => layer < 0)).toEqual([]);
  const upward = sources.flatMap(({ path, imports, layer }) =>
    imports
      .filter(({ target }) => LAYERS.indexOf(target.split("/")[0]) > layer)
      .map(({ target }) => `${path} -> ${target}`),
  );
  expect(upward).toEqual([]);
});

test("no module is part of a cycle of static imports", () => {
  const byPath = new Map(sources.map((source) => [source.path, source]));
  const isInCycle = (source) => {
    const reached = new Set([source]);
    for (const { imports } of reached) {
      for (const { kind, target } of imports) {
        if (kind !== "import-statement" || !byPath.has(target)) continue;
        if (target === source.path) return true;
        reached.add(byPath.get(target));
      }
    }
    return false;
  };
  expect(offenders(isInCycle)).toEqual([]);
});

test("nothing prints past cli/output.ts, and platform code is in one folder", () => {
  expect(offenders(({ text }) => /\bconsole\.\w+\(|process\.std(out|err)\b/.test(text))).toEqual([]);
  const isPlatformCode = ({ text }) => /bun:ffi|Bun\.FFI|\bIS_MAC\b/.test(text);
  expect(offenders((source) => isPlatformCode(source) && !source.path.startsWith("os/platform/"))).toEqual([]);
});

test("a feature imports only the features that it is known to build on", () => {
  const featureOf = (path) => /^features\/([^/]+)/.exec(path)?.[1];
  const isStranger = (own, other) => own && other && own !== other && !BORROWS[own]?.includes(other);
  expect(
    offenders(({ path, imports }) => imports.some(({ target }) => isStranger(featureOf(path), featureOf(target)))),
  ).toEqual([]);
});

test("each of these is done in one place", () => {
  const outside = (folder, pattern) => offenders(({ path, text }) => pattern.test(text) && !path.startsWith(folder));
  expect(outside("job/runners/", /\/supervise\.ts"/)).toEqual([]);
  expect(outside("os/platform/", /\binspect(All)?\b[^;]*\/(linux|mac)-processes\.ts"/)).toEqual([]);
  expect(outside("config/", /process\.env\.(GOVERN|DROVER|XDG)_|Bun\.TOML/)).toEqual([]);
});

test("there is no barrel file and no grab bag", () => {
  expect(
    offenders(({ path, text }) => /\b(index|utils?|helpers)\.ts$/.test(path) || /^export \* /m.test(text)),
  ).toEqual([]);
});

test("every property is awaited, or it could not fail", () => {
  const tests = [...new Bun.Glob("**/*.ts").scanSync({ cwd: import.meta.dir, absolute: true })];
  const unawaited = /(?<!await |return |=>\s+)\bfc\.assert\(/;
  expect(tests.filter((path) => unawaited.test(readFileSync(path, "utf8")))).toEqual([]);
});
