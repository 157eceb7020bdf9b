import { defineCommand, JSON_FLAG } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { printJson, say } from "../../cli/output.ts";
import { liveClaims, printClaimList } from "../../compat/claim-output.ts";
import { governorSettings } from "../../config/governor.ts";

export default defineCommand({
  summary: "List the live claims: region, slug and pid, separated by tabs",
  example: "drover claim-list --json",
  flags: { json: JSON_FLAG },
  run({ flags }) {
    if (!flags.json) return printClaimList(governorSettings(say));
    printJson({ claims: liveClaims(governorSettings(say)) });
    return EXIT.yes;
  },
});
