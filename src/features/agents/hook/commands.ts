import { defineCommand } from "../../../cli/command.ts";
import { EXIT } from "../../../cli/exit-codes.ts";
import { plain, print, say, write } from "../../../cli/output.ts";
import { shellQuote } from "../../../os/shell/quote.ts";
import { changeSettings } from "../settings-file.ts";
import { ownProgram, projectSettingsPath, userSettingsPath } from "../settings-paths.ts";
import { withHook, withoutHook } from "../settings-text.ts";
import { respond } from "./respond.ts";

const SETTINGS_FLAGS = {
  user: { kind: "switch", description: "Use your own settings, which hold for every project" },
  "dry-run": { kind: "switch", description: "Print the settings as they would be, and change nothing" },
} as const;

export const hook = defineCommand({
  summary: "Answer one Claude Code hook event from stdin: gate heavy commands, and guard claims",
  example: `drover hook install
echo '{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"npm test"}}' | drover hook`,
  flags: { rewrite: { kind: "switch", description: "Swap the gated line in, instead of denying and showing it" } },
  run: ({ flags }) => respond(flags.rewrite),
});

const REWRITE_WARNING =
  "with --rewrite, permission rules are matched against the gated line, so your allow and deny rules for heavy " +
  "commands no longer match. Add narrow ones; allowing all of `drover gate` allows every command";

export const install = defineCommand({
  summary: "Add the hook to Claude Code's settings",
  example: "drover hook install\ndrover hook install --user --rewrite",
  flags: {
    ...SETTINGS_FLAGS,
    rewrite: { kind: "switch", description: "Swap the gated line in, instead of denying and showing it" },
  },
  run({ flags }) {
    const path = flags.user ? userSettingsPath() : projectSettingsPath();
    const program = ownProgram();
    const command = `${program.onPath ? "drover" : shellQuote(program.path)} hook${flags.rewrite ? " --rewrite" : ""}`;
    const { text, changed } = changeSettings(path, (settings) => withHook(settings, command), flags["dry-run"]);
    if (flags["dry-run"]) write(text);
    else print(plain(changed ? `Added the hook to ${path}` : `The hook is already in ${path}`));
    if (!program.onPath) say(`drover is not on the PATH, so the hook calls ${program.path}`);
    if (flags.rewrite) say(REWRITE_WARNING);
    return EXIT.yes;
  },
});

export const uninstall = defineCommand({
  summary: "Take the hook out of Claude Code's settings",
  example: "drover hook uninstall\ndrover hook uninstall --user",
  flags: SETTINGS_FLAGS,
  run({ flags }) {
    const path = flags.user ? userSettingsPath() : projectSettingsPath();
    const { text, changed } = changeSettings(path, withoutHook, flags["dry-run"]);
    if (flags["dry-run"]) write(text);
    else print(plain(changed ? `Removed the hook from ${path}` : `There is no hook in ${path}`));
    return EXIT.yes;
  },
});
