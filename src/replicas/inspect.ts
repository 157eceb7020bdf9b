import { existsSync } from "node:fs";
import { errorMessage } from "../os/errors.ts";
import { limitTo } from "../os/limit.ts";
import { type Change, changesBetween } from "../workspace/git/changes.ts";
import { commitTree, run } from "../workspace/git/git.ts";
import type { Repository } from "../workspace/git/repository.ts";
import { unresolvedPaths } from "../workspace/merge/unresolved.ts";
import { allReplicas, type Replica, workTreeOf } from "../workspace/records.ts";
import { commitFiles, rulesFor } from "../workspace/snapshot/snapshot.ts";

/** A replica's files now, committed there or not, as a commit on its base. No ref points at it. */
export interface CurrentWork {
  commit: string;
  tree: string;
  base: string;
  changes: Change[];
}

export interface Listed {
  name: string;
  path: string;
  state: "unchanged" | "changed" | "joined" | "conflicted" | "forking" | "dropping" | "missing" | "unreadable";
  /** How many paths differ from the base; null when that cannot be told. */
  changedFiles: number | null;
  index: number;
  parent: string;
  base: string;
  /** Why it is unreadable. */
  problem?: string;
}

const LISTED_AT_ONCE = 4;

export async function currentWork(repo: Repository, replica: Replica): Promise<CurrentWork> {
  const { base, name } = replica;
  const tree = workTreeOf(repo, replica);
  const files = await commitFiles(repo, tree, rulesFor(replica), (id) =>
    commitTree(tree, id, [base], `drover: ${name}`),
  );
  return { ...files, base, changes: await changesBetween(tree, base, files.tree) };
}

interface PatchOptions {
  stat?: boolean;
  /** Holds binary files' content, so that `git apply` can take it. */
  binary?: boolean;
  /** Gets the patch as it comes, and none is returned. */
  onStdout?: (chunk: Uint8Array) => void;
}

export function patchBetween(repo: Repository, from: string, to: string, options: PatchOptions = {}): Promise<Buffer> {
  const format = options.stat ? ["--stat", "--summary"] : options.binary ? ["--binary"] : ["--patch"];
  const plain = ["--find-renames", "--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"];
  return run(repo.here, ["diff-tree", "-r", ...format, ...plain, from, to, "--"], { onStdout: options.onStdout });
}

async function describe(repo: Repository, replica: Replica): Promise<Listed> {
  const { name, path, index, base, phase } = replica;
  const listed = (state: Listed["state"], changedFiles: number | null = null): Listed => ({
    name,
    path,
    state,
    changedFiles,
    index,
    parent: replica.parent.root,
    base,
  });
  if (phase !== "ready") return listed(phase);
  if (!existsSync(path)) return listed("missing");
  try {
    const { changes, tree } = await currentWork(repo, replica);
    if ((await unresolvedPaths(repo, replica, tree)).length > 0) return listed("conflicted", changes.length);
    return listed(changes.length > 0 ? "changed" : replica.joined ? "joined" : "unchanged", changes.length);
  } catch (error) {
    return { ...listed("unreadable"), problem: errorMessage(error) };
  }
}

export async function listReplicas(repo: Repository): Promise<Listed[]> {
  const replicas = allReplicas(repo).filter((replica) => !replica.temporary);
  const inTurn = limitTo(LISTED_AT_ONCE);
  return Promise.all(replicas.map((replica) => inTurn(() => describe(repo, replica))));
}
