import { defineCommand } from "../../cli/command.ts";
import { BOUND_FLAGS, wrap, wrappedJob } from "../../cli/wrapper.ts";

export default defineCommand({
  summary: "Run a command with a deadline, and end its whole process tree",
  example: "drover run-bounded 10m bun test",
  positionals: { duration: { kind: "duration", required: true, description: "The deadline; 0 means none" } },
  flags: BOUND_FLAGS,
  wraps: "required",
  run: ({ flags, positionals, command }) => wrap(wrappedJob(command, positionals.duration, flags)),
});
