import { formatDuration } from "../../os/units.ts";
import type { RunResult } from "../../process/run.ts";

export function wasStopped({ ending }: RunResult): boolean {
  return ending === "interrupted" || ending === "cancelled";
}

/** Why a judge's or an attempt's command did not succeed, or null if it did. */
export function faultOf({ ending, exitCode }: RunResult, timeoutMs: number): string | null {
  if (exitCode === 0) return null;
  if (ending === "timed-out") return `timed out after ${formatDuration(timeoutMs)}`;
  if (ending === "not-found") return "command not found";
  if (ending === "not-executable") return "command not executable";
  return ending === "signalled" ? `ended by signal ${exitCode - 128}` : `exit ${exitCode}`;
}
