import { appendFileSync, readFileSync } from "node:fs";
import { refuseNewer, unlessMissing } from "../../../os/errors.ts";
import type { RawReply } from "./reply.ts";

const SCHEMA_VERSION = 1;
const NEWLINE = 10;

function parseLine(line: string): Record<string, unknown> {
  try {
    return JSON.parse(line) ?? {};
  } catch {
    // Torn by a kill or a full disk: that call is made again.
    return {};
  }
}

/** Every raw reply, appended as it arrives, so that nothing is paid for twice. */
export class ReplyLog {
  private readonly earlier = new Map<string, RawReply>();
  private endsMidLine = false;

  constructor(readonly path: string) {
    const bytes = unlessMissing(() => readFileSync(path)) ?? Buffer.alloc(0);
    for (let start = 0; start < bytes.length; ) {
      const end = bytes.indexOf(NEWLINE, start);
      this.endsMidLine = end < 0;
      this.load(new TextDecoder().decode(bytes.subarray(start, end < 0 ? undefined : end)));
      start = end < 0 ? bytes.length : end + 1;
    }
  }

  /** The last reply that an earlier run got to this call. */
  find(key: string): RawReply | undefined {
    return this.earlier.get(key);
  }

  append(key: string, about: { judge: string; subject: string; order: string }, reply: RawReply): void {
    const line = JSON.stringify({
      schemaVersion: SCHEMA_VERSION,
      key,
      at: new Date().toISOString(),
      ...about,
      ...reply,
    });
    appendFileSync(this.path, `${this.endsMidLine ? "\n" : ""}${line}\n`, { mode: 0o600 });
    this.endsMidLine = false;
  }

  private load(line: string): void {
    const { schemaVersion, key, stdout, stderr, fault, ranMs } = parseLine(line);
    refuseNewer(this.path, schemaVersion, SCHEMA_VERSION);
    if (typeof key !== "string" || typeof stdout !== "string" || typeof stderr !== "string") return;
    if (fault === null || typeof fault === "string")
      this.earlier.set(key, { stdout, stderr, fault, ranMs: Number(ranMs) });
  }
}
