import { errorCode, failure } from "../../os/errors.ts";
import { close, readSome } from "../../os/platform/descriptors.ts";
import { fullPath, openPacked, readStamps, STAMP, stampOpenFile, withBase } from "../../os/platform/stamps.ts";
import { DOUBT, hashAt, type Survey, sizeAt } from "./survey.ts";

/** Work on a survey that any number of threads share, batch by batch. */
export interface Job {
  survey: Survey;
  /** The files to hash. Without it, the job is to stamp them all. */
  toHash?: Int32Array;
  batchSize: number;
  /** One word: the next batch that nobody has taken. */
  next: Int32Array;
  /** A word for each batch: 1 once it is done. */
  done: Int32Array;
}

export function runBatch({ survey, toHash, batchSize, done }: Job, batch: number): void {
  const [from, to] = [batch * batchSize, (batch + 1) * batchSize];
  if (toHash) readHashes(survey, toHash.subarray(from, to));
  else readStamps(survey.paths, from, Math.min(to, survey.count), survey.stamps);
  Atomics.store(done, batch, 1);
}

export function takeBatches(job: Job): void {
  const take = (): number => Atomics.add(job.next, 0, 1);
  for (let batch = take(); batch < job.done.length; batch = take()) runBatch(job, batch);
}

const chunk = new Uint8Array(256 * 1024);
const stamp = new Int32Array(STAMP.words);

function readHash(survey: Survey, index: number, fd: number): void {
  let count = readSome(fd, chunk);
  if (count < chunk.length && count === sizeAt(survey, index)) {
    Bun.SHA256.hash(chunk.subarray(0, count), hashAt(survey, index));
  } else {
    const hasher = new Bun.SHA256();
    let length = 0;
    for (; count > 0; count = readSome(fd, chunk)) {
      hasher.update(chunk.subarray(0, count));
      length += count;
    }
    if (length !== sizeAt(survey, index)) survey.doubts[index] = DOUBT.madeUp;
    hasher.digest(hashAt(survey, index));
  }
  stampOpenFile(fd, stamp);
  for (let word = 0; word < STAMP.words; word++) {
    if (stamp[word] !== survey.stamps[index * STAMP.words + word]) survey.doubts[index] = DOUBT.moved;
  }
}

/** Reads these files of the survey, and fills in their hashes. */
export function readHashes(survey: Survey, indexes: Int32Array): void {
  withBase(survey.paths, (base) => {
    for (const index of indexes) {
      let fd: number | undefined;
      try {
        fd = openPacked(base, survey.paths, index);
        readHash(survey, index, fd);
      } catch (error) {
        const code = errorCode(error);
        if (!code) throw error;
        if (code === "ENOENT" || code === "ENOTDIR") survey.doubts[index] = DOUBT.moved;
        else
          throw failure(`cannot read ${fullPath(survey.paths, index)} (${code})`, "make it readable, or leave it out");
      } finally {
        if (fd !== undefined) close(fd);
      }
    }
  });
}
