import { defineCommand } from "../../cli/command.ts";
import { BOUND_FLAGS, wrappedRun } from "../../cli/wrapper.ts";
import { gateSettings } from "../../config/governor.ts";
import { defaultLabel } from "../../job/turn.ts";
import { watchInterrupts } from "../../process/interrupt.ts";
import { MEMO_FLAGS } from "./flags.ts";
import { memoRun } from "./run.ts";

export default defineCommand({
  summary: "Run a command once for the same inputs, in any checkout on this machine",
  example: "drover memo -- tsc --noEmit\ndrover memo --input src --input bun.lock --output dist -- bun run build",
  flags: {
    ...MEMO_FLAGS,
    timeout: {
      kind: "duration",
      description: "Deadline for the command, and for a wait on the same run (default: none)",
    },
    ...BOUND_FLAGS,
  },
  wraps: "required",
  run: ({ flags, command }) =>
    memoRun(flags, {
      gate: gateSettings(),
      request: { label: defaultLabel(command), cwd: process.cwd(), waitMs: flags.timeout || Infinity },
      spec: { ...wrappedRun(command, flags.timeout ?? 0, flags), signal: watchInterrupts() },
      queues: false,
    }),
});
