import { type Fields, fields } from "../../../os/json.ts";
import { NO_USAGE, totalUsage, type Usage } from "../usage.ts";

/** What a command printed, without an agent CLI's wrapping. */
export interface AgentOutput {
  text: string;
  usage: Usage;
  /** Set when the CLI itself says that it failed, whatever its exit code. */
  error?: string;
}

function textOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}

function amount(...values: unknown[]): number {
  return values.reduce<number>((sum, value) => sum + (Number.isFinite(value) ? Math.max(value as number, 0) : 0), 0);
}

function objectsIn(text: string): Fields[] | undefined {
  if (!/^\s*(\[\s*)?\{\s*"/.test(text)) return undefined;
  try {
    return [JSON.parse(text)].flat().map(fields);
  } catch {
    return undefined;
  }
}

function claudeUsage(result: Fields): Usage {
  const top = fields(result.usage);
  // modelUsage also counts subagents, which usage leaves out.
  const models = Object.values(fields(result.modelUsage))
    .map(fields)
    .map((model) => ({
      inputTokens: amount(model.inputTokens, model.cacheReadInputTokens, model.cacheCreationInputTokens),
      outputTokens: amount(model.outputTokens),
      costUsd: null,
    }));
  const all = totalUsage(models);
  return {
    inputTokens:
      all.inputTokens || amount(top.input_tokens, top.cache_read_input_tokens, top.cache_creation_input_tokens),
    outputTokens: all.outputTokens || amount(top.output_tokens),
    costUsd: typeof result.total_cost_usd === "number" ? amount(result.total_cost_usd) : null,
  };
}

function fromClaude(result: Fields): AgentOutput {
  const output = { text: textOf(result.result), usage: claudeUsage(result) };
  if (result.subtype === "success" && result.is_error !== true) return output;
  const listed = Array.isArray(result.errors) ? result.errors.map(textOf).join("; ") : "";
  return { ...output, error: output.text || listed || `claude ended with ${textOf(result.subtype) || "an error"}` };
}

function fromCodex(events: readonly Fields[]): AgentOutput {
  const ofType = (type: string): Fields[] => events.filter((event) => event.type === type);
  const answer = ofType("item.completed")
    .map(({ item }) => fields(item))
    .findLast(({ type }) => type === "agent_message");
  const turns = ofType("turn.completed")
    .map(({ usage }) => fields(usage))
    .map((usage) => ({
      inputTokens: amount(usage.input_tokens),
      outputTokens: amount(usage.output_tokens),
      costUsd: null,
    }));
  const output = { text: textOf(answer?.text), usage: totalUsage(turns) };
  const failed = ofType("turn.failed").at(-1);
  if (failed) return { ...output, error: textOf(fields(failed.error).message) || "codex's turn failed" };
  // An `error` event before a completed turn is a reconnection that worked.
  if (turns.length > 0) return output;
  return { ...output, error: textOf(ofType("error").at(-1)?.message) || "codex's turn did not complete" };
}

/** A warning may come before a CLI's events or after them, but JSON with prose on both sides is being quoted. */
function eventsIn(stdout: string): Fields[] {
  const lines = stdout.trimEnd().split("\n");
  const isStream = objectsIn(lines[0] ?? "") !== undefined || objectsIn(lines.at(-1) ?? "") !== undefined;
  return objectsIn(stdout) ?? (isStream ? lines.flatMap((line) => objectsIn(line) ?? []) : []);
}

/** Reads `claude -p --output-format json` (or stream-json) and `codex exec --json`. Anything else is plain text. */
export function unwrapAgentOutput(stdout: string): AgentOutput {
  const events = eventsIn(stdout);
  const result = events.findLast((event) => event.type === "result" && ("subtype" in event || "is_error" in event));
  if (result) return fromClaude(result);
  if (events.some(({ type }) => /^(thread|turn|item)\.(started|completed|failed)$/.test(textOf(type)))) {
    return fromCodex(events);
  }
  if (events.some((event) => event.type === "system" && event.subtype === "init")) {
    return { text: "", usage: NO_USAGE, error: "claude's output ends before its result" };
  }
  return { text: stdout, usage: NO_USAGE };
}
