import { allClaims, releaseClaims, sweepClaims } from "../../../governor/claims/claims.ts";
import type { Governor } from "../../../governor/governor.ts";
import { sweepLocks } from "../../../governor/queue/release.ts";
import { readStatus } from "../../../governor/status.ts";
import type { Answer } from "../events.ts";

const MOST_NAMED = 8;
const LONGEST_NAME = 100;

/** Labels and slugs are other agents' text, so each is cut short and quoted. */
function listOf(names: readonly string[]): string {
  const shown = names.slice(0, MOST_NAMED).map((name) => JSON.stringify(name.slice(0, LONGEST_NAME)));
  const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
  return shown.join(", ") + more || "nothing";
}

export function startSession(governor: Governor): Answer {
  sweepLocks(governor);
  sweepClaims(governor, allClaims(governor));
  const { running, waiting, claims } = readStatus(governor);
  const labels = listOf(running.map(({ label }) => label));
  const regions = listOf(claims.map(({ region, slug, pid }) => `${region} by ${slug || `pid ${pid}`}`));
  const lines = [
    `Builds, tests and type checks take turns here through \`drover gate -- CMD\`. Running: ${labels}; ${waiting.length} waiting.`,
    `Claimed (\`drover claim-take REGION\`): ${regions}.`,
  ];
  return { hookSpecificOutput: { hookEventName: "SessionStart", additionalContext: lines.join("\n") } };
}

export function endSession(governor: Governor, agentPid: number): void {
  releaseClaims(governor, allClaims(governor), agentPid);
}
