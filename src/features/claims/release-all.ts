import { defineCommand } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { say } from "../../cli/output.ts";
import { claimOwnerPid, governorSettings } from "../../config/governor.ts";
import { allClaims, releaseClaims } from "../../governor/claims/claims.ts";
import { OWNER_FLAG } from "./flags.ts";

export default defineCommand({
  summary: "Release all your claims",
  example: "drover claim-release-all",
  flags: { owner: OWNER_FLAG },
  run({ flags }) {
    const governor = governorSettings(say);
    releaseClaims(governor, allClaims(governor), flags.owner ?? claimOwnerPid());
    return EXIT.yes;
  },
});
