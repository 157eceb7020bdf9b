import {
  chmodSync,
  closeSync,
  fchmodSync,
  mkdirSync,
  openSync,
  readlinkSync,
  readSync,
  renameSync,
  rmSync,
  symlinkSync,
} from "node:fs";
import { type BytePath, joinPath, parentOf, toBuffer, toText } from "../../os/byte-paths.ts";
import { failure } from "../../os/errors.ts";
import { writeAll } from "../../os/platform/descriptors.ts";
import { statsOf } from "../files/lookup.ts";
import { isOutside, locate, type Place } from "../files/place.ts";
import { CHUNK_BYTES, type Entry } from "./entry.ts";
import { assertInTree, type Output } from "./outputs.ts";

type Of<Kind> = Extract<Output, { kind: Kind }>;

let scratch: Buffer | undefined;

/** Readers see the old file or the new one, and a link that stood there is replaced, not written through. */
function replace(path: BytePath, make: (partial: Buffer) => void): void {
  const partial = toBuffer(joinPath(parentOf(path), `.drover-${process.pid}.partial`));
  try {
    make(partial);
    renameSync(partial, toBuffer(path));
  } catch (error) {
    rmSync(partial, { force: true });
    throw error;
  }
}

/** Such a file is left alone, so that watchers and other commands' keys are not disturbed. */
function isAlreadyThere(path: BytePath, { mode, size }: Of<"file">, chunks: Iterable<Buffer>): boolean {
  const stats = statsOf(path);
  if (!stats?.isFile() || stats.size !== size || (stats.mode & 0o777) !== mode) return false;
  scratch ??= Buffer.allocUnsafe(CHUNK_BYTES);
  const fd = openSync(toBuffer(path), "r");
  try {
    for (const chunk of chunks) {
      if (!chunk.equals(scratch.subarray(0, readSync(fd, scratch, 0, chunk.length, null)))) return false;
    }
    return true;
  } finally {
    closeSync(fd);
  }
}

function restoreFile(path: BytePath, output: Of<"file">, entry: Entry, start: number): boolean {
  if (isAlreadyThere(path, output, entry.chunks(start, output.size))) return false;
  replace(path, (partial) => {
    const fd = openSync(partial, "wx", 0o600);
    try {
      for (const chunk of entry.chunks(start, output.size)) writeAll(fd, chunk);
      fchmodSync(fd, output.mode);
    } finally {
      closeSync(fd);
    }
  });
  return true;
}

function restoreLink(path: BytePath, { target }: Of<"link">): boolean {
  if (statsOf(path)?.isSymbolicLink() && readlinkSync(toBuffer(path), "latin1") === target) return false;
  replace(path, (partial) => symlinkSync(toBuffer(target), partial));
  return true;
}

/** Puts an entry's outputs back, and gives how many files and links that took. It deletes nothing. */
export function restoreOutputs(place: Place, entry: Entry): number {
  const ready = new Set<BytePath>();
  const prepare = (folder: BytePath): void => {
    if (ready.has(folder)) return;
    assertInTree(place, folder);
    mkdirSync(toBuffer(locate(place, folder)), { recursive: true });
    ready.add(folder);
  };
  const { outputs, printedBytes } = entry.manifest;
  let start = printedBytes;
  let restored = 0;
  for (const output of outputs) {
    if (isOutside(output.name) || output.name.includes("/../"))
      throw failure(`${toText(output.name)} is outside the tree`);
    const path = locate(place, output.name);
    prepare(output.kind === "folder" ? output.name : parentOf(output.name));
    if (output.kind === "file") {
      if (restoreFile(path, output, entry, start)) restored++;
      start += output.size;
    } else if (output.kind === "link" && restoreLink(path, output)) {
      restored++;
      // A new link may lead anywhere, so no folder is known to be in the tree any more.
      ready.clear();
    }
  }
  for (const output of outputs.toReversed()) {
    if (output.kind !== "folder") continue;
    prepare(output.name);
    const path = locate(place, output.name);
    if (((statsOf(path)?.mode ?? 0) & 0o777) !== output.mode) chmodSync(toBuffer(path), output.mode);
  }
  return restored;
}
