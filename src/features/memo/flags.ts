import type { Values } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { say } from "../../cli/output.ts";
import { sayEvent, wrap } from "../../cli/wrapper.ts";
import type { Job } from "../../job/job.ts";
import { usageError } from "../../os/errors.ts";

/** The flags that `memo` and `gate` share. */
export const MEMO_FLAGS = {
  input: {
    kind: "text",
    hint: "PATTERN",
    repeats: true,
    description: "A file, folder or glob that it reads; !PATTERN excludes (default: all that git does not ignore)",
  },
  output: { kind: "text", hint: "PATTERN", repeats: true, description: "What it writes, which a hit restores" },
  env: { kind: "text", hint: "NAME", repeats: true, description: "A variable that its result depends on" },
  ttl: { kind: "duration", description: "Use no result that is older than this" },
  force: { kind: "switch", description: "Run and store, even if a result is stored" },
  probe: { kind: "switch", description: "Run nothing; exit 0 for a hit and 1 for a miss" },
  explain: { kind: "switch", description: "On a miss, name what differs from the last stored run" },
} as const;

export type MemoFlags = Values<typeof MEMO_FLAGS>;

export function wantsMemo(flags: MemoFlags & { memo: boolean }): boolean {
  if (flags.memo || flags.input.length > 0) return true;
  for (const name of Object.keys(MEMO_FLAGS) as (keyof MemoFlags)[]) {
    const value = flags[name];
    const isGiven = Array.isArray(value) ? value.length > 0 : value !== undefined && value !== false;
    if (isGiven) throw usageError(`--${name} is for the memo`, "add --memo or --input");
  }
  return false;
}

/** What `memo` and `gate --memo` do. Gives the exit code. */
export async function wrapMemoised(plain: Job, flags: MemoFlags): Promise<number> {
  const { input: inputs, output: outputs, env, ttl: ttlMs, force, probe, explain } = flags;
  if (probe && force) throw usageError("--probe runs nothing, and --force always runs", "give one of them");
  const job: Job = { ...plain, memo: { inputs, outputs, env, ttlMs, force, explain } };
  if (!probe) return wrap(job);
  const isHit = await (await import("../../job/memoised.ts")).probeMemo(job, { onEvent: sayEvent });
  if (isHit && explain) say("memo hit: nothing differs from a stored run");
  return isHit ? EXIT.yes : EXIT.no;
}
