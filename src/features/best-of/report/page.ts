import { type Content, dataTable, html } from "../../../cli/pages/page.ts";
import { formatDuration } from "../../../os/units.ts";
import { checkCell, logLink } from "../../judge/report/page.ts";
import { formatCost } from "../../judge/usage.ts";
import type { BestOfResult } from "../best-of.ts";
import { aftermath } from "./text.ts";

/** What best-of's page has beyond judge's. */
export function bestOfSections(
  result: BestOfResult,
  folder: string,
  joinCommand: string | null,
): { lead: Content; extra: Content } {
  const words = aftermath(result);
  const rows = result.attempts.map(({ name, exitCode, ranMs, costUsd, stdoutPath, stderrPath, path, savedRef }) => [
    name,
    exitCode ?? "–",
    ranMs === null ? "–" : formatDuration(ranMs),
    formatCost(costUsd) || "–",
    [logLink(folder, stdoutPath, "stdout"), " ", logLink(folder, stderrPath, "stderr")],
    (path ?? savedRef)
      ? html`<code>${path ?? savedRef}</code>`
      : result.joined && name === result.winner
        ? "joined"
        : "–",
  ]);
  return {
    lead: [
      words.length > 0 && html`<p class="notice ${result.joined ? "good" : "warn"}">${words.join(" ")}</p>`,
      result.join?.checks.map(
        (check) => html`<p>On the merged result: <code>${check.name}</code> ${checkCell(folder, check)}</p>`,
      ),
      joinCommand && html`<p>To join it:</p><pre>${joinCommand}</pre>`,
    ],
    extra: html`<h2>Attempts</h2>${dataTable(["Attempt", "Exit", "Time", "Cost", "Output", "Its work"], rows)}`,
  };
}
