import { defineCommand } from "../../../cli/command.ts";
import { respond } from "./respond.ts";

export default defineCommand({
  summary: "Answer one Claude Code hook event from stdin: gate heavy commands, and guard claims",
  example: `drover hook install
echo '{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"npm test"}}' | drover hook`,
  flags: { rewrite: { kind: "switch", description: "Swap the gated line in, instead of denying and showing it" } },
  run: ({ flags }) => respond(flags.rewrite),
});
