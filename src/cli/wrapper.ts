import { formatDuration, formatSize, plural } from "../os/units.ts";
import type { RunResult, RunSpec } from "../process/run.ts";
import type { Values } from "./command.ts";
import { say } from "./output.ts";

/** The flags that every wrapper shares. */
export const BOUND_FLAGS = {
  grace: { kind: "duration", default: "5s", description: "Time between TERM and KILL" },
  "max-mem": { kind: "size", description: "End the tree when its resident memory passes this size" },
  "keep-strays": { kind: "switch", description: "Leave processes that outlive the command, such as build daemons" },
} as const;

export function wrappedRun(argv: string[], timeoutMs: number, flags: Values<typeof BOUND_FLAGS>): RunSpec {
  return {
    argv,
    timeoutMs,
    graceMs: flags.grace,
    maxMemBytes: flags["max-mem"],
    keepStrays: flags["keep-strays"],
    transparent: true,
  };
}

/** Says what the command's own output cannot, and gives the wrapper's exit code. */
export function reportEnding(spec: RunSpec, result: RunResult): number {
  const program = spec.argv[0];
  if (result.ending === "timed-out") {
    say(`TIMEOUT after ${formatDuration(spec.timeoutMs ?? 0)}: ended ${program} and all that it started`);
  } else if (result.ending === "out-of-memory") {
    const limit = formatSize(spec.maxMemBytes ?? 0);
    say(`ended ${program}: its memory reached ${formatSize(result.peakBytes)}, over --max-mem ${limit}`);
  } else if (result.ending === "not-found") {
    say(`${program}: command not found`);
  } else if (result.ending === "not-executable") {
    say(`${program}: not executable; check its mode and its #! line`);
  }
  if (result.strays > 0) {
    say(`ended ${plural(result.strays, "stray process", "stray processes")} left behind by ${program}`);
  }
  if (result.survivors) {
    say(`could not end ${plural(result.survivors, "process", "processes")} of ${program}, running as another user`);
  }
  return result.exitCode;
}
