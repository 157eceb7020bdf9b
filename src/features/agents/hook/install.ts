import { defineCommand } from "../../../cli/command.ts";
import { EXIT } from "../../../cli/exit-codes.ts";
import { plain, print, say, write } from "../../../cli/output.ts";
import { shellQuote } from "../../../os/shell/quote.ts";
import { changeSettings } from "../settings-file.ts";
import { ownProgram, projectSettingsPath, SETTINGS_FLAGS, userSettingsPath } from "../settings-paths.ts";
import { withHook } from "../settings-text.ts";

const REWRITE_WARNING =
  "with --rewrite, permission rules are matched against the gated line, so your allow and deny rules for heavy " +
  "commands no longer match. Add narrow ones; allowing all of `drover gate` allows every command";

export default defineCommand({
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
