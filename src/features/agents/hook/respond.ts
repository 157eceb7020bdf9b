import { DroverError, errorMessage } from "../../../os/errors.ts";
import { type Answer, type HookEvent, readEvent } from "../events.ts";
import { readProjectRules } from "../project-rules.ts";
import { mentionsProgram } from "../quick-look.ts";

// Most events are light commands, which end here with nothing to say, so all else is loaded on demand.
const output = () => import("../../../cli/output.ts");

async function answerTo(event: HookEvent, rewrite: boolean): Promise<Answer | undefined> {
  if (event.kind === "other") return undefined;
  if (event.kind !== "bash") return (await import("./agent-events.ts")).answerAgentEvent(event);
  const project = readProjectRules(event.cwd);
  if (project.fault) (await output()).say(project.fault);
  const added = project.heavy.map(([program = ""]) => program.slice(program.lastIndexOf("/") + 1));
  if (!mentionsProgram(event.command, added)) return undefined;
  return (await import("./gated-line.ts")).answerBashEvent(event, project, rewrite);
}

/** Answers the event on stdin. It always gives 0: drover's own trouble must never stop the agent. */
export async function respond(rewrite: boolean): Promise<number> {
  try {
    const answer = await answerTo(readEvent(), rewrite);
    if (answer) (await output()).print(JSON.stringify(answer));
  } catch (error) {
    const hint = error instanceof DroverError && error.hint ? `; ${error.hint}` : "";
    (await output()).say(`the hook did nothing: ${errorMessage(error)}${hint}`);
  }
  return 0;
}
