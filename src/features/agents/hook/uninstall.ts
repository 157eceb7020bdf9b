import { defineCommand } from "../../../cli/command.ts";
import { EXIT } from "../../../cli/exit-codes.ts";
import { plain, print, write } from "../../../cli/output.ts";
import { changeSettings } from "../settings-file.ts";
import { projectSettingsPath, SETTINGS_FLAGS, userSettingsPath } from "../settings-paths.ts";
import { withoutHook } from "../settings-text.ts";

export default defineCommand({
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
