import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { CORRECTIONS } from "./corrections.ts";
import { commandLineTests, runOldTests } from "./old-tests.ts";
import { PROJECT, releasedBinary } from "./released.ts";
import { RELEASES, type Release } from "./releases.ts";
import { runTests } from "./run-tests.ts";
import { type Verdict, verdictOn } from "./verdict.ts";

const { values, positionals } = parseArgs({ options: { binary: { type: "string" } }, allowPositionals: true });
const binary = resolve(values.binary ?? `${PROJECT}/dist/drover`);
const parts = positionals.length > 0 ? positionals : ["state", "test"];

function isUnder(file: string, part: string): boolean {
  return `${file}/`.startsWith(part.endsWith("/") ? part : `${part}/`);
}

function isChosen(file: string): boolean {
  return parts.some((part) => isUnder(file, part));
}

async function checkState(release: Release): Promise<Verdict> {
  const files = [...new Bun.Glob("scripts/release-check/state/*.test.ts").scanSync({ cwd: PROJECT })].sort();
  const env = { OLD_DROVER: releasedBinary(release), NEW_DROVER: binary };
  return verdictOn(await runTests({ root: PROJECT, files, env }), []);
}

async function checkOldTests(release: Release, files: string[]): Promise<Verdict> {
  const corrections = CORRECTIONS.filter((one) => one.release === release.version && isChosen(one.file));
  return verdictOn(await runOldTests(release, files, binary), corrections);
}

const known = RELEASES.flatMap(commandLineTests);
const unknown = parts.find((part) => part !== "state" && !known.some((file) => isUnder(file, part)));
if (unknown !== undefined) {
  console.error(`"${unknown}" is neither "state" nor a path with released command-line tests, such as test/memo`);
  process.exit(64);
}

const verdicts: Verdict[] = [];
for (const release of RELEASES) {
  if (parts.includes("state")) {
    console.log(`The state that ${release.version} stores`);
    verdicts.push(await checkState(release));
  }
  const files = commandLineTests(release).filter(isChosen);
  if (files.length > 0) {
    console.log(`The command-line tests of ${release.version}`);
    verdicts.push(await checkOldTests(release, files));
  }
}

const passed = verdicts.reduce((sum, verdict) => sum + verdict.passed, 0);
const corrected = verdicts.flatMap((verdict) => verdict.corrected);
const faults = verdicts.flatMap((verdict) => verdict.faults);
for (const { file, test, reason } of corrected) console.log(`corrected ${file}: ${test}: ${reason}`);
for (const fault of faults) console.log(`FAULT ${fault}`);
console.log(`check-release: ${passed} passed, ${faults.length} failed, ${corrected.length} corrected`);
process.exit(faults.length === 0 ? 0 : 1);
