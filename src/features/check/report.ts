import type { CheckResult } from "../../checks/result.ts";
import { plain, print, printLines, table, write } from "../../cli/output.ts";
import { formatDuration, formatSize, MB } from "../../os/units.ts";

const MOST_SHOWN_BYTES = MB;

export function describeResult({ state, exitCode, ranMs, memoHit, why }: CheckResult): string {
  if (why !== undefined) return why;
  const took = memoHit ? "memo hit" : formatDuration(ranMs);
  return state === "fail" ? `exit ${exitCode}, ${took}` : took;
}

/** Of a long log only the end is shown, where tools sum up. */
async function printLog(name: string, logPath: string): Promise<void> {
  const log = Bun.file(logPath);
  const leftOut = Math.max(0, log.size - MOST_SHOWN_BYTES);
  const shown = log.size === 0 ? undefined : await log.slice(leftOut).bytes();
  if (!shown) return;
  print(plain(`--- ${name}: ${logPath}${leftOut > 0 ? ` (its first ${formatSize(leftOut)} are not shown)` : ""}`));
  write(shown);
  write(shown.at(-1) === 0x0a ? "\n" : "\n\n");
}

/** The output of the checks that did not pass, then a line for each check. */
export async function printCheckReport(results: readonly CheckResult[]): Promise<void> {
  for (const { name, state, logPath } of results) if (state !== "pass" && logPath) await printLog(name, logPath);
  printLines(table(results.map((result) => [result.state, result.name, describeResult(result)])));
}
