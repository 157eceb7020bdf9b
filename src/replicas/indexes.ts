import { existsSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { unlessMissing } from "../os/errors.ts";
import { type FileLock, waitForFileLock } from "../os/file-lock.ts";
import { makePrivateFolder } from "../os/files.ts";
import { lookAt } from "../workspace/git/paths.ts";
import { type Repository, replicasFolder } from "../workspace/git/repository.ts";
import { type Replica, recordFile } from "../workspace/records.ts";

// Ports belong to the machine, so the numbers are shared by all repositories: each is a link to its replica's record.

function indexesFolder(repo: Repository): string {
  return `${replicasFolder(repo)}/.indexes`;
}

/** Takes the lowest free number. `record` must write the replica's record, which is what keeps the number taken. */
export async function withNewIndex<T>(repo: Repository, name: string, record: (index: number) => T): Promise<T> {
  const folder = indexesFolder(repo);
  makePrivateFolder(folder);
  const lock = (await waitForFileLock(`${folder}/lock`)) as FileLock;
  try {
    let index = 1;
    while (existsSync(`${folder}/${index}`)) index++;
    if (lookAt(`${folder}/${index}`)) rmSync(`${folder}/${index}`);
    symlinkSync(recordFile(repo, name), `${folder}/${index}`);
    return record(index);
  } finally {
    lock.release();
  }
}

/** Call while the record still exists. */
export function releaseIndex(repo: Repository, { name, index }: Replica): void {
  const link = `${indexesFolder(repo)}/${index}`;
  if (unlessMissing(() => readlinkSync(link)) === recordFile(repo, name)) rmSync(link);
}
