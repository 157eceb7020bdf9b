import { errorCode, unlessMissing } from "./errors.ts";
import { close, OPEN, open, readSome, writeAll } from "./platform/descriptors.ts";
import { checked, cString, lazyLibc } from "./platform/libc.ts";

// The few file operations of the hot commands. They stay off node:fs, which takes longer to load than their work.
const libc = lazyLibc({
  creat: { args: ["ptr", "u32"], returns: "i32" },
  mkdir: { args: ["ptr", "u32"], returns: "i32" },
  rename: { args: ["ptr", "ptr"], returns: "i32" },
  unlink: { args: ["ptr"], returns: "i32" },
  rmdir: { args: ["ptr"], returns: "i32" },
  access: { args: ["ptr", "i32"], returns: "i32" },
});

const LARGEST_RECORD = 65_536;
let scratch: Uint8Array | undefined;

/** The first bytes that a descriptor gives. */
export function readHead(fd: number, most = LARGEST_RECORD): string {
  if (!scratch || scratch.length < most) scratch = new Uint8Array(most);
  let length = 0;
  for (let count = 1; count > 0 && length < most; length += count) count = readSome(fd, scratch.subarray(length, most));
  return new TextDecoder().decode(scratch.subarray(0, length));
}

/** A record or a /proc file, or undefined if there is none. */
export function readRecord(path: string, most?: number): string | undefined {
  const fd = unlessMissing(() => open(path, OPEN.read | OPEN.nonblocking));
  if (fd === undefined) return undefined;
  try {
    return readHead(fd, most);
  } finally {
    close(fd);
  }
}

function writeAndClose(fd: number, text: string): void {
  try {
    writeAll(fd, text);
  } finally {
    close(fd);
  }
}

/** Opens a private file for writing, new or emptied. */
export function create(path: string): number {
  const name = cString(path);
  return checked(path, () => libc().creat(name, 0o600));
}

export function writeRecord(path: string, text: string): void {
  writeAndClose(create(path), text);
}

export function appendRecord(path: string, text: string): void {
  writeAndClose(open(path, OPEN.write | OPEN.append), text);
}

/** Makes an empty private file where there is none. */
export function touchPrivate(path: string): void {
  if (exists(path)) return;
  // Unlike creat, an append never empties a file that another process made meanwhile.
  require("node:fs").appendFileSync(path, "", { mode: 0o600 });
}

export function exists(path: string): boolean {
  return libc().access(cString(path), 0) === 0;
}

export function makeFolder(path: string): void {
  const name = cString(path);
  checked(path, () => libc().mkdir(name, 0o700));
}

/** Makes a private folder and those above it, where they are missing. */
export function makeFolders(path: string): void {
  // The usual case, and much cheaper than the error from mkdir.
  if (exists(path)) return;
  try {
    makeFolder(path);
  } catch (error) {
    if (errorCode(error) === "EEXIST" || exists(path)) return;
    const parent = path.slice(0, Math.max(path.lastIndexOf("/"), 0));
    if (errorCode(error) !== "ENOENT" || parent === "" || exists(parent)) throw error;
    makeFolders(parent);
    makeFolders(path);
  }
}

export function move(from: string, to: string): void {
  const [source, target] = [cString(from), cString(to)];
  checked(to, () => libc().rename(source, target));
}

export function removeFile(path: string): void {
  const name = cString(path);
  unlessMissing(() => checked(path, () => libc().unlink(name)));
}

/** Removes a folder that should hold only `files`, and also when someone has put more in it. */
export function removeFolder(path: string, files: readonly string[]): void {
  for (const file of files) libc().unlink(cString(`${path}/${file}`));
  if (libc().rmdir(cString(path)) !== 0) require("node:fs").rmSync(path, { recursive: true, force: true });
}
