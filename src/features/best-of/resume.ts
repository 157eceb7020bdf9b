import { usageError } from "../../os/errors.ts";
import { listNames } from "../../os/platform/listing.ts";
import { shellQuote } from "../../os/shell/quote.ts";
import type { Plan } from "./attempts.ts";
import { type RunState, readState } from "./state.ts";

/** Two commands with the same key make the same attempts. Checks and judges may differ. */
export function runKey(root: string, { task, attempts }: Pick<Plan, "task" | "attempts">): string {
  return Bun.CryptoHasher.hash("sha256", JSON.stringify([root, task, attempts]), "hex");
}

function readIfSound(folder: string): RunState | undefined {
  try {
    return readState(folder);
  } catch {
    // Another run's damage must not keep this one from being found.
    return undefined;
  }
}

/** The folder of the latest run with this key, among those that were given no --out. */
export function findRun(resultsFolder: string, root: string, key: string): string | undefined {
  const runs = listNames(resultsFolder, "best-of-")
    .map((name) => `${resultsFolder}/${name}`)
    .flatMap((folder) => {
      const state = readIfSound(folder);
      return state?.root === root ? [{ folder, state }] : [];
    })
    .sort((one, other) => other.state.startedAt - one.state.startedAt);
  const same = runs.find(({ state }) => state.key === key);
  const other = runs.find(({ state }) => !state.finished);
  if (same || !other) return same?.folder;
  throw usageError(
    `the unfinished run in ${other.folder} has another task or other attempts`,
    "repeat its command exactly, or leave out --resume to start a new run",
  );
}

/** The run to go on with, if any. Refuses to write over one that is unfinished. */
export function earlierRun(folder: string, key: string, resume: boolean): RunState | undefined {
  const state = readState(folder);
  if (!state || (!resume && state.finished)) return undefined;
  if (!resume) throw usageError(`${folder} holds an unfinished run`, "add --resume, or give another --out");
  if (state.key === key) return state;
  throw usageError(
    `the run in ${folder} has another task, other attempts or another work tree`,
    `repeat its command exactly, in ${shellQuote(state.root)}, or give another --out`,
  );
}
