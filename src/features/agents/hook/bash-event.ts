import { gateLimitMs, variable, wholeVariable } from "../../../config/variables.ts";
import type { Answer, HookEvent } from "../events.ts";
import { answerHeavyLine } from "../gated-line.ts";
import { type ProjectRules, scriptsUseDaemon } from "../project-rules.ts";
import { ownProgram } from "../settings-paths.ts";

export function answerBashEvent(
  { command, input }: HookEvent & { kind: "bash" },
  project: ProjectRules,
  rewrite: boolean,
): Answer | undefined {
  if (variable("GOVERN_DISABLE") === "1") return undefined;
  const defaultMs = wholeVariable("BASH_DEFAULT_TIMEOUT_MS") || 120_000;
  return answerHeavyLine(command, input, {
    rules: { ...project, scriptsUseDaemon: scriptsUseDaemon(project.root) },
    rewrite,
    program: ownProgram(),
    toolTimeout: { defaultMs, longestMs: Math.max(wholeVariable("BASH_MAX_TIMEOUT_MS") || 600_000, defaultMs) },
    gateTimeoutMs: gateLimitMs("GOVERN_GATE_TIMEOUT"),
  });
}
