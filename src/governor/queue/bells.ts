import { errorCode } from "../../os/errors.ts";
import { close, isReady, OPEN, open, writeAll } from "../../os/platform/descriptors.ts";
import { makeFifo } from "../../os/platform/folders.ts";
import { listNames } from "../../os/platform/listing.ts";
import { exists, makeFolders, removeFile } from "../../os/small-files.ts";
import { type Governor, privateFolder } from "../governor.ts";
import { isSlot } from "../leases/locks.ts";
import type { Waiter } from "./schedule.ts";

// Each waiter listens on a named pipe of its own. So one release wakes one waiter, no inotify instance is used up,
// and a pipe with no reader proves its waiter dead, even in another pid namespace.

function bellPath(governor: Governor, id: string): string {
  return `${privateFolder(governor)}/bells/${id}`;
}

export function bellIds(governor: Governor): string[] {
  return listNames(bellPath(governor, ""));
}

/** Whether anyone in the queue may want one of these things. */
export function isAwaited(governor: Governor, interests: number): boolean {
  return bellIds(governor).some((id) => (interestsIn(id) & interests) !== 0);
}

export function hasBell(governor: Governor, id: string): boolean {
  return exists(bellPath(governor, id));
}

export function removeBell(governor: Governor, id: string): void {
  removeFile(bellPath(governor, id));
}

/** Gives the function that stops listening. */
export function listen(governor: Governor, id: string, onRing: () => void): () => void {
  makeFolders(bellPath(governor, "").slice(0, -1));
  removeBell(governor, id);
  makeFifo(bellPath(governor, id));
  const fd = open(bellPath(governor, id), OPEN.readWrite | OPEN.nonblocking);
  const reader = Bun.file(fd).stream().getReader();
  const ended = (async () => {
    while (!(await reader.read()).done) onRing();
  })();
  return () => void Promise.allSettled([reader.cancel(), ended]).then(() => close(fd));
}

function withBell(governor: Governor, id: string, use: (fd: number) => void): boolean {
  let fd: number;
  try {
    fd = open(bellPath(governor, id), OPEN.write | OPEN.nonblocking);
  } catch (error) {
    return errorCode(error) !== "ENXIO" && errorCode(error) !== "ENOENT";
  }
  try {
    use(fd);
  } catch {
    // It stopped listening just now.
  }
  close(fd);
  return true;
}

export function isListening(governor: Governor, id: string): boolean {
  return withBell(governor, id, () => {});
}

export function ring(governor: Governor, id: string): void {
  withBell(governor, id, (fd) => isReady(fd, "writable", 0) && writeAll(fd, "!"));
}

// A waiter's id ends in a bit for each thing that it wants. So the names of the bells alone tell whether a call can
// concern anyone in the queue, and one that cannot need not open it. Locks may share a bit, which costs only time.

const SLOT_BIT = 1;
const LOCK_BITS = 29;

export function interestsOf({ locks, wantsSlot }: Pick<Waiter, "locks" | "wantsSlot">): number {
  const bitOf = (name: string): number => (isSlot(name) ? SLOT_BIT : 2 << (Bun.hash.crc32(name) % LOCK_BITS));
  return locks.reduce((bits, name) => bits | bitOf(name), wantsSlot ? SLOT_BIT : 0);
}

export function newWaiterId(interests: number): string {
  return `${process.pid}-${Math.random().toString(36).slice(2)}-${interests}`;
}

export function interestsIn(id: string): number {
  return Number(id.slice(id.lastIndexOf("-") + 1));
}
