import { basename, dirname, join, resolve } from "node:path";
import { allClaims } from "../../../governor/claims/claims.ts";
import type { Claim } from "../../../governor/claims/records.ts";
import { covers, normalizeRegion } from "../../../governor/claims/regions.ts";
import type { Governor } from "../../../governor/governor.ts";
import { isAlive, isOwnedBy } from "../../../governor/leases/owners.ts";
import { unlessMissing } from "../../../os/errors.ts";
import { ancestorsOf } from "../../../os/platform/processes.ts";
import { repositoryOf, workTreeRoot } from "../../../os/work-tree.ts";
import { type Answer, denial } from "../events.ts";

/** The path with its links followed, also for a file that is not there yet. */
function physical(path: string): string {
  // node:fs is loaded late, since most edits meet no claim.
  return (
    unlessMissing<string>(() => require("node:fs").realpathSync(path)) ?? join(physical(dirname(path)), basename(path))
  );
}

/** The file's name in the repository, or else the folder, where a claim was taken. */
function nameFrom(root: string, path: string): string | undefined {
  const own = workTreeRoot(dirname(path));
  const top = own && physical(repositoryOf(own)) === physical(repositoryOf(root)) ? own : physical(root);
  return covers(top, path) ? normalizeRegion(`./${path.slice(top.length)}`) : undefined;
}

function holds({ region, root }: Claim, path: string): boolean {
  if (region === "") return false;
  const normal = normalizeRegion(region);
  if (normal.startsWith("/")) return covers(physical(normal), path);
  const name = root && nameFrom(root, path);
  return !!name && covers(normal, name);
}

function claimHolding(claims: readonly Claim[], cwd: string, file: string): Claim | undefined {
  const path = physical(resolve(cwd, file));
  return claims.find((claim) => holds(claim, path));
}

/** Denies an edit inside another live owner's claim. `ownPids` are owners that count as the agent. */
export function answerEdit(
  governor: Governor,
  cwd: string,
  file: string,
  ownPids: readonly number[],
): Answer | undefined {
  const live = allClaims(governor).filter(({ held, owner }) => held && owner && isAlive(governor, owner));
  if (live.length === 0) return undefined;
  const own = [...ownPids, ...ancestorsOf(process.pid).map(({ pid }) => pid)];
  const others = live.filter(({ owner }) => !own.some((pid) => isOwnedBy(owner, pid)));
  const claim = others.length > 0 && claimHolding(others, cwd, file);
  if (!claim) return undefined;
  const holder = `${claim.slug || "another agent"} (pid ${claim.owner?.pid})`;
  return denial(
    `${file} is inside ${claim.region}, which ${holder} has claimed. ` +
      "Work on something else until the claim ends; `drover claim-list` shows the claims.",
  );
}
