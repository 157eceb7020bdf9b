import { IS_MAC, lazyLibc } from "./libc.ts";
import { readProcFile } from "./linux-processes.ts";

// Linux's means to keep track of descendants that leave their parent, group and session. macOS has only a
// variable, which `env -i` removes, and which it does not show for Apple's own programs.
const libc = lazyLibc({
  prctl: { args: ["i32", "u64", "u64", "u64", "u64"], returns: "i32" },
  getrlimit: { args: ["i32", "ptr"], returns: "i32" },
  setrlimit: { args: ["i32", "ptr"], returns: "i32" },
});

const PR_SET_CHILD_SUBREAPER = 36;
const RLIMIT_LOCKS = 10;

const MARK_VARIABLE = "DROVER_TREE";

export const CAN_ADOPT = !IS_MAC;

/** What a message may claim was ended along with a command. */
export function endedWithIt(survivors = 0): string {
  return CAN_ADOPT && survivors === 0
    ? "all that it started"
    : "what it started, as far as that could be found and ended";
}

let isAdopting = false;

/** From now on, orphans among drover's descendants become drover's children. */
export function adoptOrphans(): void {
  isAdopting ||= CAN_ADOPT && libc().prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) === 0;
}

/** Every descendant of drover is one of these or lies below one. Undefined where that cannot be known. */
export function ownChildren(): number[] | undefined {
  // Orphans go to the first thread, which is the one that runs this.
  const listed = isAdopting ? readProcFile(`self/task/${process.pid}/children`) : "";
  // The guard is always a child, so an empty list means that the kernel keeps none.
  return listed === "" ? undefined : listed.trim().split(" ").map(Number);
}

/** A number far above any real limit. */
export function newMark(): string {
  return String(2 ** 52 + Math.floor(Math.random() * 2 ** 52));
}

/**
 * Marks what `spawn` starts, and all its descendants. The mark is the soft limit on file locks, which Linux has not
 * enforced since 2.4.25: unlike a variable, it survives `env -i` and leaves the environment as it was.
 */
export function withMark<T>(mark: string, spawn: (marked: boolean, env?: Record<string, string>) => T): T {
  if (IS_MAC) return spawn(true, { [MARK_VARIABLE]: mark });
  const before = new BigUint64Array(2);
  const marked =
    libc().getrlimit(RLIMIT_LOCKS, before) === 0 &&
    libc().setrlimit(RLIMIT_LOCKS, new BigUint64Array([BigInt(mark), before[1] as bigint])) === 0;
  try {
    return spawn(marked);
  } finally {
    if (marked) libc().setrlimit(RLIMIT_LOCKS, before);
  }
}

export function markOf(pid: number): string | undefined {
  if (!IS_MAC) return /^Max file locks +(\S+)/m.exec(readProcFile(`${pid}/limits`))?.[1];
  return (require("./process-details.ts") as typeof import("./process-details.ts")).variableOf(pid, MARK_VARIABLE);
}
