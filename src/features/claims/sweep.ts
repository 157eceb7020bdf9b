import { defineCommand } from "../../cli/command.ts";
import { governorSettings } from "../../config/governor.ts";
import { sweepAndCount } from "./output.ts";

export default defineCommand({
  summary: "Remove the claims that have ended, and print how many",
  example: "drover claim-sweep",
  run: () => sweepAndCount(governorSettings()),
});
