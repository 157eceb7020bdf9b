import { allFinished } from "../workspace/git/git.ts";
import { type Repository, withScratch } from "../workspace/git/repository.ts";
import { withSettledTree } from "../workspace/journal/recover.ts";
import { readSide, type Side } from "../workspace/merge/sides.ts";
import { findReplica, parentOf, type Replica, workTreeOf } from "../workspace/records.ts";
import { untilSteady } from "../workspace/snapshot/snapshot.ts";

export interface Pair {
  replica: Replica;
  parentSide: Side;
  replicaSide: Side;
}

/** Locks a replica and its parent and reads both. `body` starts over, on a new reading, if it finds that they moved. */
export function withPair<T>(
  repo: Repository,
  name: string,
  readOnly: boolean,
  body: (pair: Pair) => Promise<T>,
): Promise<T> {
  const seen = findReplica(repo, name);
  const [parent, own] = [parentOf(repo, seen), workTreeOf(repo, seen)];
  const once = (): Promise<T> =>
    withScratch(repo, async (scratch) => {
      // Read again under the locks: a join or a recovery may have moved the base.
      const replica = findReplica(repo, name);
      const [parentSide, replicaSide] = await allFinished([
        readSide(repo, parent, "parent", replica.base, scratch),
        readSide(repo, own, "replica", replica.base, scratch),
      ]);
      repo.reached("read");
      return body({ replica, parentSide, replicaSide });
    });
  return withSettledTree(repo, parent, readOnly, () => withSettledTree(repo, own, readOnly, () => untilSteady(once)));
}
