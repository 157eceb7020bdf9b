import { type Fields, fields, isFields, objects, strings, text } from "../../../os/json.ts";
import { NO_USAGE, totalUsage, type Usage } from "../usage.ts";

/** What a command printed, without an agent CLI's wrapping. */
export interface AgentOutput {
  text: string;
  usage: Usage;
  /** Set when the CLI itself says that it failed, whatever its exit code. */
  error?: string;
}

/** Gives undefined unless the events are those of its CLI. */
type Reader = (events: readonly Fields[]) => AgentOutput | undefined;

function textOf(value: unknown): string {
  return text(value) ?? "";
}

function amount(...values: unknown[]): number {
  return values.reduce<number>((sum, value) => sum + (Number.isFinite(value) ? Math.max(value as number, 0) : 0), 0);
}

function tokens(input: unknown[], output: unknown[]): Usage {
  return { inputTokens: amount(...input), outputTokens: amount(...output), costUsd: null };
}

function ofType(events: readonly Fields[], type: string): Fields[] {
  return events.filter((event) => event.type === type);
}

function claudeUsage(result: Fields): Usage {
  const top = fields(result.usage);
  // modelUsage also counts subagents, which usage leaves out.
  const models = objects(Object.values(fields(result.modelUsage))).map((model) =>
    tokens([model.inputTokens, model.cacheReadInputTokens, model.cacheCreationInputTokens], [model.outputTokens]),
  );
  const all = totalUsage(models);
  return {
    inputTokens:
      all.inputTokens || amount(top.input_tokens, top.cache_read_input_tokens, top.cache_creation_input_tokens),
    outputTokens: all.outputTokens || amount(top.output_tokens),
    costUsd: typeof result.total_cost_usd === "number" ? amount(result.total_cost_usd) : null,
  };
}

const fromClaude: Reader = (events) => {
  const result = ofType(events, "result").findLast((event) => "subtype" in event || "is_error" in event);
  if (!result) {
    const hasBegun = ofType(events, "system").some(({ subtype }) => subtype === "init");
    return hasBegun ? { text: "", usage: NO_USAGE, error: "claude's output ends before its result" } : undefined;
  }
  const output = { text: textOf(result.result), usage: claudeUsage(result) };
  if (result.subtype !== "success" || result.is_error === true) {
    const listed = strings(result.errors).join("; ");
    return { ...output, error: output.text || listed || `claude ended with ${textOf(result.subtype) || "an error"}` };
  }
  if (output.text.trim() !== "") return output;
  // The result is empty when the last message has no text. A subagent's words are not the answer.
  const said = ofType(events, "assistant")
    .filter((event) => !event.parent_tool_use_id)
    .map(({ message }) => ofType(objects(fields(message).content), "text").map((block) => textOf(block.text)))
    .map((blocks) => blocks.join("\n"));
  return { ...output, text: said.findLast((words) => words.trim() !== "") ?? "" };
};

const fromCodex: Reader = (events) => {
  if (!events.some(({ type }) => /^(thread|turn|item)\.(started|completed|failed)$/.test(textOf(type))))
    return undefined;
  const items = ofType(events, "item.completed").map(({ item }) => fields(item));
  const answer = ofType(items, "agent_message").findLast((item) => textOf(item.text).trim() !== "");
  const turns = ofType(events, "turn.completed").map(({ usage }) => fields(usage));
  const usage = totalUsage(turns.map((turn) => tokens([turn.input_tokens], [turn.output_tokens])));
  const output = { text: textOf(answer?.text), usage };
  const failed = ofType(events, "turn.failed").at(-1);
  if (failed) return { ...output, error: textOf(fields(failed.error).message) || "codex's turn failed" };
  // An `error` event before a completed turn is a reconnection that worked.
  if (turns.length > 0) return output;
  return { ...output, error: textOf(ofType(events, "error").at(-1)?.message) || "codex's turn did not complete" };
};

/** `gemini -o json`. */
const fromGemini: Reader = (events) => {
  const result = events.findLast(
    ({ type, response, error, stats, session_id: session }) =>
      type === undefined && (typeof response === "string" || (isFields(error) && (session ?? stats) !== undefined)),
  );
  if (!result) return undefined;
  const counts = objects(Object.values(fields(fields(result.stats).models))).map((model) => fields(model.tokens));
  return {
    text: textOf(result.response),
    usage: totalUsage(counts.map(({ prompt, candidates, thoughts }) => tokens([prompt], [candidates, thoughts]))),
    error: result.error ? textOf(fields(result.error).message) || "gemini failed" : undefined,
  };
};

/** `gemini -o stream-json`, whose answer comes in pieces after the last tool. */
const fromGeminiStream: Reader = (events) => {
  if (!events.some((event) => event.type === "init" && "session_id" in event)) return undefined;
  const result = ofType(events, "result").at(-1);
  const lastTurn = events.slice(events.findLastIndex(({ type }) => type === "tool_result") + 1);
  const pieces = ofType(lastTurn, "message").flatMap(({ role, content }) =>
    role === "assistant" ? textOf(content) : [],
  );
  const stats = fields(result?.stats);
  const error =
    result?.status === "success" ? undefined : textOf(fields(result?.error).message) || "gemini did not finish";
  return { text: pieces.join(""), usage: tokens([stats.input_tokens], [stats.output_tokens]), error };
};

const fromOpencode: Reader = (events) => {
  const own = events.filter((event) => typeof event.sessionID === "string");
  if (own.length === 0) return undefined;
  const partsOf = (type: string): Fields[] => ofType(own, type).map(({ part }) => fields(part));
  const said = partsOf("text").filter((part) => textOf(part.text).trim() !== "");
  const answer = said.filter(({ messageID }) => messageID === said.at(-1)?.messageID);
  const steps = partsOf("step_finish").map((step) => {
    const { input, output, reasoning, cache } = fields(step.tokens);
    // It gives 0 for a model whose price it does not know.
    return {
      ...tokens([input, fields(cache).read, fields(cache).write], [output, reasoning]),
      costUsd: amount(step.cost) || null,
    };
  });
  // Its last step's end is sometimes not printed, so only an error with no words after it is a failure.
  const last = own.findLast(({ type }) => type === "error" || type === "text");
  const { name, data } = fields(last?.error);
  const error = last?.type === "error" ? textOf(fields(data).message) || textOf(name) || "opencode failed" : undefined;
  return { text: answer.map((part) => textOf(part.text)).join("\n"), usage: totalUsage(steps), error };
};

/** Copilot reports no tokens and no cost. */
const fromCopilot: Reader = (events) => {
  if (!events.some(({ type, data }) => /^(assistant|session)\.\w+$/.test(textOf(type)) && isFields(data)))
    return undefined;
  const dataOf = (type: string): Fields[] => ofType(events, type).map(({ data }) => fields(data));
  const answer = dataOf("assistant.message").findLast((data) => !data.parentToolCallId && textOf(data.content).trim());
  const hasEnded = ofType(events, "result").at(-1)?.exitCode === 0;
  const error = hasEnded ? undefined : textOf(dataOf("session.error").at(-1)?.message) || "copilot did not finish";
  return { text: textOf(answer?.content), usage: NO_USAGE, error };
};

const READERS = [fromClaude, fromCodex, fromGeminiStream, fromOpencode, fromCopilot, fromGemini];

/** The text as a terminal would leave it: without colours, and without what a spinner wrote over. */
export function withoutTerminalCodes(output: string): string {
  const lines = Bun.stripANSI(output).split(/\r*\n/);
  const shown = lines.map((line) => line.slice(line.trimEnd().lastIndexOf("\r") + 1));
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it looks for
  return shown.join("\n").replace(/\^D\x08\x08|[\0-\x08\x0b-\x1f\ufeff]/g, "");
}

function parsed(source: string): Fields[] | undefined {
  try {
    return /^\s*(\[\s*)?\{\s*"/.test(source) ? [JSON.parse(source)].flat().map(fields) : undefined;
  } catch {
    return undefined;
  }
}

/** Splits output into JSON, each on one line or indented over several, and the other lines. */
function eventsIn(output: string): { events: Fields[]; prose: string; isAmidProse: boolean } {
  const whole = parsed(output);
  if (whole) return { events: whole, prose: "", isAmidProse: false };
  const lines = output.trim().split("\n");
  const pieces: (Fields[] | string)[] = [];
  for (let index = 0; index < lines.length; index++) {
    let end = index;
    if (/^[{[]\s*$/.test(lines[index] ?? "")) {
      do end++;
      while (/^\s/.test(lines[end] ?? ""));
    }
    const found = parsed(lines.slice(index, end + 1).join("\n"));
    pieces.push(found ?? lines[index] ?? "");
    if (found) index = end;
  }
  return {
    events: pieces.flatMap((piece) => (typeof piece === "string" ? [] : piece)),
    prose: pieces.filter((piece) => typeof piece === "string").join("\n"),
    isAmidProse: typeof pieces[0] === "string" && typeof pieces.at(-1) === "string",
  };
}

/**
 * Reads the JSON of claude, codex, gemini, opencode and copilot. Anything else is plain text.
 * With other lines on both sides, JSON may be quoted and not printed: it is read unless `isAnswer` holds for those lines.
 */
export function unwrapAgentOutput(stdout: string, isAnswer: (prose: string) => boolean = () => true): AgentOutput {
  const output = withoutTerminalCodes(stdout);
  const { events, prose, isAmidProse } = eventsIn(output);
  const plain = { text: output, usage: NO_USAGE };
  if (isAmidProse && isAnswer(prose)) return plain;
  return READERS.reduce<AgentOutput | undefined>((found, read) => found ?? read(events), undefined) ?? plain;
}
