import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { run } from "../harness.ts";

// The fleet's project: an npm workspace whose four packages hold zod's sources and some of its tests.

export const SHARED = "core";
export const PACKAGES = [SHARED, "classic", "mini", "legacy"];
export const SCRIPTS = { typecheck: "tsc", test: "vitest run" };

const INSTALLED = { typescript: "7.1.2", vitest: "5.1.2", zod: "4.6.7", ms: "2.1.3" };
const SOURCES: Record<string, { from: string; tests: string[] }> = {
  core: { from: "v4/core", tests: [] },
  classic: { from: "v4/classic", tests: ["tuple"] },
  mini: { from: "v4/mini", tests: ["object"] },
  legacy: { from: "v3", tests: ["tuple"] },
};

export function write(path: string, content: string | object): void {
  mkdirSync(dirname(path), { recursive: true });
  // Replaced, not rewritten, as editors and installers do it.
  rmSync(path, { force: true });
  writeFileSync(path, typeof content === "string" ? content : `${JSON.stringify(content, null, 2)}\n`);
}

/** What a generator would make, and git ignores. */
export function writeGenerated(tree: string, name: string, limit = "3"): void {
  write(`${tree}/packages/${name}/generated/limits.ts`, `export const limit: number = ${limit};\n`);
}

function copySources(root: string, name: string): void {
  const [zod, folder] = [`${root}/node_modules/zod/src`, `${root}/packages/${name}`];
  const { from, tests } = SOURCES[name];
  const filter = (path: string): boolean => !/\/(tests|benchmarks)$/.test(path);
  cpSync(`${zod}/${from}`, `${folder}/src`, { recursive: true, filter });
  if (name === SHARED) {
    cpSync(`${zod}/v4/locales/en.ts`, `${folder}/src/locales/en.ts`);
    write(`${folder}/src/locales/index.ts`, 'export { default as en } from "./en.js";\n');
  }
  for (const test of tests) cpSync(`${zod}/${from}/tests/${test}.test.ts`, `${folder}/test/${test}.test.ts`);
  for (const path of new Bun.Glob("{src,test}/**/*.ts").scanSync({ cwd: folder, absolute: true })) {
    const text = readFileSync(path, "utf8");
    const moved =
      name === SHARED
        ? text
            .replace(/"\.\.\/core\//g, path.includes("/locales/") ? '"../' : '"./')
            .replaceAll('"../locales/', '"./locales/')
        : text.replace(/"\.\.\/(core\/|(?=locales\/))/g, name === "legacy" ? "$&" : '"@fleet/core/');
    const own = moved
      .replace(/"zod\/v4\/core"/g, '"@fleet/core/index.js"')
      .replace(/"zod(\/[\w/]+)?"/g, '"../src/index.js"');
    writeFileSync(path, path.includes("/test/") ? own.replace(/"\.\.\/(?!src\/|fixtures\/)/g, '"../src/') : moved);
  }
}

function writePackage(root: string, name: string): void {
  const folder = `${root}/packages/${name}`;
  write(`${folder}/package.json`, {
    name: `@fleet/${name}`,
    version: "1.0.0",
    type: "module",
    exports: { "./*.js": "./src/*.ts" },
    scripts: SCRIPTS,
    dependencies: name === SHARED ? {} : { "@fleet/core": "1.0.0" },
  });
  write(`${folder}/tsconfig.json`, { extends: "../../tsconfig.base.json", include: ["src", "generated"] });
  write(`${folder}/README.md`, `# ${name}\n`);
  write(`${folder}/fixtures/expected.json`, { minute: 60_000 });
  write(
    `${folder}/test/wiring.test.ts`,
    `import { readFileSync } from "node:fs";
import * as core from "@fleet/core/index.js";
import ms from "ms";
import { expect, test } from "vitest";
import * as own from "../src/index.js";

test("the package is wired up", () => {
  const { minute } = JSON.parse(readFileSync(new URL("../fixtures/expected.json", import.meta.url), "utf8"));
  expect([typeof core.parse, Object.keys(own).length > 0, ms("1m")]).toEqual(["function", true, minute]);
});
`,
  );
}

/** Makes the project in `root`, installed and committed. */
export function makeProject(root: string, env: Record<string, string>): void {
  const everywhere = Object.keys(SCRIPTS).map((script) => [script, `npm run ${script} --workspaces`]);
  write(`${root}/package.json`, {
    name: "fleet",
    private: true,
    packageManager: `npm@${run(["npm", "--version"], { env }).trim()}`,
    workspaces: ["packages/*"],
    scripts: Object.fromEntries(everywhere),
    devDependencies: INSTALLED,
  });
  const compilerOptions = { target: "es2022", module: "nodenext", lib: ["es2022", "dom"], types: [], strict: true };
  write(`${root}/tsconfig.base.json`, { compilerOptions: { ...compilerOptions, skipLibCheck: true, noEmit: true } });
  write(`${root}/README.md`, "# fleet\n");
  write(`${root}/.gitignore`, "node_modules\ngenerated\n.turbo\n");
  for (const name of PACKAGES) writePackage(root, name);
  run(["npm", "install", "--no-audit", "--no-fund"], { cwd: root, env });
  for (const name of PACKAGES) copySources(root, name);
  run(["git", "init", "-q", "-b", "main"], { cwd: root, env });
  commitAll(root, env);
}

export function commitAll(root: string, env: Record<string, string>): void {
  const identity = ["-c", "user.name=Fleet", "-c", "user.email=fleet@example.invalid"];
  run(["git", "add", "-A"], { cwd: root, env });
  run(["git", ...identity, "commit", "-q", "--allow-empty", "-m", "Set up"], { cwd: root, env });
}

/** A work tree as an agent would have it, with packages of its own and the generated files. */
export function addWorkTree(root: string, tree: string, env: Record<string, string>): void {
  run(["git", "worktree", "add", "-q", "--detach", tree], { cwd: root, env });
  run(["cp", "-a", `${root}/node_modules`, tree], { env });
  for (const name of PACKAGES) writeGenerated(tree, name);
}
