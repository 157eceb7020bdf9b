import { allClaims } from "../../governor/claims/claims.ts";
import type { Governor } from "../../governor/governor.ts";
import { isAlive, isOwnedBy } from "../../governor/leases/owners.ts";
import { ancestorsOf } from "../../os/platform/processes.ts";
import { type Answer, denial } from "./events.ts";

/** Denies an edit inside another live owner's claim. `ownPids` are owners that count as the agent. */
export async function answerEdit(
  governor: Governor,
  cwd: string,
  file: string,
  ownPids: readonly number[],
): Promise<Answer | undefined> {
  const live = allClaims(governor).filter(({ held, owner }) => held && owner && isAlive(governor, owner));
  if (live.length === 0) return undefined;
  const own = [...ownPids, ...ancestorsOf(process.pid).map(({ pid }) => pid)];
  const others = live.filter(({ owner }) => !own.some((pid) => isOwnedBy(owner, pid)));
  // Loaded late, since it needs node:fs.
  const claim = others.length > 0 && (await import("./claim-reach.ts")).claimHolding(others, cwd, file);
  if (!claim) return undefined;
  const holder = `${claim.slug || "another agent"} (pid ${claim.owner?.pid})`;
  return denial(
    `${file} is inside ${claim.region}, which ${holder} has claimed. ` +
      "Work on something else until the claim ends; `drover claim-list` shows the claims.",
  );
}
