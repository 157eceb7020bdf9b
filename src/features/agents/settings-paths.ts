import { folderVariable, homeFolder } from "../../config/variables.ts";
import { exists } from "../../os/small-files.ts";
import { workTreeRoot } from "../../os/work-tree.ts";

export function userSettingsPath(): string {
  return `${folderVariable("CLAUDE_CONFIG_DIR") ?? `${homeFolder()}/.claude`}/settings.json`;
}

/** In this folder if it has Claude Code's settings already, else at the top of its work tree. */
export function projectSettingsPath(): string {
  const cwd = process.cwd();
  return `${exists(`${cwd}/.claude`) ? cwd : (workTreeRoot(cwd) ?? cwd)}/.claude/settings.json`;
}

export function ownProgram(): { path: string; onPath: boolean } {
  return { path: process.execPath, onPath: Bun.which("drover") !== null };
}
