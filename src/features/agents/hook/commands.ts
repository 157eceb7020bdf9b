import { defineCommand } from "../../../cli/command.ts";
import { EXIT } from "../../../cli/exit-codes.ts";
import { AGENT_CLIS, type AgentCli } from "../../../governor/sessions/agent-clis.ts";
import { usageError } from "../../../os/errors.ts";
import { respond } from "./respond.ts";

const FOR = { kind: "choice", choices: AGENT_CLIS, hint: "CLI" } as const;

const REWRITE_FLAG = {
  kind: "switch",
  description: "In a Claude Code session without shims, swap the gated line in instead of denying and showing it",
} as const;

const SETTINGS_FLAGS = {
  for: { ...FOR, repeats: true, description: "The agent CLI (default: claude)" },
  user: { kind: "switch", description: "Use your own settings, which hold for every project" },
  "dry-run": { kind: "switch", description: "Print the settings as they would be, and change nothing" },
} as const;

function chosen(clis: AgentCli[]): AgentCli[] {
  return clis.length > 0 ? clis : ["claude"];
}

export const hook = defineCommand({
  summary: "Answer one hook event of an agent CLI from stdin: put the shims in place, and guard claims",
  example: `drover hook install
echo '{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"npm test"}}' | drover hook`,
  flags: { for: { ...FOR, default: "claude", description: "The agent CLI that sent it" }, rewrite: REWRITE_FLAG },
  run: ({ flags }) => respond(flags.for, flags.rewrite),
});

export const install = defineCommand({
  summary: "Add the hook to an agent CLI's settings",
  example: "drover hook install\ndrover hook install --user --for claude --for codex",
  flags: {
    ...SETTINGS_FLAGS,
    replicas: { kind: "switch", description: "Make Claude Code's own work trees as replicas" },
    rewrite: REWRITE_FLAG,
  },
  async run({ flags }) {
    const clis = chosen(flags.for);
    const claudeOnly = (["replicas", "rewrite"] as const).find((name) => flags[name]);
    if (claudeOnly && !clis.includes("claude"))
      throw usageError(`--${claudeOnly} is for Claude Code`, "add --for claude");
    (await import("../install/install.ts")).installHooks(clis, { ...flags, dryRun: flags["dry-run"] });
    return EXIT.yes;
  },
});

export const uninstall = defineCommand({
  summary: "Take the hook out of an agent CLI's settings",
  example: "drover hook uninstall\ndrover hook uninstall --user --for codex",
  flags: SETTINGS_FLAGS,
  async run({ flags }) {
    (await import("../install/install.ts")).uninstallHooks(chosen(flags.for), {
      user: flags.user,
      dryRun: flags["dry-run"],
    });
    return EXIT.yes;
  },
});
