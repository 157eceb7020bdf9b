import { defineCommand } from "../../cli/command.ts";
import { say } from "../../cli/output.ts";
import { printClaimPids } from "../../compat/claim-output.ts";
import { governorSettings } from "../../config/governor.ts";

export default defineCommand({
  summary: "Print each pid that has a claim on record, live or not",
  example: "drover claim-pids",
  run: () => printClaimPids(governorSettings(say)),
});
