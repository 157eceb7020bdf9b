import { defineCommand, JSON_FLAG } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { printJson, printLines, say, table } from "../../cli/output.ts";
import { cacheSettings } from "../../config/cache.ts";
import { resultsFolder } from "../../config/variables.ts";
import { prune } from "../../memo/store/prune.ts";
import type { Tally } from "../../memo/store/store.ts";
import { formatSize, plural } from "../../os/units.ts";

function amount({ count, bytes }: Tally, what: string): string {
  return `${plural(count, what)} (${formatSize(bytes)})`;
}

export default defineCommand({
  summary: "Shrink the memo to its bound, and remove old result folders",
  example: "drover prune\nDROVER_CACHE_SIZE=1G drover prune\ndrover prune --all",
  flags: {
    all: { kind: "switch", description: "Remove the whole memo, and every result folder that is not in use" },
    json: JSON_FLAG,
  },
  async run({ flags }) {
    const pruned = await prune(cacheSettings(say), resultsFolder(), flags.all);
    const { memo, hashes, results } = pruned;
    const rows = [
      ["memo", `removed ${amount(memo.removed, "file")}, kept ${amount(memo.kept, "file")}`],
      ["hashes", `removed ${amount(hashes.removed, "file")}`],
      ["results", `removed ${amount(results.removed, "folder")}`],
    ];
    if (flags.json) printJson(pruned);
    else printLines(table(rows));
    return EXIT.yes;
  },
});
