import { errorCode, unlessMissing } from "../errors.ts";
import { exists, makeFolder, move } from "../small-files.ts";
import { renameWith } from "./flagged-rename.ts";
import { checked, cString, IS_MAC, lazyLibc } from "./libc.ts";

const linux = lazyLibc({
  statx: { args: ["i32", "ptr", "i32", "u32", "ptr"], returns: "i32" },
});
const mac = lazyLibc({
  confstr: { args: ["i32", "ptr", "usize"], returns: "i32" },
});
const both = lazyLibc({ mkfifo: { args: ["ptr", "u32"], returns: "i32" } });
const access = lazyLibc({
  access: { args: ["ptr", "i32"], returns: "i32" },
  chmod: { args: ["ptr", "u32"], returns: "i32" },
  lchown: { args: ["ptr", "i32", "u32"], returns: "i32" },
});

const KEEP_OWNER = -1;
const MAY_WRITE = 2;
const AT_FDCWD = -100;
const AT_SYMLINK_NOFOLLOW = 0x100;
const STATX_BASIC_STATS = 0x7ff;
const STATX = { bytes: 256, uid: 20, gid: 24, mode: 28, inode: 32, size: 40, mtimeSeconds: 112, mtimeNanos: 120 };
const CS_DARWIN_USER_TEMP_DIR = 65_537;

/** Renames a folder unless the name is taken. A plain rename would replace an empty folder. */
export function moveUnlessTaken(from: string, to: string): boolean {
  try {
    if (renameWith("no-replace", Buffer.from(from), Buffer.from(to))) return true;
    // This file system cannot do it in one step, so mkdir decides who has the name.
    makeFolder(to);
    move(from, to);
    return true;
  } catch (error) {
    if (errorCode(error) === "EEXIST" || errorCode(error) === "ENOTEMPTY") return false;
    throw error;
  }
}

export interface PathFacts {
  uid: number;
  gid: number;
  /** The permission bits. */
  mode: number;
  isFolder: boolean;
  inode: number;
  size: number;
  mtimeMs: number;
}

/** About a path itself, unless told to follow a link; undefined if it is missing. */
export function factsOf(path: string, links?: "follow"): PathFacts | undefined {
  return unlessMissing(() => {
    if (IS_MAC) {
      const stats = require("node:fs")[links ? "statSync" : "lstatSync"](path);
      const { uid, gid, ino: inode, size, mtimeMs } = stats;
      return { uid, gid, mode: stats.mode & 0o7777, isFolder: stats.isDirectory(), inode, size, mtimeMs };
    }
    const [name, bytes] = [cString(path), new Uint8Array(STATX.bytes)];
    checked(path, () => linux().statx(AT_FDCWD, name, links ? 0 : AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, bytes));
    const view = new DataView(bytes.buffer);
    const mode = view.getUint16(STATX.mode, true);
    const long = (offset: number): number => view.getUint32(offset, true) + 2 ** 32 * view.getInt32(offset + 4, true);
    return {
      uid: view.getUint32(STATX.uid, true),
      gid: view.getUint32(STATX.gid, true),
      mode: mode & 0o7777,
      isFolder: (mode & 0o170000) === 0o040000,
      inode: long(STATX.inode),
      size: long(STATX.size),
      mtimeMs: long(STATX.mtimeSeconds) * 1000 + view.getUint32(STATX.mtimeNanos, true) / 1e6,
    };
  });
}

/** Sets a mode and a group as far as this user may: another may have made the path first, or the group be foreign. */
export function setAccess(path: string, mode: number, gid: number): void {
  access().lchown(cString(path), KEEP_OWNER, gid);
  access().chmod(cString(path), mode);
}

export function makeFifo(path: string): void {
  const name = cString(path);
  checked(path, () => both().mkfifo(name, 0o600));
}

/** The system's temporary folder, whatever TMPDIR says. */
export function systemTempFolder(): string {
  if (!IS_MAC) return "/tmp";
  const bytes = new Uint8Array(1024);
  const length = mac().confstr(CS_DARWIN_USER_TEMP_DIR, bytes, bytes.length);
  return length > 1 ? new TextDecoder().decode(bytes.subarray(0, length - 1)).replace(/\/$/, "") : "/tmp";
}

/** Whether files can be made in this folder, or in the nearest one above it if it is missing. */
export function mayWriteIn(folder: string): boolean {
  if (exists(folder) || folder === "") return access().access(cString(folder || "/"), MAY_WRITE) === 0;
  return mayWriteIn(folder.slice(0, Math.max(folder.lastIndexOf("/"), 0)));
}
