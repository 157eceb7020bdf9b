import { defineCommand } from "../../cli/command.ts";
import { say } from "../../cli/output.ts";
import { sweepAndCount } from "../../compat/claim-output.ts";
import { governorSettings } from "../../config/governor.ts";

export default defineCommand({
  summary: "Remove the claims that have ended, and print how many",
  example: "drover claim-sweep",
  run: () => sweepAndCount(governorSettings(say)),
});
