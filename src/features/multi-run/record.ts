import * as z from "zod/mini";
import { ENDINGS, OUTCOMES } from "./outcome.ts";

const text = z.optional(z.string());
const amount = z.optional(z.number());

const FINDING = z.object({
  id: z.string(),
  kind: z.string(),
  title: z.string(),
  fingerprint: text,
  route: text,
  file: text,
  message: text,
  /** It failed, and then passed on a retry within the same run. */
  retried: z.optional(z.boolean()),
});

const USAGE = z.object({
  judgments: z.number(),
  generations: z.number(),
  inputTokens: z.number(),
  outputTokens: z.number(),
  jevUsd: amount,
  generationUsd: amount,
  totalUsd: amount,
  priced: z.enum(["none", "partial", "full"]),
});

/** One run, whatever its format. The vote and the persona diff see nothing else. */
export const RUN_RECORD = z.object({
  index: z.number(),
  /** False when `error` says why there is nothing to read. */
  ok: z.boolean(),
  format: text,
  outcome: z.enum(ENDINGS),
  missionOutcome: z.enum(OUTCOMES),
  goalOutcome: z.optional(z.enum(ENDINGS)),
  exitCode: z.number(),
  commandExitCode: amount,
  durationMs: z.number(),
  interrupted: z.optional(z.boolean()),
  reason: text,
  failureKind: text,
  error: z.optional(z.object({ code: z.string(), message: z.string() })),
  tests: z.optional(z.object({ total: z.number(), failed: z.number(), skipped: z.number() })),
  findings: z.array(FINDING),
  /** `METHOD /route` to its distinct statuses. */
  requests: z.record(z.string(), z.array(z.number())),
  controls: z.array(z.string()),
  answer: z.optional(z.unknown()),
  resultPath: text,
  sessionLost: text,
  usage: z.optional(USAGE),
  envelopePath: z.string(),
});

export type Finding = z.infer<typeof FINDING>;
export type Usage = z.infer<typeof USAGE>;
export type RunRecord = z.infer<typeof RUN_RECORD>;
export type Requests = RunRecord["requests"];
export type TestCounts = NonNullable<RunRecord["tests"]>;

/** What a run's ending and its report say. */
export type Reading = Pick<RunRecord, "missionOutcome"> &
  Partial<Omit<RunRecord, "index" | "outcome" | "commandExitCode" | "durationMs" | "envelopePath">> & {
    /** The envelope as the command printed it, if it did. */
    envelope?: string;
  };

/** Thrown by a reader. It makes the run `crashed`, with this cause. */
export class UnreadableReport extends Error {}

export const INTERRUPTED: Reading = { missionOutcome: "inconclusive", interrupted: true, reason: "interrupted" };

export function crashed(code: string, message: string): Reading {
  return { ok: false, missionOutcome: "crashed", error: { code, message }, reason: message };
}

function distinctStatuses(statuses: Iterable<number>): number[] {
  return [...new Set(statuses)].sort((a, b) => a - b);
}

/** Some exporters write a status as text. Anything else, such as 0 for an aborted request, is no status. */
export function statusesIn(values: readonly unknown[]): number[] {
  return values.flatMap((value) =>
    typeof value !== "object" && /^[1-9]\d\d$/.test(String(value)) ? Number(value) : [],
  );
}

export function mergeRequests(all: Iterable<readonly [string, readonly number[]]>): Requests {
  const merged = new Map<string, Set<number>>();
  for (const [request, statuses] of all) {
    const known = merged.get(request) ?? new Set();
    for (const status of statuses) known.add(status);
    merged.set(request, known);
  }
  return Object.fromEntries([...merged.keys()].sort().map((key) => [key, distinctStatuses(merged.get(key) ?? [])]));
}
