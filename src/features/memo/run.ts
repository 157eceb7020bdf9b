import { EXIT } from "../../cli/exit-codes.ts";
import { say } from "../../cli/output.ts";
import { Relay } from "../../cli/relay.ts";
import { reportEnding } from "../../cli/wrapper.ts";
import { cacheSettings } from "../../config/cache.ts";
import { type MemoCall, probeMemo, runMemoised } from "../../job/memoised.ts";
import { usageError } from "../../os/errors.ts";
import { interruptOf } from "../../process/interrupt.ts";
import type { MemoFlags } from "./flags.ts";

/** What `memo` and `gate --memo` do. Gives the exit code. */
export async function memoRun(
  { input, output, env, ttl, force, probe, explain }: MemoFlags,
  run: Pick<MemoCall, "gate" | "request" | "spec" | "queues">,
): Promise<number> {
  if (probe && force) throw usageError("--probe runs nothing, and --force always runs", "give one of them");
  const { signal, timeoutMs } = run.spec;
  const relay = new Relay(signal);
  const call: MemoCall = {
    ...run,
    cache: cacheSettings(),
    rule: { inputs: input, outputs: output, env, ttlMs: ttl },
    sinks: relay.sinks,
    onStart: () => relay.startClock(timeoutMs),
    onHit: (summary) => say(`memo hit: ${summary}`),
    force,
    explain,
    onMessage: say,
  };
  if (probe) {
    const isHit = await probeMemo(call);
    if (isHit && explain) say("memo hit: nothing differs from a stored run");
    return isHit ? EXIT.yes : EXIT.no;
  }
  const outcome = await runMemoised(call);
  await relay.flush();
  if (outcome.kind === "no-turn") {
    say(outcome.why);
    return EXIT.noTurn;
  }
  const exitCode = outcome.kind === "hit" ? outcome.exitCode : reportEnding(run.spec, outcome.result);
  // After a signal, output may have been cut short, which must not look like success.
  return exitCode || (interruptOf(signal)?.exitCode ?? EXIT.yes);
}
