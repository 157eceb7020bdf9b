import { close, isReady, isTerminal, OPEN, open, readSome, writeAll } from "../../os/platform/descriptors.ts";
import { outputStreams } from "../../os/platform/standard-streams.ts";
import { create } from "../../os/small-files.ts";
import type { Adjustments, Control, Job, Stream } from "../job.ts";
import type { Link } from "./link.ts";
import type { FromHost, ToHost } from "./protocol.ts";

type Sink = (bytes: Uint8Array) => unknown;

const CHUNK_BYTES = 65_536;
const LONGEST_NAP_MS = 50;

/** The caller's ends of a remote command's three streams. */
export class NearStreams {
  readonly isOneStream: boolean;
  private readonly stdinFd: number | undefined;
  private readonly files = new Map<string, number>();
  private readonly sinks: Record<Stream, Sink>;
  private isClosed = false;

  constructor(job: Job, adjustments: Adjustments, { onEvent }: Control) {
    const { stdin = "inherit", stdout = "inherit", stderr = "inherit" } = { ...job, ...adjustments };
    const sinkOf = (stream: Stream, destination: typeof stdout): Sink => {
      if (typeof destination === "function") return destination;
      if (destination === "ignore") return () => {};
      if (typeof destination === "string") return (bytes) => onEvent?.({ kind: "output", stream, bytes });
      const fd = this.files.get(destination.file) ?? create(destination.file);
      this.files.set(destination.file, fd);
      return (bytes) => writeAll(fd, bytes);
    };
    this.sinks = { stdout: sinkOf("stdout", stdout), stderr: sinkOf("stderr", stderr) };
    this.isOneStream =
      typeof stdout === "object" && typeof stderr === "object"
        ? stdout.file === stderr.file
        : stdout === stderr && (typeof stdout === "function" || (stdout === "inherit" && outputStreams() === "merged"));
    // The command has no terminal there, and reading this one would stop a drover that runs in the background.
    if (stdin === "inherit" && !isTerminal(0)) this.stdinFd = 0;
    if (typeof stdin === "object") this.stdinFd = open(stdin.file, OPEN.read);
  }

  get hasStdin(): boolean {
    return this.stdinFd !== undefined;
  }

  deliver(stream: Stream, bytes: Uint8Array): unknown {
    return this.sinks[stream === "stdout" ? "stdout" : "stderr"](bytes);
  }

  async sendStdin(link: Link<FromHost, ToHost>): Promise<void> {
    const [fd, chunk] = [this.stdinFd, new Uint8Array(CHUNK_BYTES)];
    try {
      for (let napMs = 0; fd !== undefined && !this.isClosed && !link.ended.aborted; ) {
        if (isReady(fd, "readable", 0)) {
          const count = readSome(fd, chunk);
          if (count === 0) return await link.send({ kind: "end" });
          await link.send({ kind: "data" }, chunk.subarray(0, count));
          napMs = 0;
        } else {
          napMs = Math.min(2 * napMs + 1, LONGEST_NAP_MS);
          await Bun.sleep(napMs);
        }
      }
    } catch {
      // nohup leaves a stdin that cannot be read.
      await link.send({ kind: "end" });
    }
  }

  close(): void {
    this.isClosed = true;
    for (const fd of [...this.files.values(), ...(this.stdinFd ? [this.stdinFd] : [])]) close(fd);
  }
}
