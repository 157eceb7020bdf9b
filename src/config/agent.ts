import { variable } from "./variables.ts";

const LONGEST_NAME = 100;
const SESSION_DIGITS = 8;

/** What each agent CLI gives its commands to tell one session from another. */
const SESSION_VARIABLES = [
  ["claude", "CLAUDE_CODE_SESSION_ID"],
  ["codex", "CODEX_SESSION_ID"],
  ["codex", "CODEX_THREAD_ID"],
  ["copilot", "COPILOT_AGENT_SESSION_ID"],
  ["opencode", "OPENCODE_PID"],
  ["claude", "CLAUDE_PID"],
] as const;

/** A short name for a CLI's session. A long id is cut to its end, since Codex's ids begin with the time. */
export function sessionName(cli: string, id: string): string {
  return `${cli}-${id.length > 4 * SESSION_DIGITS ? id.slice(-SESSION_DIGITS) : id}`;
}

/** Whose job this is: DROVER_AGENT, else the session of a known agent CLI. */
export function agentName(): string | undefined {
  const named = variable("DROVER_AGENT");
  if (named) return named.replace(/\p{Cc}/gu, " ").slice(0, LONGEST_NAME);
  for (const [cli, name] of SESSION_VARIABLES) {
    const id = variable(name);
    if (id) return sessionName(cli, id.replace(/\p{Cc}/gu, " "));
  }
  return variable("GEMINI_CLI") && "gemini";
}
