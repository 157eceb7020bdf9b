import { defineCommand } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { say } from "../../cli/output.ts";
import { BOUND_FLAGS, reportEnding, wrappedRun } from "../../cli/wrapper.ts";
import { gateSettings } from "../../config/governor.ts";
import { defaultLabel, runGated } from "../../job/turn.ts";
import { watchInterrupts } from "../../process/interrupt.ts";
import { MEMO_FLAGS, wantsMemo } from "../memo/flags.ts";

export default defineCommand({
  summary: "Wait for a turn on this machine, run a command bounded, and give the turn back",
  example: "drover gate -- tsc --noEmit\ndrover gate --lock db --mem 4G --timeout 10m -- bun test",
  flags: {
    label: {
      kind: "text",
      hint: "NAME",
      description: "Its name in the queue and the log (default: the command's first words)",
    },
    timeout: {
      kind: "duration",
      description: "Deadline for the command; 0 means none (default: GOVERN_GATE_TIMEOUT, else 30m)",
    },
    wait: {
      kind: "duration",
      description: "How long to wait for a turn; 0 tries once (default: GOVERN_QUEUE_WAIT, else 30m)",
    },
    mem: { kind: "size", description: "The memory that it needs (default: what this label peaked at lately)" },
    lock: { kind: "text", hint: "NAME", repeats: true, description: "Also hold this lock" },
    "no-slot": { kind: "switch", description: "Take only the locks" },
    ...BOUND_FLAGS,
    memo: { kind: "switch", description: "Run it once for the same inputs; --input implies this" },
    ...MEMO_FLAGS,
  },
  wraps: "required",
  async run({ flags, command }) {
    const context = gateSettings();
    const spec = {
      ...wrappedRun(command, flags.timeout ?? context.defaultTimeoutMs, flags),
      signal: watchInterrupts(),
    };
    const request = {
      label: flags.label ?? defaultLabel(command),
      cwd: process.cwd(),
      waitMs: flags.wait,
      memBytes: flags.mem,
      locks: flags.lock,
      noSlot: flags["no-slot"],
      onWait: say,
    };
    if (wantsMemo(flags)) {
      return (await import("../memo/run.ts")).memoRun(flags, { gate: context, request, spec, queues: true });
    }
    const outcome = await runGated(context, request, spec);
    if (outcome.kind === "ran") return reportEnding(spec, outcome.result);
    say(outcome.why);
    return EXIT.noTurn;
  },
});
