import { defineCommand } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { plain, say } from "../../cli/output.ts";
import { claimOwnerPid, governorSettings } from "../../config/governor.ts";
import { wholeVariable } from "../../config/variables.ts";
import { takeRegions } from "../../governor/claims/claims.ts";
import { readRegion } from "../../governor/claims/regions.ts";
import { workTreeRoot } from "../../os/work-tree.ts";
import { leaseSeconds, OWNER_FLAG, REGION } from "./flags.ts";

export default defineCommand({
  summary: "Claim a region, or learn who works there; never waits",
  example: "drover claim-take src/billing fix-invoices --and test/billing",
  positionals: { region: REGION, slug: { kind: "text", description: "What the work is called" } },
  flags: {
    and: { kind: "text", hint: "REGION", repeats: true, description: "Another region; all are taken, or none" },
    ttl: { kind: "duration", description: "The lease (default: GOVERN_CLAIM_TTL_SECS, else 90m)" },
    "min-hold": { kind: "duration", description: "Keep the claim this long, even if its owner dies" },
    owner: OWNER_FLAG,
  },
  run({ flags, positionals: { region, slug } }) {
    const governor = governorSettings(say);
    const outcome = takeRegions(governor, [region, ...flags.and].map(readRegion), {
      ownerPid: flags.owner ?? claimOwnerPid(),
      slug,
      ttl: leaseSeconds(flags.ttl) ?? governor.claimTtlSeconds,
      minHold: leaseSeconds(flags["min-hold"]) ?? wholeVariable("GOVERN_CLAIM_MIN_HOLD_SECS"),
      root: workTreeRoot(process.cwd()) ?? process.cwd(),
    });
    if (outcome.kind === "yours") return EXIT.yes;
    const { by } = outcome;
    const holder = by.owner ? `${by.slug || "a process"} (pid ${by.owner.pid})` : "a script that is just taking it";
    say(plain(`${by.region || region} is claimed by ${holder}`));
    return EXIT.no;
  },
});
