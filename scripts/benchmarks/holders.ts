import { readFileSync } from "node:fs";

/** Prints a line when it starts, and ends with its stdin. */
export const PUPPET = ["sh", "-c", "echo; read -r line; exit 0"];

/** A process whose first output on each stream can be awaited. */
export function start(argv: string[], env: Record<string, string>, detached = false) {
  const child = Bun.spawn(argv, { env, detached, stdio: ["pipe", "pipe", "pipe"] });
  const first = (stream: ReadableStream) =>
    stream
      .getReader()
      .read()
      .then(() => performance.now());
  return { child, started: first(child.stdout), spoke: first(child.stderr) };
}

export type Started = ReturnType<typeof start>;

/** Processor time of all threads. Linux only. */
export function cpuMs({ child: { pid } }: Started): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ").slice(13, 15).map(Number);
  return 10 * (user + system);
}

export function peakResidentMb({ child: { pid } }: Started): number {
  return Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}

export async function endAll(processes: Started[]): Promise<void> {
  for (const { child } of processes.toReversed()) child.kill("SIGTERM");
  await Promise.all(processes.map(({ child }) => child.exited));
}
