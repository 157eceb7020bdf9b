import { defineCommand, JSON_FLAG } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { printJson, printLines, say, table } from "../../cli/output.ts";
import { historySettings } from "../../config/governor.ts";
import { type LoggedRun, listRuns } from "../../governor/history.ts";
import { formatDuration, formatSize, MB, plural } from "../../os/units.ts";

const LINES_SHOWN = 50;

function row({ finishedAt, label, waitedMs, ranMs, peakMb, exitCode, ending }: LoggedRun): string[] {
  const ago = formatDuration(Math.max(Date.now() - finishedAt, 0));
  const peak = peakMb > 0 ? formatSize(peakMb * MB) : "-";
  return [`${ago} ago`, label, formatDuration(waitedMs), formatDuration(ranMs), peak, String(exitCode), ending];
}

export default defineCommand({
  summary: "List finished gates, newest first, and the time that the memo saved",
  example: 'drover log --since 1d --label "tsc --noEmit"',
  flags: {
    json: JSON_FLAG,
    label: { kind: "text", hint: "NAME", description: "Only gates with this label" },
    since: { kind: "duration", description: "Only gates that finished within this time" },
    limit: { kind: "integer", min: 1, description: `At most this many (default: ${LINES_SHOWN}; with --json, all)` },
  },
  run({ flags }) {
    const { runs, count, memoHits, savedMs } = listRuns(historySettings(say), {
      label: flags.label,
      sinceMs: flags.since === undefined ? undefined : Date.now() - flags.since,
      limit: flags.limit ?? (flags.json ? undefined : LINES_SHOWN),
    });
    if (flags.json) {
      printJson({ runs, count, memoHits, savedMs });
      return EXIT.yes;
    }
    const heading = ["ENDED", "LABEL", "WAITED", "RAN", "PEAK", "EXIT", "ENDING"];
    const shown = count > runs.length ? ` (the newest ${runs.length} shown; see --limit)` : "";
    printLines([
      ...(runs.length > 0 ? table([heading, ...runs.map(row)]) : []),
      `${plural(count, "gate")}${shown}; ${plural(memoHits, "memo hit")} saved ${formatDuration(savedMs)}`,
    ]);
    return EXIT.yes;
  },
});
