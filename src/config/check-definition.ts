import type { MemoRule } from "../memo/key/key.ts";

export const CONFIG_FILE = "drover.toml";

export interface CheckDefinition {
  name: string;
  /** A shell line, or a program and its arguments. */
  run: string | readonly string[];
  label?: string;
  timeoutMs?: number;
  waitMs?: number;
  memBytes?: number;
  locks?: readonly string[];
  noSlot?: boolean;
  graceMs?: number;
  maxMemBytes?: number;
  keepStrays?: boolean;
  memo?: MemoRule;
  whenChanged?: readonly string[];
}

export type CheckState = "pass" | "fail" | "unrun" | "n/a";

export interface CheckResult {
  name: string;
  state: CheckState;
  /** Null if the command never started. */
  exitCode: number | null;
  ranMs: number;
  memoHit: boolean;
  logPath: string | null;
  /** For `unrun` and `n/a`. */
  why?: string;
}
