import { defineCommand } from "../../cli/command.ts";
import { BOUND_FLAGS, reportEnding, wrappedRun } from "../../cli/wrapper.ts";
import { watchInterrupts } from "../../process/interrupt.ts";
import { supervise } from "../../process/supervise.ts";

export default defineCommand({
  summary: "Run a command with a deadline, and end its whole process tree",
  example: "drover run-bounded 10m bun test",
  positionals: { duration: { kind: "duration", required: true, description: "The deadline; 0 means none" } },
  flags: BOUND_FLAGS,
  wraps: "required",
  async run({ flags, positionals, command }) {
    const spec = wrappedRun(command, positionals.duration, flags);
    return reportEnding(spec, await supervise({ ...spec, signal: watchInterrupts() }));
  },
});
