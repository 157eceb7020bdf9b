export const AGENT_CLIS = ["claude", "codex", "gemini", "opencode", "copilot"] as const;
export type AgentCli = (typeof AGENT_CLIS)[number];

/** The names of the variables that a CLI gives its commands. */
interface CliVariables {
  /** Its session's id. */
  id?: string;
  /** The id of the agent within that session. */
  thread?: string;
  /** Its own pid. */
  pid?: string;
  /** Says only that it is there. */
  flag?: string;
  /** A glob for all that are its own, which no traced key counts. */
  own: string;
}

export const CLI_VARIABLES: Record<AgentCli, CliVariables> = {
  claude: { id: "CLAUDE_CODE_SESSION_ID", pid: "CLAUDE_PID", flag: "CLAUDECODE", own: "CLAUDE*" },
  codex: { id: "CODEX_SESSION_ID", thread: "CODEX_THREAD_ID", own: "CODEX_*" },
  gemini: { flag: "GEMINI_CLI", own: "GEMINI_CLI*" },
  opencode: { pid: "OPENCODE_PID", own: "OPENCODE*" },
  copilot: { id: "COPILOT_AGENT_SESSION_ID", own: "COPILOT_*" },
};

/** A flag stands for a session only where the CLI has no way to tell one session from another. */
export function sessionFlag(cli: AgentCli): string | undefined {
  const { id, pid, flag } = CLI_VARIABLES[cli];
  return id || pid ? undefined : flag;
}

/** Whether these variables are those of a command that the CLI started. */
export function isUnder(cli: AgentCli, environment: Readonly<Record<string, unknown>>): boolean {
  const { id, thread, pid, flag } = CLI_VARIABLES[cli];
  return [id, thread, pid, flag].some((name) => name && environment[name]);
}
