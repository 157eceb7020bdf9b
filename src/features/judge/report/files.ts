import { closeSync, mkdirSync, openSync, readSync, rmSync } from "node:fs";
import { unlessMissing } from "../../../os/errors.ts";
import { writeAtomic } from "../../../os/files.ts";
import type { Candidate } from "../candidate.ts";
import { candidateFile } from "../judge.ts";
import { type JudgePage, judgePage } from "./page.ts";

const EXCERPT = { bytes: 100_000, lines: 2000 };

/** Keeps each text or diff, which outlives its replica. */
export function saveCandidates(folder: string, candidates: readonly Candidate[]): void {
  mkdirSync(`${folder}/candidates`, { recursive: true });
  const files = new Map(candidates.map((candidate) => [candidateFile(candidate), candidate.content]));
  for (const [file, content] of files) if (file) writeAtomic(`${folder}/${file}`, content);
}

function excerptOf(path: string): { text: string; isWhole: boolean } | undefined {
  const fd = unlessMissing(() => openSync(path, "r"));
  if (fd === undefined) return undefined;
  const head = Buffer.alloc(EXCERPT.bytes);
  const length = readSync(fd, head);
  closeSync(fd);
  const lines = new TextDecoder().decode(head.subarray(0, length)).split("\n");
  const isWhole = length < EXCERPT.bytes && lines.length <= EXCERPT.lines;
  return { text: lines.slice(0, EXCERPT.lines).join("\n"), isWhole };
}

/** Writes the result and its page, from candidates that are already saved. Gives the page's path. */
export function saveResult(page: Omit<JudgePage, "excerptOf">): string {
  const { folder, result } = page;
  writeAtomic(`${folder}/judge.result.json`, `${JSON.stringify(result, null, 2)}\n`);
  writeAtomic(`${folder}/report.html`, judgePage({ ...page, excerptOf: (file) => excerptOf(`${folder}/${file}`) }));
  return `${folder}/report.html`;
}

/** So that a run which does not finish leaves no earlier winner to be read as its own. */
export function forgetResult(folder: string): void {
  for (const name of ["judge.result.json", "report.html"]) rmSync(`${folder}/${name}`, { force: true });
}
