import { copyFileSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { type Bench, DROVER, emptyProgram, freshCopy, ms, race, run } from "./harness.ts";

const MANIFEST = JSON.stringify({ scripts: { build: "tsc", typecheck: "tsc --noEmit", test: "vitest run" } });

/** What a shim adds to a call. The tools are `true`, so that the difference is not lost in their own time. */
async function shims({ scratch, env: plainEnv, quick, report }: Bench, drover: string, empty: string): Promise<void> {
  const tools = `${scratch}/tools`;
  mkdirSync(tools);
  for (const name of ["node", "npm"]) copyFileSync(Bun.which("true") as string, `${tools}/${name}`);
  const toolsEnv = { ...plainEnv, HOME: scratch, PATH: `/usr/local/sbin:/usr/sbin:${tools}:/usr/bin:/bin` };
  const folder = run([drover, "shims"], { env: toolsEnv }).trim();
  const cases = [
    { name: "a call inside a gate", words: ["npm", "test"], project: "configured", more: { GOVERN_IN_GATE: "1" } },
    { name: "`node script.js`", words: ["node", "script.js"], project: "plain" },
    { name: "`node script.js`, with init's drover.toml", words: ["node", "script.js"], project: "configured" },
    { name: "`npm ls`", words: ["npm", "ls"], project: "plain" },
    { name: "`npm run dev`, which asks drover", words: ["npm", "run", "dev"], project: "plain", asks: true },
    { name: "`npm run dev`, with init's drover.toml", words: ["npm", "run", "dev"], project: "configured", asks: true },
  ];
  for (const { name, words, project, more, asks } of cases) {
    const options = { cwd: `${scratch}/${project}`, env: { ...toolsEnv, PATH: `${folder}:${toolsEnv.PATH}`, ...more } };
    const callFrom = (from: string) => () => run([`${from}/${words[0]}`, ...words.slice(1)], options);
    const peer = asks ? [empty] : ["/bin/sh", "-c", "true"];
    const times = await race(quick ? 20 : 400, {
      shim: callFrom(folder),
      real: callFrom(tools),
      peer: () => run(peer, options),
    });
    report({
      name: `A shim on ${name}, time added against ${asks ? "an empty program" : "`sh -c true`"}`,
      measured: `${ms(times.shim - times.real)} against ${ms(times.peer)}`,
      value: (times.shim - times.real) / times.peer,
      atMost: asks ? 1.3 : 1.5,
    });
  }
}

/** What each tool call pays for the hook and the shims, beside an empty compiled Bun program. */
export default async function hook(bench: Bench): Promise<void> {
  const { scratch, env, quick, report } = bench;
  const [empty, drover] = [emptyProgram(bench), freshCopy(bench, DROVER)];
  for (const project of ["plain", "configured"]) mkdirSync(`${scratch}/${project}/.git`, { recursive: true });
  writeFileSync(`${scratch}/configured/package.json`, MANIFEST);
  run([drover, "init"], { cwd: `${scratch}/configured`, env });
  await shims(bench, drover, empty);

  const cases = [
    { name: "a light command", input: { command: "git status --short" }, atMost: 1.3 },
    {
      name: "a light command, with init's drover.toml",
      input: { command: "git status --short" },
      project: "configured",
      atMost: 1.3,
    },
    { name: "a look-alike that needs the parser", input: { command: 'git commit -m "fix tsc"' } },
    { name: "a heavy command", input: { command: "cd web && npm test 2>&1 | tail" }, denies: true },
    { name: "an edit", tool: "Edit", input: { file_path: `${scratch}/plain/a.ts` } },
  ];
  for (const { name, tool = "Bash", input, project = "plain", denies = false, atMost } of cases) {
    const event = { hook_event_name: "PreToolUse", cwd: `${scratch}/${project}`, tool_name: tool, tool_input: input };
    const options = { env, stdin: Buffer.from(JSON.stringify(event)) };
    if (run([drover, "hook"], options).includes("deny") !== denies) throw new Error(`the wrong answer to ${name}`);
    const times = await race(quick ? 20 : 300, {
      drover: () => run([drover, "hook"], options),
      empty: () => run([empty], options),
    });
    report({
      name: `\`hook\` on ${name}, time against an empty program`,
      measured: `${ms(times.drover)} against ${ms(times.empty)}`,
      value: times.drover / times.empty,
      atMost,
    });
  }
  const { size } = statSync(DROVER);
  report({ name: "Size of the binary", measured: `${size} bytes`, value: size / 1e6, unit: " MB", atMost: 90 });
}
