import { usageError } from "../../os/errors.ts";
import { readSome } from "../../os/platform/descriptors.ts";

/** A Write event carries the whole file. */
const LARGEST_EVENT_MB = 64;

export type HookEvent = { cwd: string } & (
  | { kind: "bash"; command: string; input: Record<string, unknown> }
  | { kind: "edit"; path: string }
  | { kind: "stop"; continuing: boolean }
  | { kind: "session-start" | "session-end" | "other" }
);

export type Answer =
  | {
      hookSpecificOutput: { hookEventName: "PreToolUse"; permissionDecision: "deny"; permissionDecisionReason: string };
    }
  | { hookSpecificOutput: { hookEventName: "PreToolUse"; updatedInput: Record<string, unknown> } }
  | { hookSpecificOutput: { hookEventName: "SessionStart"; additionalContext: string } }
  | { decision: "block"; reason: string };

export const EDIT_TOOLS: readonly string[] = ["Edit", "Write", "MultiEdit", "NotebookEdit"];

export function denial(reason: string): Answer {
  return {
    hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision: "deny", permissionDecisionReason: reason },
  };
}

function textField(holder: Record<string, unknown>, name: string): string {
  const value = holder[name];
  if (typeof value !== "string") throw usageError(`the event has no ${name}`);
  return value;
}

function parseFields(text: string): Record<string, unknown> {
  try {
    return Object(JSON.parse(text));
  } catch {
    throw usageError("stdin does not hold a hook event in JSON");
  }
}

function parseEvent(text: string): HookEvent {
  const fields = parseFields(text);
  const name = textField(fields, "hook_event_name");
  const cwd = typeof fields.cwd === "string" && fields.cwd.startsWith("/") ? fields.cwd : process.cwd();
  if (name === "SessionStart") return { kind: "session-start", cwd };
  if (name === "SessionEnd") return { kind: "session-end", cwd };
  if (name === "Stop") return { kind: "stop", cwd, continuing: fields.stop_hook_active === true };
  if (name !== "PreToolUse") return { kind: "other", cwd };
  const tool = textField(fields, "tool_name");
  const input: Record<string, unknown> = Object(fields.tool_input);
  if (tool === "Bash") return { kind: "bash", cwd, command: textField(input, "command"), input };
  if (!EDIT_TOOLS.includes(tool)) return { kind: "other", cwd };
  return { kind: "edit", cwd, path: textField(input, tool === "NotebookEdit" ? "notebook_path" : "file_path") };
}

export function readEvent(): HookEvent {
  const chunk = new Uint8Array(65_536);
  const decoder = new TextDecoder();
  let text = "";
  for (let total = 0; total <= LARGEST_EVENT_MB * 2 ** 20; ) {
    const count = readSome(0, chunk);
    if (count === 0) return parseEvent(text);
    text += decoder.decode(chunk.subarray(0, count), { stream: true });
    total += count;
  }
  throw usageError(`the event is larger than the limit of ${LARGEST_EVENT_MB} MB`);
}
