import type { CheckResult } from "../config/check-definition.ts";
import type { RunResult } from "../process/run.ts";

type Verdict = Pick<CheckResult, "state" | "why">;

const NO_ANSWER: Record<Exclude<RunResult["ending"], "exited">, string> = {
  signalled: "it was killed",
  "timed-out": "it timed out",
  "out-of-memory": "it went over max-mem",
  interrupted: "it was interrupted",
  cancelled: "it was cancelled",
  "not-found": "its program is missing",
  "not-executable": "its program is not executable",
};

const LAST_SIGNAL_CODE = 128 + 31;

/** A shell or a script between drover and the tool reports the tool's absence or death only by these codes. */
function endingBehind(exitCode: number): RunResult["ending"] {
  if (exitCode === 126) return "not-executable";
  if (exitCode === 127) return "not-found";
  return exitCode > 128 && exitCode <= LAST_SIGNAL_CODE ? "signalled" : "exited";
}

export function verdictOf({ ending, exitCode }: Pick<RunResult, "ending" | "exitCode">): Verdict {
  const cause = ending === "exited" ? endingBehind(exitCode) : ending;
  return cause === "exited" ? { state: exitCode === 0 ? "pass" : "fail" } : { state: "unrun", why: NO_ANSWER[cause] };
}
