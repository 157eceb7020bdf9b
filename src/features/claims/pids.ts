import { defineCommand } from "../../cli/command.ts";
import { governorSettings } from "../../config/governor.ts";
import { printClaimPids } from "./output.ts";

export default defineCommand({
  summary: "Print each pid that has a claim on record, live or not",
  example: "drover claim-pids",
  run: () => printClaimPids(governorSettings()),
});
