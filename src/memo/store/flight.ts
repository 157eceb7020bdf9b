import { errorCode } from "../../os/errors.ts";
import { type FileLock, tryFileLock } from "../../os/file-lock.ts";
import { listNames } from "../../os/platform/listing.ts";
import { exists, makeFolders, readRecord, removeFile, writeRecord } from "../../os/small-files.ts";
import type { Cache } from "../cache.ts";
import { storeFolder } from "./store.ts";

// A run in flight is a locked file that names its runner, and so is each call that waits for one.
// The kernel ends the lock with its holder, however that dies.

type Role = "flights" | "waiting";

/** Undefined if another process has it. Where the cache cannot be written, each call goes its own way. */
function hold(cache: Cache, role: Role, name: string): FileLock | undefined {
  const path = `${storeFolder(cache, role)}/${name}`;
  const orNothing = (step: () => void): boolean => {
    try {
      step();
      return true;
    } catch (error) {
      if (!errorCode(error)) throw error;
      return false;
    }
  };
  let lock: FileLock | undefined;
  const answered = orNothing(() => {
    makeFolders(storeFolder(cache, role));
    lock = tryFileLock(path);
  });
  if (!answered) return { release: () => {} };
  if (!lock) return undefined;
  orNothing(() => writeRecord(path, `${process.pid}\n`));
  return {
    release: () => {
      orNothing(() => removeFile(path));
      lock?.release();
    },
  };
}

export function takeFlight(cache: Cache, key: string): FileLock | undefined {
  return hold(cache, "flights", key);
}

export function announceWait(cache: Cache): FileLock | undefined {
  return hold(cache, "waiting", crypto.randomUUID());
}

export function isInFlight(cache: Cache, key: string): boolean {
  if (!exists(`${storeFolder(cache, "flights")}/${key}`)) return false;
  const abandoned = takeFlight(cache, key);
  abandoned?.release();
  return abandoned === undefined;
}

function pidIn(cache: Cache, role: Role, name: string): number | undefined {
  return Number(readRecord(`${storeFolder(cache, role)}/${name}`)) || undefined;
}

export function runnerOf(cache: Cache, key: string): number | undefined {
  return pidIn(cache, "flights", key);
}

/** All runners, or all who wait for one. Some may have died. */
export function pidsOf(cache: Cache, role: Role): number[] {
  return listNames(storeFolder(cache, role)).flatMap((name) => pidIn(cache, role, name) ?? []);
}
