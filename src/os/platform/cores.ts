import { IS_MAC, lazyLibc } from "./libc.ts";
import { readProcFile, writeProcFile } from "./linux-processes.ts";

const linux = lazyLibc({
  sched_getaffinity: { args: ["i32", "usize", "ptr"], returns: "i32" },
  sched_setaffinity: { args: ["i32", "usize", "ptr"], returns: "i32" },
});
const both = lazyLibc({ getpriority: { args: ["i32", "u32"], returns: "i32" } });

const MOST_CORES = 8192;
const PRIO_PROCESS = 0;

function affinity(): Uint8Array {
  const mask = new Uint8Array(MOST_CORES / 8);
  if (!IS_MAC) linux().sched_getaffinity(0, mask.length, mask);
  return mask;
}

/** The cores that this process may run on. None on macOS, which cannot hold a process to any. */
export function allowedCores(): number[] {
  const mask = affinity();
  const length = 8 * (mask.findLastIndex((byte) => byte !== 0) + 1);
  return Array.from({ length }, (_, core) => core).filter((core) => ((mask[core >> 3] ?? 0) >> (core & 7)) & 1);
}

/** Holds what `spawn` starts to these cores, from its first instruction on. */
export function withCores<T>(cores: readonly number[] | undefined, spawn: () => T): T {
  if (IS_MAC || !cores?.length) return spawn();
  const [before, mask] = [affinity(), new Uint8Array(MOST_CORES / 8)];
  for (const core of cores) mask[core >> 3] = (mask[core >> 3] ?? 0) | (1 << (core & 7));
  linux().sched_setaffinity(0, mask.length, mask);
  try {
    return spawn();
  } finally {
    linux().sched_setaffinity(0, before.length, before);
  }
}

export function ownNiceness(): number {
  return both().getpriority(PRIO_PROCESS, 0);
}

/**
 * With Linux's autogroups, a process's niceness counts only within its session, and the session has one of its own.
 * False if it has to be tried again: the kernel allows ordinary users ten such changes a second, all together.
 */
export function setSessionNiceness(leader: number, nice: number): boolean {
  return IS_MAC || readProcFile(`${leader}/autogroup`) === "" || writeProcFile(`${leader}/autogroup`, String(nice));
}
