import { closeSync, fstatSync, futimesSync, openSync, readSync } from "node:fs";
import { errorCode, failure } from "../../os/errors.ts";
import { type Cache, setAside, unseal } from "../cache.ts";
import type { Output } from "./outputs.ts";

// An entry is one file: frames of what was printed, the output files end to end, the sealed manifest, and its length.
// So one rename publishes it, and whoever has it open can finish while it is pruned or replaced.

export interface Manifest {
  key: string;
  exitCode: number;
  /** Epoch milliseconds. */
  storedAt: number;
  ranMs: number;
  printedBytes: number;
  /** CRC-32 of all that comes before the manifest. */
  checksum: number;
  outputs: Output[];
}

export type Stream = "stdout" | "stderr";
export type Sinks = Record<Stream, (chunk: Uint8Array) => void | Promise<void>>;

/** A frame starts with its length, whose top bit is set for stderr. */
export const FRAME = { headerBytes: 4, stderrBit: 0x8000_0000 } as const;
export const CHUNK_BYTES = 256 * 1024;

/** A range of an open file. Each chunk is overwritten by the next. */
export function* chunksOf(fd: number, start: number, length: number, buffer: Buffer): Generator<Buffer> {
  for (let done = 0; done < length; ) {
    const count = readSync(fd, buffer, 0, Math.min(buffer.length, length - done), start + done);
    if (count === 0) throw failure("a file was cut short as it was read");
    done += count;
    yield buffer.subarray(0, count);
  }
}

/** An entry that was checked from end to end, and is open. */
export class Entry {
  private readonly buffer = Buffer.allocUnsafe(CHUNK_BYTES);

  constructor(
    private readonly fd: number,
    readonly manifest: Manifest,
  ) {}

  chunks(start: number, length: number): Generator<Buffer> {
    return chunksOf(this.fd, start, length, this.buffer);
  }

  async replay(sinks: Sinks): Promise<void> {
    const header = Buffer.alloc(FRAME.headerBytes);
    for (let at = 0; at < this.manifest.printedBytes; ) {
      readSync(this.fd, header, 0, header.length, at);
      const word = header.readUInt32LE(0);
      const length = word & ~FRAME.stderrBit;
      const sink = word & FRAME.stderrBit ? sinks.stderr : sinks.stdout;
      for (const chunk of this.chunks(at + header.length, length)) await sink(chunk);
      at += header.length + length;
    }
  }

  /** The store drops the entry with the oldest mtime first. */
  markUsed(): void {
    try {
      futimesSync(this.fd, new Date(), new Date());
    } catch {
      // A store that cannot be written can still be read.
    }
  }

  close(): void {
    closeSync(this.fd);
  }
}

function verified(fd: number, path: string, key: string): Entry | undefined {
  const { size } = fstatSync(fd);
  const tail = Buffer.alloc(4);
  if (size < tail.length || readSync(fd, tail, 0, tail.length, size - tail.length) < tail.length) return undefined;
  const bodyBytes = size - tail.length - tail.readUInt32LE(0);
  if (bodyBytes < 0) return undefined;
  const record = Buffer.alloc(tail.readUInt32LE(0));
  readSync(fd, record, 0, record.length, bodyBytes);
  const text = unseal(record, path);
  if (!text) return undefined;
  const entry = new Entry(fd, JSON.parse(text.toString()));
  let checksum = 0;
  for (const chunk of entry.chunks(0, bodyBytes)) checksum = Bun.hash.crc32(chunk, checksum);
  return entry.manifest.key === key && entry.manifest.checksum === checksum ? entry : undefined;
}

/** Undefined if there is none, or it is damaged. */
export function openEntry(cache: Cache, path: string, key: string): Entry | undefined {
  let fd: number | undefined;
  let entry: Entry | undefined;
  try {
    fd = openSync(path, "r");
    entry = verified(fd, path, key);
  } catch (error) {
    if (!errorCode(error)) throw error;
  } finally {
    if (fd !== undefined && !entry) closeSync(fd);
  }
  if (fd !== undefined && !entry) setAside(cache, path);
  return entry;
}
