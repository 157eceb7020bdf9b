import { mkdirSync } from "node:fs";
import { join, relative } from "node:path";
import { fork, replicaEnvironment } from "../../replicas/fork.ts";
import { discard, sweepLeftOvers } from "../../replicas/remove.ts";
import type { Repository } from "../../workspace/git/repository.ts";
import { snapshot } from "../../workspace/snapshot/snapshot.ts";
import type { Plan } from "./plan.ts";
import type { Workplace } from "./run-once.ts";

/** Snapshots the work tree once, so that every run starts from the same files whatever the user edits meanwhile. */
export async function isolation(repo: Repository, plan: Plan): Promise<(signal: AbortSignal) => Promise<Workplace>> {
  await sweepLeftOvers(repo);
  const { commit } = await snapshot(repo);
  return async (signal) => {
    // Ctrl-C also reaches the git that is cleaning up, so each clean-up gets a second try.
    const replica = await fork({ ...repo, signal }, { from: commit, copy: plan.copy, temporary: true }).catch(
      async (error: unknown) => {
        await sweepLeftOvers(repo);
        throw error;
      },
    );
    const cwd = join(replica.path, relative(repo.here.root, plan.cwd));
    // git keeps no empty or ignored folder.
    mkdirSync(cwd, { recursive: true });
    return {
      root: replica.path,
      cwd,
      env: { ...replicaEnvironment(replica), PWD: cwd },
      relocate: (text) => text.replaceAll(replica.path, () => repo.here.root),
      leave: () => discard(repo, replica).catch(() => discard(repo, replica)),
    };
  };
}
