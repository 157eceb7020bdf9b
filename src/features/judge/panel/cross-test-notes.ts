import { existsSync, mkdirSync, readFileSync } from "node:fs";
import type { CheckResult } from "../../../checks/result.ts";
import { writeAtomic } from "../../../os/files.ts";
import type { Candidate } from "../candidate.ts";
import type { CrossTest } from "../result.ts";
import { withoutTerminalCodes } from "./agent-output.ts";
import type { Exhibit } from "./prompt.ts";

/** Of a long log the judges see both ends: some runners tell of a failure as it comes, and some sum up. */
const SHOWN = { head: 2000, tail: 6000 };
const MOST_NAMED_FILES = 10;

async function excerptOf({ name, logPath }: CheckResult): Promise<string> {
  const log = Bun.file(logPath ?? "");
  const isLong = log.size > SHOWN.head + SHOWN.tail;
  const parts = isLong ? [log.slice(0, SHOWN.head), log.slice(log.size - SHOWN.tail)] : log.size > 0 ? [log] : [];
  return `$ ${name}\n${withoutTerminalCodes((await Promise.all(parts.map((part) => part.text()))).join("\n[…]\n"))}`;
}

/**
 * Output holds times, and so differs on every run. The first is kept, so that the same command asks the same question
 * again, and finds the replies that it has paid for.
 */
async function failingOutput(
  folder: string,
  pair: readonly Candidate[],
  checks: readonly CheckResult[],
): Promise<string> {
  const failed = checks.filter(({ state }) => state === "fail");
  const key = JSON.stringify([pair.map(({ hash }) => hash), failed.map(({ name }) => name)]);
  const path = `${folder}/cross-tests/${Bun.CryptoHasher.hash("sha256", key, "hex").slice(0, 24)}.txt`;
  if (!existsSync(path)) {
    mkdirSync(`${folder}/cross-tests`, { recursive: true });
    writeAtomic(path, (await Promise.all(failed.map(excerptOf))).join("\n"));
  }
  return readFileSync(path, "utf8");
}

/** A candidate as the judges see it beside `rival`: with how it did on the rival's tests, and with no name. */
export async function exhibitAgainst(
  candidate: Candidate,
  rival: Candidate,
  grid: readonly CrossTest[],
  folder: string,
): Promise<Exhibit> {
  const { content } = candidate;
  const [own, theirs] = [candidate, rival].map(({ name }) => grid.find(({ tests }) => tests === name));
  const notes = [...candidate.notes];
  if (own && !own.counts)
    notes.push("Its own new or edited tests do not fail without its change, so they were not used.");
  const checks = theirs?.runs.find((run) => run.candidate === candidate.name)?.checks;
  if (!theirs || !checks) return { content, notes };
  const files = theirs.files.slice(0, MOST_NAMED_FILES).map((file) => JSON.stringify(file));
  const tests = `the other candidate's tests (${files.join(", ")}), which fail without either change`;
  if (theirs.passedBy.includes(candidate.name)) return { content, notes: [...notes, `It passes ${tests}.`] };
  if (!theirs.failedBy.includes(candidate.name)) return { content, notes: [...notes, `No result came from ${tests}.`] };
  notes.push(`It fails ${tests}. Such tests can be wrong, or fit only their author's names: weigh the output.`);
  return { content, notes, testOutput: await failingOutput(folder, [candidate, rival], checks) };
}
