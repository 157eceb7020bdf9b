import type { Cli, Lab } from "./real-clis.ts";

// How each CLI is given allow and deny rules for commands, and is started so that it may edit files.

export function editJson(lab: Lab, name: string, more: object) {
  const path = `${lab.box.env.HOME}/${name}`;
  const before = Bun.file(path).size > 0 ? JSON.parse(lab.box.read(path)) : {};
  lab.box.write(path, JSON.stringify({ ...before, ...more }, null, 2));
}

export function writeRules(lab: Lab, cli: Cli, { allow, deny }: Record<string, string[]>, sandboxed = false) {
  const home = lab.box.env.HOME;
  const ruled = [...allow.map((command) => [command, "allow"]), ...deny.map((command) => [command, "deny"])];
  if (cli === "claude") {
    const rules = (commands: string[]) => commands.map((command) => `Bash(${command} *)`);
    const sandbox = { enabled: sandboxed, allowUnsandboxedCommands: false, failIfUnavailable: true };
    editJson(lab, ".claude/settings.json", { permissions: { allow: rules(allow), deny: rules(deny) }, sandbox });
  } else if (cli === "codex") {
    // Codex runs what no rule forbids, and an allow rule would take the command out of its sandbox.
    const rule = (command: string) =>
      `prefix_rule(pattern=${JSON.stringify(command.split(" "))}, decision="forbidden")\n`;
    lab.box.write(`${home}/.codex/rules/default.rules`, deny.map(rule).join(""));
  } else if (cli === "gemini") {
    const rule = ([command, decision]: string[]) =>
      `[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "${command}"\ndecision = "${decision}"\npriority = 100\n`;
    lab.box.write(`${home}/.gemini/policies/rules.toml`, ruled.map(rule).join(""));
  } else if (cli === "opencode") {
    const bash = Object.fromEntries([["*", "deny"], ...ruled.map(([command, decision]) => [`${command} *`, decision])]);
    editJson(lab, ".config/opencode/opencode.json", { permission: { bash } });
  } else {
    // Its rules see `npm run`, and not which script.
    lab.copilotRules = ruled.map(
      ([command, decision]) =>
        `--${decision}-tool=shell(${command.split(" ", command.startsWith("npm") ? 2 : 1).join(" ")})`,
    );
  }
}

export function startCli(
  lab: Lab,
  cli: Cli,
  prompt: string,
  { sandboxed = false, wrapped = false, cwd = ".", more = [] } = {},
) {
  const argv = {
    claude: ["-p", prompt, "--permission-mode", "acceptEdits"],
    // The flag stands in for the user's own step in /hooks.
    codex: [
      "exec",
      "-s",
      sandboxed ? "workspace-write" : "danger-full-access",
      "--dangerously-bypass-hook-trust",
      prompt,
    ],
    gemini: ["--skip-trust", "--approval-mode", "auto_edit", "-p", prompt],
    opencode: ["run", "--title", "test", prompt],
    copilot: ["--allow-tool=write", ...lab.copilotRules, "-p", prompt],
  }[cli];
  return lab.spawn([...(wrapped ? ["drover", "agent", "--"] : []), cli, ...argv, ...more], { cwd });
}
