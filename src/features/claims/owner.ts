import { defineCommand, JSON_FLAG } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { printJson, say } from "../../cli/output.ts";
import { printClaimOwner } from "../../compat/claim-output.ts";
import { governorSettings } from "../../config/governor.ts";
import { claimOn } from "../../governor/claims/claims.ts";
import { viewsOf } from "../../governor/claims/records.ts";
import { readRegion } from "../../governor/claims/regions.ts";
import { REGION } from "./flags.ts";

export default defineCommand({
  summary: 'Print "SLUG PID" of the claim on a region or above it, or nothing',
  example: "drover claim-owner src/billing",
  positionals: { region: REGION },
  flags: { json: JSON_FLAG },
  run({ flags, positionals }) {
    const claim = claimOn(governorSettings(say), readRegion(positionals.region));
    if (!flags.json) return printClaimOwner(claim);
    printJson({ claim: viewsOf(claim ? [claim] : [])[0] ?? null });
    return EXIT.yes;
  },
});
