import { realpathSync } from "node:fs";
import { unlessMissing, usageError } from "../../os/errors.ts";
import { listNames } from "../../os/platform/listing.ts";
import { attempt } from "../../workspace/git/git.ts";
import type { Repository } from "../../workspace/git/repository.ts";
import { stateFile } from "./state.ts";

/** Logs among the user's files would get into the snapshot, and would keep the parent from ever standing still. */
export async function refuseOutAmongWork({ here }: Repository, out: string): Promise<void> {
  const folder = unlessMissing(() => realpathSync(out));
  // A new or empty result folder gets an ignore file of its own.
  if (!folder || !`${folder}/`.startsWith(`${here.root}/`) || listNames(folder).length === 0) return;
  if ((await attempt(here, ["check-ignore", "--quiet", stateFile(folder)])).exitCode !== 1) return;
  throw usageError(
    `--out ${out} is among your files, and git does not ignore it`,
    "give a new folder, or ignore this one",
  );
}
