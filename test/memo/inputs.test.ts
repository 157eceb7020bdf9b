import { expect, test } from "bun:test";
import { rmSync, symlinkSync } from "node:fs";
import { useSandboxes } from "../support/sandbox.ts";
import { counted, runs } from "./support.ts";

const sandbox = useSandboxes();
const flags = (patterns) => patterns.flatMap((pattern) => ["--input", pattern]);
const hashed = async (box, patterns, cwd) => {
  const { stdout, stderr } = await box.drover(["fingerprint", "--json", ...flags(patterns)], { cwd });
  expect(stderr).toBe("");
  return JSON.parse(stdout);
};
const listed = async (box, patterns, cwd) => (await hashed(box, patterns, cwd)).files.map(({ path }) => path);

function project() {
  const box = sandbox();
  box.repository({
    ".gitignore": ".env*\n*.log\nbuild/\n",
    "src/a.ts": "",
    "src/.b.ts": "",
    "src/c.md": "",
    "src2/d.ts": "",
  });
  for (const path of ["src/[id]/é.ts", "src/x.log", ".env", "build/o"]) box.write(path, "");
  return box;
}

test.each([
  [["src"], ".", ["src/.b.ts", "src/[id]/é.ts", "src/a.ts", "src/c.md"]],
  [["./src/", "!**/*.ts"], ".", ["src/c.md"]],
  [["!src", "**/*.ts"], ".", ["src2/d.ts"]],
  [["!src"], ".", [".gitignore", "src2/d.ts"]],
  [["*.ts", "../src2"], "src", ["src/.b.ts", "src/a.ts", "src2/d.ts"]],
  [["src/[id]/*.ts"], ".", ["src/[id]/é.ts"]],
  [["src/**/é.ts"], ".", ["src/[id]/é.ts"]],
  [["src/[ac].{ts,md}", "src/a.ts"], ".", ["src/a.ts", "src/c.md"]],
  [["{src2,src/c.md}"], ".", ["src/c.md", "src2/d.ts"]],
  [["*2"], ".", ["src2/d.ts"]],
  [["**/*.log", ".env*"], ".", [".env", "src/x.log"]],
  [["build/*"], ".", ["build/o"]],
  [["**/build/*"], ".", ["build/o"]],
  [["*", "!src*"], ".", [".env", ".gitignore"]],
  [[".env", ".env.local", "build/o", "build/no/such"], ".", [".env", "build/o"]],
])("%j from %s", async (patterns, cwd, expected) => {
  expect(await listed(project(), patterns, cwd)).toEqual(expected);
});

test("a pattern that matches nothing is a usage error, and nothing runs", async () => {
  const box = project();
  box.git(["init", "-q", "../empty"]);
  Bun.spawnSync(["mkfifo", box.path("pipe")]);
  const bad = [["scr"], ["src", "*.rs"], ["build"], ["**/o"], [""], ["src", "!src"], ["pipe"], ["/dev/stdin"]];
  for (const patterns of bad) {
    const { code } = await box.drover(["memo", ...flags(patterns), "--", ...counted(box)]);
    expect({ patterns, code }).toEqual({ patterns, code: 64 });
  }
  expect((await box.drover(["memo", "--", ...counted(box)], { cwd: "../empty" })).code).toBe(64);
  expect(runs(box)).toBe(0);
});

test("outside a repository there is no default, but patterns work", async () => {
  const box = sandbox();
  box.write("src/a", "");
  const { code, stderr } = await box.drover(["memo", "--", "true"]);
  expect(code).toBe(64);
  expect(stderr).toContain("--input");
  expect(await listed(box, ["src"])).toEqual(["src/a"]);
});

test("an ignored file named outright counts, present or absent", async () => {
  const box = project();
  const present = (await hashed(box, ["src", ".env"])).fingerprint;
  rmSync(box.path(".env"));
  expect((await hashed(box, ["src", ".env"])).fingerprint).not.toBe(present);
});

test("the files of submodules and nested repositories count, by their own ignore rules", async () => {
  const box = sandbox();
  box.repository({ "lib.ts": "", ".gitignore": "junk\n" }, "../lib");
  box.repository({ a: "" });
  box.git(["-c", "protocol.file.allow=always", "submodule", "add", "-q", `${box.root}/lib`, "sub"]);
  box.repository({ "n.ts": "" }, "nested");
  for (const path of ["sub/junk", "sub/new.ts"]) box.write(path, "");
  expect(await listed(box, ["**/*.ts", "sub"])).toEqual(["nested/n.ts", "sub/.gitignore", "sub/lib.ts", "sub/new.ts"]);
  expect(await listed(box, ["**/junk"])).toEqual(["sub/junk"]);
  box.git(["submodule", "deinit", "-f", "sub"]);
  expect(await listed(box, ["."])).toEqual([".gitmodules", "a", "nested/n.ts"]);
});

test("what links lead to counts, also outside the tree, and dangling links and loops do no harm", async () => {
  const box = project();
  box.write("../shared/deep/x", "1");
  box.write("../file", "1");
  const links = {
    folder: "../../shared",
    file: "../../file",
    gone: "../../later",
    loop: "loop",
    up: "..",
    o: "../build",
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, box.path("src", name));
  const seen = new Set([(await hashed(box, ["src"])).fingerprint]);
  for (const path of ["../shared/deep/x", "../shared/new", "../file", "../later", "build/o"]) {
    box.write(path, "2");
    seen.add((await hashed(box, ["src"])).fingerprint);
  }
  expect(seen.size).toBe(6);
});

test("a tracked file is missing once its folder is a link to itself", async () => {
  const box = project();
  rmSync(box.path("src2"), { recursive: true });
  symlinkSync("src2", box.path("src2"));
  expect(await listed(box, ["!src"])).toEqual([".gitignore", "src2"]);
});

test("git's hints that a file is unchanged, and a hook's variables, are not believed", async () => {
  const box = project();
  const key = async (env) => (await box.drover(["fingerprint", "--input", "src"], { env })).stdout;
  const before = await key();
  box.git(["update-index", "--assume-unchanged", "src/a.ts"]);
  expect(await key({ GIT_DIR: "/nowhere", GIT_INDEX_FILE: "/nowhere/index" })).toBe(before);
  box.write("src/a.ts", "edited");
  expect(await key()).not.toBe(before);
});
