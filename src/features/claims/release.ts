import { defineCommand } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { say } from "../../cli/output.ts";
import { claimOwnerPid, governorSettings } from "../../config/governor.ts";
import { claimsNamed, releaseClaims } from "../../governor/claims/claims.ts";
import { readRegion } from "../../governor/claims/regions.ts";
import { OWNER_FLAG, REGION } from "./flags.ts";

export default defineCommand({
  summary: "Release your claim on a region",
  example: "drover claim-release src/billing",
  positionals: { region: REGION },
  flags: { owner: OWNER_FLAG },
  run({ flags, positionals }) {
    const governor = governorSettings(say);
    releaseClaims(governor, claimsNamed(governor, readRegion(positionals.region)), flags.owner ?? claimOwnerPid());
    return EXIT.yes;
  },
});
