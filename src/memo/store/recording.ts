import { appendFileSync, closeSync, openSync, renameSync, rmSync } from "node:fs";
import { toBuffer } from "../../os/byte-paths.ts";
import { errorCode, errorMessage, failure } from "../../os/errors.ts";
import { type FileLock, tryFileLock } from "../../os/file-lock.ts";
import { makeFolders } from "../../os/small-files.ts";
import { formatSize } from "../../os/units.ts";
import { type Cache, seal } from "../cache.ts";
import { locate, type Place } from "../files/place.ts";
import { CHUNK_BYTES, chunksOf, FRAME, type Manifest, type Stream } from "./entry.ts";
import type { Output } from "./outputs.ts";
import { storeFolder } from "./store.ts";

export function troubleOf(error: unknown): string {
  return ["ENOSPC", "EDQUOT", "EFBIG"].includes(errorCode(error) ?? "") ? "the disk is full" : errorMessage(error);
}

/** An entry in the making. Trouble while the command runs costs only the entry: `publish` throws it. */
export class Recording {
  private readonly path: string;
  /** Tells a live recording from one whose writer was killed. */
  private lock: FileLock | undefined;
  private fd: number | undefined;
  private trouble: unknown;
  private bytes = 0;
  private checksum = 0;

  constructor(private readonly cache: Cache) {
    this.path = `${storeFolder(cache, "partial")}/${crypto.randomUUID()}`;
    this.attempt(() => {
      makeFolders(storeFolder(cache, "partial"));
      this.lock = tryFileLock(this.path);
      this.fd = openSync(this.path, "a", 0o600);
    });
  }

  print(stream: Stream, chunk: Uint8Array): void {
    const header = Buffer.alloc(FRAME.headerBytes);
    header.writeUInt32LE(chunk.length + (stream === "stderr" ? FRAME.stderrBit : 0));
    this.attempt(() => {
      this.append(header);
      this.append(chunk);
    });
  }

  /** Gives the entry's size. */
  publish(path: string, place: Place, about: Omit<Manifest, "printedBytes" | "checksum">): number {
    if (this.trouble) throw this.trouble;
    const printedBytes = this.bytes;
    const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
    for (const output of about.outputs) this.appendOutput(place, output, buffer);
    const manifest: Manifest = { ...about, printedBytes, checksum: this.checksum };
    const record = seal(Buffer.from(JSON.stringify(manifest)));
    this.append(Buffer.concat([record, new Uint8Array(Uint32Array.of(record.length).buffer)]));
    makeFolders(storeFolder(this.cache, "entries"));
    renameSync(this.path, path);
    return this.bytes;
  }

  /** Removes what was not published. */
  close(): void {
    if (this.fd !== undefined) closeSync(this.fd);
    if (this.lock) rmSync(this.path, { force: true });
    this.lock?.release();
    this.fd = this.lock = undefined;
  }

  private appendOutput(place: Place, output: Output, buffer: Buffer): void {
    if (output.kind !== "file") return;
    const fd = openSync(toBuffer(locate(place, output.name)), "r");
    try {
      for (const chunk of chunksOf(fd, 0, output.size, buffer)) this.append(chunk);
    } finally {
      closeSync(fd);
    }
  }

  private append(bytes: Uint8Array): void {
    this.bytes += bytes.length;
    if (this.bytes > this.cache.maxBytes) {
      throw failure(`it is larger than the store, ${formatSize(this.cache.maxBytes)} (DROVER_CACHE_SIZE)`);
    }
    appendFileSync(this.fd as number, bytes);
    this.checksum = Bun.hash.crc32(bytes, this.checksum);
  }

  private attempt(step: () => void): void {
    if (this.trouble) return;
    try {
      step();
    } catch (error) {
      this.trouble = error;
      // At once, since the command may need the space.
      this.close();
    }
  }
}
