import { isReady, PIPE_BUF } from "../os/platform/descriptors.ts";
import { MB } from "../os/units.ts";
import { write, writeError } from "./output.ts";

const LONGEST_NAP_MS = 50;
/** Output is held back only this long after the deadline, by when the supervisor has declared the timeout. */
const MARGIN_MS = 500;
/** More than a command's pipes hold when it ends, so only one that is past its deadline can lose output. */
const MOST_HELD_BYTES = 4 * MB;

/** Passes output on without blocking, so that deadlines and signals are served however slow the reader. */
export class Relay {
  private readonly held: { fd: 1 | 2; bytes: Uint8Array }[] = [];
  private heldBytes = 0;

  /** Past the job's deadline, what the reader does not take is held back, so that the turn and the flight can end. */
  constructor(
    private readonly signal: AbortSignal,
    private deadline: number,
  ) {}

  async flush(): Promise<void> {
    this.deadline = Infinity;
    for (const { fd, bytes } of this.held.splice(0)) await this.pass(fd, bytes);
  }

  async pass(fd: 1 | 2, chunk: Uint8Array): Promise<void> {
    let at = 0;
    for (let napMs = 1; at < chunk.length && this.held.length === 0; ) {
      if (isReady(fd, "writable", napMs === 1 ? 1 : 0)) {
        (fd === 1 ? write : writeError)(chunk.subarray(at, at + PIPE_BUF));
        at += PIPE_BUF;
        napMs = 1;
      } else if (this.signal.aborted || performance.now() > this.deadline + MARGIN_MS) {
        break;
      } else {
        await Bun.sleep(napMs);
        napMs = Math.min(2 * napMs, LONGEST_NAP_MS);
      }
    }
    if (at >= chunk.length || this.heldBytes > MOST_HELD_BYTES || this.signal.aborted) return;
    this.held.push({ fd, bytes: new Uint8Array(chunk.subarray(at)) });
    this.heldBytes += chunk.length - at;
  }
}
