import { defineCommand } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { plain, say } from "../../cli/output.ts";
import { claimOwnerPid, governorSettings } from "../../config/governor.ts";
import { claimsNamed, renewClaims } from "../../governor/claims/claims.ts";
import { readRegion } from "../../governor/claims/regions.ts";
import { leaseSeconds, OWNER_FLAG, REGION } from "./flags.ts";

export default defineCommand({
  summary: "Restart a claim's lease; exit 1 if it is no longer yours",
  example: "drover claim-renew src/billing",
  positionals: { region: REGION },
  flags: { ttl: { kind: "duration", description: "A new length for the lease" }, owner: OWNER_FLAG },
  run({ flags, positionals }) {
    const governor = governorSettings(say);
    const region = readRegion(positionals.region);
    const claims = claimsNamed(governor, region);
    if (renewClaims(governor, claims, flags.owner ?? claimOwnerPid(), leaseSeconds(flags.ttl)) > 0) return EXIT.yes;
    const holder = claims.find(({ held }) => held)?.owner;
    say(plain(`${region} is not yours: ${holder ? `pid ${holder.pid} has it` : "take it again with claim-take"}`));
    return EXIT.no;
  },
});
