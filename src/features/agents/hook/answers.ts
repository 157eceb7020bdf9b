import type { AgentCli } from "../../../governor/sessions/agent-clis.ts";

/** There is no answer that allows a call: drover never grants a permission. */
export type Answer =
  | { kind: "deny"; reason: string }
  | { kind: "rewrite"; input: Record<string, unknown> }
  /** `context` is for the model, and `warning` for the user. */
  | { kind: "brief"; context: string; warning?: string }
  | { kind: "keep-working"; reason: string };

/** The answer as the CLI reads it. */
export function wordAnswer(cli: AgentCli, answer: Answer): object {
  if (answer.kind === "keep-working") return { decision: "block", reason: answer.reason };
  if (answer.kind === "rewrite")
    return { hookSpecificOutput: { hookEventName: "PreToolUse", updatedInput: answer.input } };
  if (answer.kind === "brief") {
    const brief = { additionalContext: answer.context };
    if (cli === "copilot") return brief;
    return { hookSpecificOutput: { hookEventName: "SessionStart", ...brief }, systemMessage: answer.warning };
  }
  if (cli === "gemini") return { decision: "deny", reason: answer.reason };
  const denial = { permissionDecision: "deny", permissionDecisionReason: answer.reason };
  return cli === "copilot" ? denial : { hookSpecificOutput: { hookEventName: "PreToolUse", ...denial } };
}
