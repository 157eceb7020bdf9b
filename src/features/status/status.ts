import { canRedraw } from "../../cli/board.ts";
import { defineCommand, JSON_FLAG } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { plain, print, printJson, printLines, say, table, write } from "../../cli/output.ts";
import { governorSettings } from "../../config/governor.ts";
import { readStatus, type Status } from "../../governor/status.ts";
import { formatDuration, formatSize, MB } from "../../os/units.ts";

const WATCH_EVERY_MS = 1000;
const CLEAR_SCREEN = "\x1b[H\x1b[2J";

function section(heading: string[], rows: (string | number | null)[][]): string[] {
  return rows.length === 0 ? [] : ["", ...table([heading, ...rows.map((row) => row.map((cell) => `${cell ?? "-"}`))])];
}

function render({ memory, maxGates, running, waiting, locks, claims, cycle }: Status): string[] {
  const size = (mb: number | null): string | null => (mb === null ? null : mb === 0 ? "0" : formatSize(mb * MB));
  const available = `${size(memory.availableMb) ?? "unknown"} available of ${size(memory.totalMb)}`;
  const inUse = running.filter(({ slot }) => slot !== null).length;
  return [
    `memory: ${available}, ${size(memory.reserveMb)} reserved; slots: ${inUse} of ${maxGates} in use`,
    ...section(
      ["RUNNING", "PID", "FOR", "PRICE", "USES", "HOLDS"],
      running.map(({ label, pid, heldMs, priceMb, usedMb, slot, locks }) => {
        const holds = [...(slot ? [slot] : []), ...locks].join(", ") || null;
        return [label, pid, formatDuration(heldMs), size(priceMb), size(usedMb), holds];
      }),
    ),
    ...section(
      ["WAITING", "PID", "FOR", "PRICE", "WHY"],
      waiting.map(({ label, pid, waitedMs, priceMb, why }) => [
        label,
        pid,
        formatDuration(waitedMs),
        size(priceMb),
        why,
      ]),
    ),
    ...section(
      ["LOCK", "PID", "FOR", "GATE"],
      locks.map(({ name, pid, heldMs, label }) => [name, pid, formatDuration(heldMs), label]),
    ),
    ...section(
      ["CLAIM", "PID", "ENDS IN", "SLUG"],
      claims.map(({ region, pid, expiresInSeconds: left, slug }) => [
        region,
        pid,
        left && formatDuration(left * 1000),
        slug,
      ]),
    ),
    ...(cycle ? ["", plain(`a cycle of waits: ${cycle}`)] : []),
  ];
}

export default defineCommand({
  summary: "Show memory, who holds what, who waits and why, and the claims",
  example: "drover status --watch",
  flags: { json: JSON_FLAG, watch: { kind: "switch", description: "Repeat every second; with --json, a line each" } },
  async run({ flags }) {
    const governor = governorSettings(say);
    if (!flags.watch) {
      if (flags.json) printJson(readStatus(governor));
      else printLines(render(readStatus(governor)));
      return EXIT.yes;
    }
    for (; ; await Bun.sleep(WATCH_EVERY_MS)) {
      const status = readStatus(governor);
      if (flags.json) print(JSON.stringify(status));
      else if (canRedraw(1)) write(`${CLEAR_SCREEN}${render(status).join("\n")}\n`);
      else printLines([...render(status), ""]);
    }
  },
});
