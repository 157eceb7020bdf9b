import { defineCommand, JSON_FLAG } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { printJson } from "../../cli/output.ts";
import { governorSettings } from "../../config/governor.ts";
import { liveClaims, printClaimList } from "./output.ts";

export default defineCommand({
  summary: "List the live claims: region, slug and pid, separated by tabs",
  example: "drover claim-list --json",
  flags: { json: JSON_FLAG },
  run({ flags }) {
    if (!flags.json) return printClaimList(governorSettings());
    printJson({ claims: liveClaims(governorSettings()) });
    return EXIT.yes;
  },
});
