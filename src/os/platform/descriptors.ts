import { errorCode } from "../errors.ts";
import { checked, cString, IS_MAC, lazyLibc } from "./libc.ts";

// Plain descriptor calls, bound directly: loading node:fs would add nearly half to a hot command's time.
const libc = lazyLibc({
  open: { args: ["ptr", "i32"], returns: "i32" },
  read: { args: ["i32", "ptr", "usize"], returns: "i32" },
  write: { args: ["i32", "ptr", "usize"], returns: "i32" },
  close: { args: ["i32"], returns: "i32" },
  flock: { args: ["i32", "i32"], returns: "i32" },
});
const rareLibc = lazyLibc({
  poll: { args: ["ptr", "u32", "i32"], returns: "i32" },
  pipe: { args: ["ptr"], returns: "i32" },
  fcntl: { args: ["i32", "i32"], returns: "i32" },
  getdtablesize: { returns: "i32" },
  isatty: { args: ["i32"], returns: "i32" },
});
const patchLibc = lazyLibc({ pwrite: { args: ["i32", "ptr", "usize", "i64"], returns: "i32" } });

export const OPEN = {
  read: 0,
  write: 1,
  readWrite: 2,
  append: IS_MAC ? 0x8 : 0x400,
  nonblocking: IS_MAC ? 0x4 : 0x800,
} as const;
/** A pipe that is ready takes this much without blocking. */
export const PIPE_BUF = IS_MAC ? 512 : 4096;
const CLOSE_ON_EXEC = IS_MAC ? 0x100_0000 : 0x8_0000;
const FLOCK = { shared: 1, exclusive: 2, now: 4 };
const F_FULLFSYNC = 51;
const POLL = { readable: 1, writable: 4 } as const;

/** Opens a path that exists. */
export function open(path: string, flags: number): number {
  const name = cString(path);
  return checked(path, () => libc().open(name, flags | CLOSE_ON_EXEC));
}

export function close(fd: number): void {
  libc().close(fd);
}

export function readSome(fd: number, into: Uint8Array): number {
  return checked("read", () => libc().read(fd, into, into.length));
}

/** Writes everything, however slow the reader, and also where it made the descriptor non-blocking. */
export function writeAll(fd: number, content: string | Uint8Array): void {
  let rest = typeof content === "string" ? new TextEncoder().encode(content) : content;
  while (rest.length > 0) {
    try {
      rest = rest.subarray(checked("write", () => libc().write(fd, rest, Math.min(rest.length, 1 << 30))));
    } catch (error) {
      if (errorCode(error) !== "EAGAIN") throw error;
      isReady(fd, "writable", 1000);
    }
  }
}

/** Blocks the thread for up to `waitMs`. An ended or broken descriptor counts as ready. */
export function isReady(fd: number, event: keyof typeof POLL, waitMs: number): boolean {
  const request = new Int32Array([fd, POLL[event]]);
  return checked("poll", () => rareLibc().poll(request, 1, waitMs)) > 0;
}

export function makePipe(): { readFd: number; writeFd: number } {
  const ends = new Int32Array(2);
  checked("pipe", () => rareLibc().pipe(ends));
  return { readFd: ends[0] as number, writeFd: ends[1] as number };
}

/** On macOS fsync leaves data in the drive's cache, where writes may change order. Not every file system can do more. */
export function flushDriveCache(fd: number): void {
  if (IS_MAC) rareLibc().fcntl(fd, F_FULLFSYNC);
}

/** `ulimit -n`. */
export function descriptorLimit(): number {
  return rareLibc().getdtablesize();
}

export function isTerminal(fd: number): boolean {
  return rareLibc().isatty(fd) === 1;
}

/** Overwrites the start of a file, and leaves the place of the next plain write as it is. */
export function writeAtStart(fd: number, text: string): void {
  const bytes = new TextEncoder().encode(text);
  checked("write", () => patchLibc().pwrite(fd, bytes, bytes.length, 0));
}

/** Sleeps in the kernel until it has the exclusive lock. False if a signal came first. */
export function awaitFlock(fd: number): boolean {
  return libc().flock(fd, FLOCK.exclusive) === 0;
}

/** Takes the kernel's lock on an open file or folder, unless someone else has it. */
export function tryFlock(fd: number, kind: "exclusive" | "shared" = "exclusive"): boolean {
  try {
    checked("flock", () => libc().flock(fd, FLOCK[kind] | FLOCK.now));
    return true;
  } catch (error) {
    if (errorCode(error) === "EAGAIN") return false;
    throw error;
  }
}
