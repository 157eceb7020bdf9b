import { realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Claim } from "../../governor/claims/records.ts";
import { covers, normalizeRegion } from "../../governor/claims/regions.ts";
import { unlessMissing } from "../../os/errors.ts";
import { repositoryOf, workTreeRoot } from "../../os/work-tree.ts";

/** The path with its links followed, also for a file that is not there yet. */
function physical(path: string): string {
  return unlessMissing(() => realpathSync(path)) ?? join(physical(dirname(path)), basename(path));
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

export function claimHolding(claims: readonly Claim[], cwd: string, file: string): Claim | undefined {
  const path = physical(resolve(cwd, file));
  return claims.find((claim) => holds(claim, path));
}
