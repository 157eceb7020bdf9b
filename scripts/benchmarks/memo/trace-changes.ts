import { chmodSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { type Bench, DROVER } from "../harness.ts";
import { commitAll, git } from "./calls.ts";
import { type Cacher, installTaskRunners, writePeerSettings } from "./peers.ts";

const CHECK = `const fs = require("node:fs");
const read = (path) => fs.readFileSync(path, "utf8");
console.log(read("src/a"), fs.readdirSync("plugins"), fs.existsSync("local.json"), read(".env"), require("dep"));
console.log(read(OUTSIDE), require("node:child_process").execFileSync("tool", { encoding: "utf8" }));`;
const IGNORED = { ".env": "1", "node_modules/dep/index.js": "module.exports = 1;" };

function write(folder: string, files: Record<string, string>): void {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(`${folder}/${name}`), { recursive: true });
    writeFileSync(`${folder}/${name}`, text);
  }
}

/** The changes that one cacher gets wrong. Each is made on top of those before it. */
function mistakesOf(bench: Bench, name: string, { argv, env, proof }: Cacher): string[] {
  const [folder, tree] = [`${bench.scratch}/${name}`, `${bench.scratch}/${name}/tree`];
  write(folder, { outside: "1", "bin/tool": "#!/bin/sh\necho 1\n" });
  chmodSync(`${folder}/bin/tool`, 0o755);
  const check = CHECK.replace("OUTSIDE", JSON.stringify(`${folder}/outside`));
  write(tree, { "check.js": check, "src/a": "1", "plugins/one": "", README: "1", ...IGNORED });
  writePeerSettings(tree, "node check.js");
  commitAll(bench, tree);
  git(bench, tree, "worktree", "add", "-q", "../other");
  write(`${folder}/other`, IGNORED);
  const isHit = (cwd = tree): boolean => {
    const { success, stdout, stderr } = Bun.spawnSync(argv, {
      cwd,
      env: { ...env, PATH: `${folder}/bin:${env.PATH}` },
    });
    if (!success) throw new Error(`${name} failed: ${stdout}${stderr}`);
    return proof.test(`${stdout}${stderr}`);
  };
  const after = (files: Record<string, string>): boolean => {
    write(tree, files);
    return isHit();
  };
  isHit();
  const isRight = {
    none: isHit(),
    "another work tree": isHit(`${folder}/other`),
    "an unread file": after({ README: "2" }),
    "a read file": !after({ "src/a": "2" }),
    "an earlier state": after({ "src/a": "1" }),
    "a listed folder": !after({ "plugins/two": "" }),
    "a missed file": !after({ "local.json": "" }),
    ".env": !after({ ".env": "2" }),
    node_modules: !after({ "node_modules/dep/index.js": "module.exports = 2;" }),
    "outside the tree": !after({ "../outside": "2" }),
    "a program": !after({ "../bin/tool": readFileSync(`${folder}/bin/tool`, "utf8").replace("1", "2") }),
  };
  return Object.entries(isRight).flatMap(([change, right]) => (right ? [] : [change]));
}

export default async function benchChanges(bench: Bench): Promise<void> {
  const drover = (...flags: string[]): Cacher => ({
    argv: [DROVER, "memo", ...flags, "--", "node", "check.js"],
    env: bench.env,
    proof: /memo hit/,
  });
  const peers = installTaskRunners(bench);
  if (typeof peers === "string") bench.skip("11 changes under turbo and vp run", peers);
  const cachers = { traced: drover("--trace"), untraced: drover(), ...(typeof peers === "string" ? {} : peers) };
  for (const [name, cacher] of Object.entries(cachers)) {
    const mistakes = mistakesOf(bench, name, cacher);
    bench.report({
      name: `right of 11 changes: ${name}`,
      measured: mistakes.length > 0 ? `wrong: ${mistakes.join(", ")}` : "none wrong",
      value: 11 - mistakes.length,
      unit: "",
      atLeast: name === "traced" ? 11 : undefined,
    });
  }
}
