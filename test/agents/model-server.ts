// bun model-server.ts FOLDER
// A scripted stand-in for a model, in the four protocols of the agent CLIs. It prints its port.
// A prompt that holds SCRIPT:NAME plays FOLDER/NAME.json, and each such request is added to FOLDER/NAME.requests.
import { appendFileSync, readFileSync } from "node:fs";

export type Step =
  | { run: string; with?: object }
  | { write: string; content: string }
  | { tool: string; input: object; namespace?: string }
  | { say: string }
  | { status: number }
  /** As a judge: the verdict for the candidate that holds this text. */
  | { prefer: string };

export interface Heard {
  /** What the CLI sent back for each tool call so far. */
  results: string[];
  tools: string[];
  body: string;
}

type Reply = { text: string } | { name: string; input: object | string; namespace?: string };
/** Codex answers for a slow command after 30 seconds, and the model has to ask for the rest. */
const STILL_RUNNING = /Process running with session ID (\d+)/;
const USAGE = { input: 120, output: 7 };

function textOf(content): string {
  if (typeof content === "string") return content;
  return Array.isArray(content) ? content.map((part) => part.text ?? "").join("\n") : JSON.stringify(content);
}

function toolCall(step, tools: string[]): Reply {
  if (step.tool) return { name: step.tool, input: step.input, namespace: step.namespace };
  const { run: command, write: path, content } = step;
  const description = "A step of the script";
  const patch = `*** Begin Patch\n*** Add File: ${path}\n+${content?.trimEnd().replaceAll("\n", "\n+")}\n*** End Patch\n`;
  const choices = command
    ? {
        Bash: { command, ...step.with },
        exec_command: { cmd: command, yield_time_ms: 30_000, ...step.with },
        run_shell_command: { command, ...step.with },
        bash: { command, description, ...step.with },
      }
    : {
        Write: { file_path: path, content },
        write_file: { file_path: path, content },
        write: { filePath: path, content },
        create: { path, file_text: content },
        apply_patch: patch,
      };
  const name = Object.keys(choices).find((tool) => tools.includes(tool));
  return name ? { name, input: choices[name] } : { text: `I have no tool for ${JSON.stringify(step)}` };
}

const event = (data) => `${data.type ? `event: ${data.type}\n` : ""}data: ${JSON.stringify(data)}\n\n`;

const anthropic = {
  tools: (body) => body.tools?.map(({ name }) => name),
  results: (body) =>
    body.messages
      .flatMap(({ content }) => (Array.isArray(content) ? content : []))
      .filter(({ type }) => type === "tool_result")
      .map(({ content }) => textOf(content)),
  stream(reply, id, body) {
    const [block, delta] = reply.name
      ? [
          { type: "tool_use", id: `toolu_${id}`, name: reply.name, input: {} },
          { type: "input_json_delta", partial_json: JSON.stringify(reply.input) },
        ]
      : [
          { type: "text", text: "" },
          { type: "text_delta", text: reply.text },
        ];
    const usage = { input_tokens: USAGE.input, output_tokens: USAGE.output };
    const message = { id: `msg_${id}`, type: "message", role: "assistant", model: body.model, content: [], usage };
    return [
      { type: "message_start", message },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: reply.name ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ].map(event);
  },
};

const responses = {
  tools: (body) => body.tools?.flatMap((tool) => tool.tools?.map(({ name }) => name) ?? tool.name ?? tool.type),
  results(body) {
    const all: string[] = [];
    for (const { output } of body.input.filter(({ type }) => type?.endsWith("call_output"))) {
      const start = STILL_RUNNING.test(all.at(-1) ?? "") ? all.pop().replace(STILL_RUNNING, "") : "";
      all.push(start + textOf(output));
    }
    return all;
  },
  stream({ name, input, text, namespace }, id) {
    const item = !name
      ? { type: "message", role: "assistant", content: [{ type: "output_text", text }] }
      : typeof input === "string"
        ? { type: "custom_tool_call", call_id: `call_${id}`, name, input }
        : { type: "function_call", call_id: `call_${id}`, name, namespace, arguments: JSON.stringify(input) };
    const usage = { input_tokens: USAGE.input, output_tokens: USAGE.output, total_tokens: USAGE.input + USAGE.output };
    return [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id, usage } },
    ].map(event);
  },
};

const gemini = {
  tools: (body) => body.tools?.flatMap(({ functionDeclarations = [] }) => functionDeclarations.map(({ name }) => name)),
  results: (body) =>
    body.contents
      .flatMap(({ parts }) => parts)
      .flatMap(({ functionResponse: call }) => (call ? [call.response.output ?? call.response.error] : [])),
  stream({ name, input, text }) {
    const content = { role: "model", parts: [name ? { functionCall: { name, args: input } } : { text }] };
    const usageMetadata = { promptTokenCount: USAGE.input, candidatesTokenCount: USAGE.output };
    return [event({ candidates: [{ content, finishReason: "STOP" }], usageMetadata })];
  },
};

const chat = {
  tools: (body) => body.tools?.map((tool) => tool.function?.name ?? tool.custom?.name),
  results: (body) => body.messages.filter(({ role }) => role === "tool").map(({ content }) => textOf(content)),
  stream({ name, input, text }, id, { model }) {
    const call = { index: 0, id: `call_${id}`, type: "function", function: { name, arguments: JSON.stringify(input) } };
    const chunk = (choice, more = {}) =>
      event({ id, object: "chat.completion.chunk", created: 1, model, choices: [{ index: 0, ...choice }], ...more });
    const usage = { prompt_tokens: USAGE.input, completion_tokens: USAGE.output };
    return [
      chunk({ delta: { role: "assistant", ...(name ? { tool_calls: [call] } : { content: text }) } }),
      chunk({ delta: {}, finish_reason: name ? "tool_calls" : "stop" }, { usage }),
      "data: [DONE]\n\n",
    ];
  },
};

const PROTOCOLS = {
  "/v1/messages": anthropic,
  "/v1/responses": responses,
  ":streamGenerateContent": gemini,
  "/chat/completions": chat,
};

/** A judge's prompt shows candidate A, then B, and names the tag that the verdict must carry. */
function verdict(prompt: string, wanted: string): string {
  const tag = /VERDICT-\w+/.exec(prompt)?.[0];
  return `${tag}: ${prompt.indexOf(wanted) < prompt.search(/BEGIN CANDIDATE B/) ? "A" : "B"}`;
}

async function answer(folder: string, request: Request): Promise<Response> {
  const { pathname } = new URL(request.url);
  const protocol = Object.entries(PROTOCOLS).find(([end]) => pathname.endsWith(end))?.[1];
  if (!protocol) return Response.json({ error: { message: `no route ${pathname}` } }, { status: 404 });
  const text = await request.text();
  const body = JSON.parse(text);
  const name = /VERDICT-\w+/.test(text) ? "judge" : /SCRIPT:([\w-]+)/.exec(text)?.[1];
  const heard: Heard = { results: protocol.results(body), tools: protocol.tools(body) ?? [], body: text };
  if (name) appendFileSync(`${folder}/${name}.requests`, `${JSON.stringify(heard)}\n`);
  const steps = name ? JSON.parse(readFileSync(`${folder}/${name}.json`, "utf8")) : [];
  const [, running] = STILL_RUNNING.exec(heard.results.at(-1) ?? "") ?? [];
  const poll = running && {
    tool: "write_stdin",
    input: { session_id: Number(running), chars: "", yield_time_ms: 30_000 },
  };
  const step = poll ?? steps[heard.results.length] ?? { say: "Done." };
  if (step.status) {
    const error = { code: step.status, type: "scripted_error", message: `the script says ${step.status}` };
    return Response.json({ type: "error", error }, { status: step.status });
  }
  const said = step.prefer ? verdict(text, step.prefer) : step.say;
  const reply = said === undefined ? toolCall(step, heard.tools) : { text: said };
  const events = protocol.stream(reply, crypto.randomUUID().replaceAll("-", ""), body);
  return new Response(events.join(""), { headers: { "content-type": "text/event-stream" } });
}

if (import.meta.main) {
  const server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: (request) => answer(process.argv[2], request) });
  console.log(`port ${server.port}`);
}
