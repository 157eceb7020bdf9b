import { appendFileSync, cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { type Bench, DROVER, ms, PROJECT, race, run } from "../harness.ts";
import { commitAll } from "./calls.ts";

const TEST_FILES = 12;

/** Each round edits a file that the command reads, so the traced call looks, misses, runs and stores. */
async function benchMiss(bench: Bench, name: string, cwd: string, edited: string, argv: string[], atMost?: number) {
  const { env } = bench;
  const before = (): void => appendFileSync(`${cwd}/${edited}`, "\n");
  const traced = (): void => {
    const { success, stderr } = Bun.spawnSync([DROVER, "memo", "--trace", "--", ...argv], { cwd, env });
    if (!success || stderr.includes("drover:")) throw new Error(`${name} was no stored miss: ${stderr}`);
  };
  const plain = (): string => run(argv, { cwd, env });
  const times = await race(bench.quick ? 1 : 5, { plain: { before, run: plain }, traced: { before, run: traced } });
  const measured = `${ms(times.traced)} against ${ms(times.plain)}`;
  bench.report({ name: `traced miss over a plain run: ${name}`, measured, value: times.traced / times.plain, atMost });
}

function copyOfDrover(bench: Bench): string {
  const tree = `${bench.scratch}/typed`;
  for (const name of ["src", "package.json", ".gitignore"])
    cpSync(`${PROJECT}/${name}`, `${tree}/${name}`, { recursive: true });
  writeFileSync(`${tree}/tsconfig.json`, JSON.stringify({ extends: `${PROJECT}/tsconfig.json`, include: ["src"] }));
  commitAll(bench, tree);
  symlinkSync(`${PROJECT}/node_modules`, `${tree}/node_modules`);
  return tree;
}

function vitestProject(bench: Bench, tools: string): string {
  const tree = `${bench.scratch}/tested`;
  mkdirSync(`${tree}/src`, { recursive: true });
  for (let n = 0; n < TEST_FILES; n++) {
    writeFileSync(`${tree}/src/m${n}.ts`, `export const add = (x: number): number => x + ${n};\n`);
    const test = `test("adds", () => expect(add(1)).toBe(${n + 1}));\n`;
    writeFileSync(
      `${tree}/src/m${n}.test.ts`,
      `import { expect, test } from "vitest";\nimport { add } from "./m${n}";\n${test}`,
    );
  }
  writeFileSync(`${tree}/package.json`, '{ "type": "module" }');
  commitAll(bench, tree);
  cpSync(`${tools}/node_modules`, `${tree}/node_modules`, { recursive: true, verbatimSymlinks: true });
  return tree;
}

export default async function benchMisses(bench: Bench): Promise<void> {
  const tools = run([`${PROJECT}/scripts/install-traced-tools`], { env: bench.env }).trim();
  const typed = copyOfDrover(bench);
  const tsc = (name: string): string[] => ["node", `${tools}/node_modules/${name}/bin/tsc`];
  await benchMiss(bench, "tsc 5 on drover's source", typed, "src/main.ts", tsc("typescript5"), 1.05);
  await benchMiss(bench, "tsc 7 on drover's source", typed, "src/main.ts", tsc("typescript"), 1.05);
  const vitest = ["node_modules/.bin/vitest", "run"];
  await benchMiss(bench, `vitest, ${TEST_FILES} files`, vitestProject(bench, tools), "src/m0.ts", vitest, 1.25);
}
