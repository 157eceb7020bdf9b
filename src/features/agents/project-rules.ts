import { errorMessage } from "../../os/errors.ts";
import { exists } from "../../os/small-files.ts";
import { workTreeRoot } from "../../os/work-tree.ts";
import type { Rules } from "./weigh.ts";

const LARGEST_CONFIG = 2 ** 20;

export interface ProjectRules extends Pick<Rules, "heavy" | "light"> {
  root: string;
  stopChecks: boolean;
  /** Why the file could not be used. */
  fault?: string;
}

function commandsIn(list: unknown): string[][] {
  const lines = [list].flat().filter((line) => typeof line === "string");
  return lines.map((line) => line.trim().split(/\s+/)).filter(([program]) => program);
}

/**
 * The `[hook]` table of drover.toml. This runs before every tool call, so it leaves checking the whole file to
 * `drover check` and `drover doctor`, and a broken file costs only the project's own rules.
 */
export async function readProjectRules(cwd: string): Promise<ProjectRules> {
  const root = workTreeRoot(cwd) ?? cwd;
  const path = `${root}/drover.toml`;
  let hook: Record<string, unknown> = {};
  let fault: string | undefined;
  try {
    const text = exists(path) ? await Bun.file(path).slice(0, LARGEST_CONFIG).text() : "";
    if (text.includes("hook")) hook = Object((Bun.TOML.parse(text) as { hook?: unknown }).hook);
  } catch (error) {
    fault = `${path} was ignored: ${errorMessage(error)}`;
  }
  return {
    root,
    fault,
    heavy: commandsIn(hook.heavy),
    light: commandsIn(hook.light),
    stopChecks: hook["stop-checks"] === true,
  };
}

export function scriptsUseDaemon(root: string): boolean {
  return exists(`${root}/nx.json`) || exists(`${root}/turbo.json`);
}
