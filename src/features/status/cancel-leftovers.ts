import { EXIT } from "../../cli/exit-codes.ts";
import { printJson, say } from "../../cli/output.ts";
import { governorSettings } from "../../config/governor.ts";
import { endLeftovers } from "../../governor/sessions/leftovers.ts";
import { usageError } from "../../os/errors.ts";
import { plural } from "../../os/units.ts";

/** `cancel --leftovers`, of one agent or of all. Gives the exit code. */
export async function cancelLeftovers({
  ids,
  agent,
  json,
}: {
  ids: string[];
  agent?: string;
  json: boolean;
}): Promise<number> {
  if (ids.length > 0) throw usageError("--leftovers goes with no job's id", "cancel the jobs in a call of their own");
  const { ended, refused } = await endLeftovers(governorSettings(say), agent);
  say(`ended ${plural(ended.length, "leftover process", "leftover processes")}`);
  if (refused.length > 0) say(`not allowed to end another user's: pid ${refused.join(", ")}`);
  if (json) printJson({ ended, refused });
  return refused.length > 0 ? EXIT.no : EXIT.yes;
}
