import { mkdirSync } from "node:fs";
import { join, relative } from "node:path";
import { usageError } from "../../os/errors.ts";
import { fork, replicaEnvironment } from "../../replicas/fork.ts";
import { discard, sweepLeftOvers } from "../../replicas/remove.ts";
import { resolveCommit } from "../../workspace/git/git.ts";
import type { Repository } from "../../workspace/git/repository.ts";
import { snapshot } from "../../workspace/snapshot/snapshot.ts";
import type { Plan } from "./plan.ts";
import type { Workplace } from "./run-once.ts";
import type { Commits } from "./store.ts";

/** Gives each run a replica of its own. */
export class Isolation {
  constructor(
    private readonly repo: Repository,
    private readonly plan: Plan,
  ) {}

  /** Refuses an `--against` that names no commit. */
  async base(): Promise<string | undefined> {
    const { against } = this.plan;
    const commit = against === undefined ? undefined : await resolveCommit(this.repo.here, against);
    if (against === undefined || commit) return commit;
    throw usageError(`--against ${against} is not a commit of this repository`, "give a branch, a tag or HEAD");
  }

  /** Fixes what the runs start from, whatever the user edits or commits meanwhile. A resumed plan keeps its `earlier`. */
  async pin(earlier: Commits | undefined): Promise<Commits> {
    await sweepLeftOvers(this.repo);
    if (!earlier) return { snapshot: (await snapshot(this.repo)).commit, base: await this.base() };
    for (const commit of Object.values(earlier)) {
      if (await resolveCommit(this.repo.here, commit)) continue;
      throw usageError(
        `cannot resume: git no longer has the commit ${commit.slice(0, 12)}, which the first runs used`,
        "give another --out",
      );
    }
    return earlier;
  }

  async enter(commit: string, signal: AbortSignal): Promise<Workplace> {
    const { repo, plan } = this;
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
  }
}
