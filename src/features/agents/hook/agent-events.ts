import { say } from "../../../cli/output.ts";
import { claimOwnerPid, governorSettings } from "../../../config/governor.ts";
import { wholeVariable } from "../../../config/variables.ts";
import type { Answer, HookEvent } from "../events.ts";
import { readProjectRules } from "../project-rules.ts";

async function answerStop(cwd: string): Promise<Answer | undefined> {
  const { root, stopChecks } = readProjectRules(cwd);
  if (!stopChecks) return undefined;
  return (await import("../stop-checks.ts")).blockIfUnchecked(root);
}

export async function answerAgentEvent(event: HookEvent): Promise<Answer | undefined> {
  // Not the owner of its claims, which may be the fleet script that started it, and outlives it.
  const agentPid = wholeVariable("CLAUDE_PID") ?? process.ppid;
  if (event.kind === "edit") {
    const { answerEdit } = await import("./claimed-edit.ts");
    return answerEdit(governorSettings(say), event.cwd, event.path, [agentPid, claimOwnerPid()]);
  }
  if (event.kind === "session-start") return (await import("./session.ts")).startSession(governorSettings(say));
  if (event.kind === "session-end") (await import("./session.ts")).endSession(governorSettings(say), agentPid);
  return event.kind === "stop" && !event.continuing ? answerStop(event.cwd) : undefined;
}
