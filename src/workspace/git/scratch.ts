import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { listNames } from "../../os/platform/listing.ts";
import { mayBeAlive } from "../../os/platform/processes.ts";
import { lookAt } from "./paths.ts";
import { type Repository, recordsFolder } from "./repository.ts";

/** A drover in another pid namespace looks dead, so its folder must also have been idle for this long. */
const IDLE_MS = 3_600_000;

/** Lends a folder for private index files. */
export async function withScratch<T>(repo: Repository, body: (folder: string) => Promise<T>): Promise<T> {
  mkdirSync(recordsFolder(repo, "scratch"), { recursive: true });
  const folder = mkdtempSync(`${recordsFolder(repo, "scratch")}/${process.pid}-`);
  try {
    return await body(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

export function sweepScratch(repo: Repository): void {
  for (const name of listNames(recordsFolder(repo, "scratch"))) {
    const folder = `${recordsFolder(repo, "scratch")}/${name}`;
    const isIdle = Date.now() - Number(lookAt(folder)?.mtimeMs) > IDLE_MS;
    if (isIdle && !mayBeAlive({ pid: Number.parseInt(name, 10) })) rmSync(folder, { recursive: true, force: true });
  }
}
