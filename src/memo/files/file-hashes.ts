import { FILE_TYPE, type PackedPaths } from "../../os/platform/stamps.ts";
import { MB } from "../../os/units.ts";
import { type Cache, sha256 } from "../cache.ts";
import { readSealed } from "../sealed.ts";
import { HashTable } from "./hash-table.ts";
import { newSurvey, type Survey, settlesAt, sizeAt, typeAt } from "./survey.ts";
import { share } from "./threads.ts";

/** How much work pays for starting one more thread. Opening a file costs as much as hashing 8 KB. */
const PER_THREAD = { stamps: 6000, bytes: 12 * MB };
const OPENING_BYTES = 8192;

export function hashFolder(cache: Cache): string {
  return `${cache.folder}/hashes`;
}

export function stampFiles(paths: PackedPaths): Promise<Survey> {
  const survey = newSurvey(paths);
  return share({ survey, batchSize: 256 }, survey.count / PER_THREAD.stamps);
}

async function readFiles(survey: Survey, indexes: readonly number[]): Promise<void> {
  const bytes = indexes.reduce((sum, index) => sum + OPENING_BYTES + sizeAt(survey, index), 0);
  const batchSize = Math.ceil((indexes.length * MB) / bytes);
  await share({ survey, toHash: Int32Array.from(indexes), batchSize }, bytes / PER_THREAD.bytes);
}

/** Fills in the hash of each regular file, and reads only those that the cache of `tree` does not know. */
export async function hashFiles(cache: Cache, tree: string, survey: Survey): Promise<Survey> {
  const path = `${hashFolder(cache)}/${sha256(tree).slice(0, 32)}.files`;
  const table = new HashTable(await readSealed(cache, path));
  const unknown: number[] = [];
  for (let index = 0; index < survey.count; index++) {
    if (typeAt(survey, index) === FILE_TYPE.file && !table.recall(survey, index)) unknown.push(index);
  }
  if (unknown.length === 0) return survey;
  await readFiles(survey, unknown);
  const isTrusted = (index: number): boolean =>
    typeAt(survey, index) === FILE_TYPE.file && !survey.doubts[index] && settlesAt(survey, index) <= survey.takenAt;
  if (unknown.some(isTrusted)) {
    const { saveHashFile } = await import("./save-hashes.ts");
    const trusted: number[] = [];
    for (let index = 0; index < survey.count; index++) if (isTrusted(index)) trusted.push(index);
    saveHashFile(path, table.with(survey, trusted));
  }
  return survey;
}
