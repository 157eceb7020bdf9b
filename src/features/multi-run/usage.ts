import type { Usage } from "./record.ts";

export interface UsageSum extends Usage {
  runs: number;
  tokens: number;
  unreportedRuns?: number;
}

/** One entry for each run; undefined where it reported nothing. A cost that no run knew stays unknown. */
export function sumUsage(runs: readonly (Usage | undefined)[]): UsageSum {
  const reported = runs.filter((usage) => usage !== undefined);
  const sum = (field: Exclude<keyof Usage, "priced">): number =>
    reported.reduce((total, usage) => total + (usage[field] ?? 0), 0);
  const cost = (field: "jevUsd" | "generationUsd" | "totalUsd"): number | undefined =>
    reported.some((usage) => usage[field] !== undefined) ? Number(sum(field).toPrecision(12)) : undefined;
  const totalUsd = cost("totalUsd");
  return {
    runs: runs.length,
    judgments: sum("judgments"),
    generations: sum("generations"),
    inputTokens: sum("inputTokens"),
    outputTokens: sum("outputTokens"),
    tokens: sum("inputTokens") + sum("outputTokens"),
    jevUsd: cost("jevUsd"),
    generationUsd: cost("generationUsd"),
    totalUsd,
    priced: totalUsd === undefined ? "none" : runs.every((usage) => usage?.priced === "full") ? "full" : "partial",
    unreportedRuns: runs.length - reported.length || undefined,
  };
}
