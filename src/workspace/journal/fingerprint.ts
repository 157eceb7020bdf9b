import { type BigIntStats, closeSync, openSync, readlinkSync, readSync } from "node:fs";
import type { BytePath } from "../../os/byte-paths.ts";
import { unlessMissing } from "../../os/errors.ts";
import { MB } from "../../os/units.ts";
import { isSpeltSo, lookAt, lookInside, under } from "../git/paths.ts";

/** Stands for a file's kind and exact bytes. Null: there is no file, though there may be a folder. */
export type Fingerprint = string | null;

let chunk: Buffer | undefined;

function hashFile(file: Buffer): bigint {
  chunk ??= Buffer.allocUnsafe(MB);
  const fd = openSync(file, "r");
  try {
    let hash = 0n;
    for (let count = readSync(fd, chunk); count > 0; count = readSync(fd, chunk)) {
      hash = Bun.hash.xxHash64(chunk.subarray(0, count), hash);
    }
    return hash;
  } finally {
    closeSync(fd);
  }
}

function describe(file: Buffer, stats: BigIntStats | undefined): Fingerprint {
  if (!stats || stats.isDirectory()) return null;
  if (stats.isSymbolicLink()) return `link ${readlinkSync(file, "latin1")}`;
  if (!stats.isFile()) return "special";
  return `${stats.mode & 0o100n ? "program" : "file"} ${stats.size} ${hashFile(file).toString(16)}`;
}

export function fingerprintOf(file: Buffer): Fingerprint {
  return unlessMissing(() => describe(file, lookAt(file))) ?? null;
}

export function fingerprintInside(root: string, path: BytePath): Fingerprint {
  const stats = lookInside(root, path);
  return unlessMissing(() => (stats && isSpeltSo(root, path) ? describe(under(root, path), stats) : null)) ?? null;
}
