import { type BytePath, splitEnded } from "../../os/byte-paths.ts";
import { attempt, outputOf, type WorkTree } from "../git/git.ts";

export interface Merged {
  /** With conflict markers, where there are conflicts. */
  treeId: string;
  conflicts: BytePath[];
}

/** Reads `git merge-tree -z --name-only`: the tree, the conflicted paths, an empty field, then the messages. */
export function parseMerge(output: Buffer): Merged {
  const [treeId = "", ...fields] = splitEnded(output);
  const end = fields.includes("") ? fields.indexOf("") : fields.length;
  const conflicts = fields.slice(0, end);
  // A message is a count, that many paths, a kind and a text. Some conflicts, such as a split folder, have only that.
  const named: BytePath[] = [];
  for (let at = end + 1; /^\d+$/.test(fields[at] ?? ""); at += Number(fields[at]) + 3) {
    const paths = fields.slice(at + 1, at + 1 + Number(fields[at]));
    if (fields[at + 1 + paths.length]?.startsWith("CONFLICT")) named.push(...paths);
  }
  return { treeId, conflicts: [...new Set(conflicts.length > 0 ? conflicts : named)] };
}

/** Both commits must have the base as their only parent: git 2.39 cannot be told a merge base. */
export async function mergeCommits(tree: WorkTree, ours: string, theirs: string): Promise<Merged> {
  const result = await attempt(tree, ["merge-tree", "--write-tree", "-z", "--name-only", ours, theirs]);
  const merged = parseMerge(result.stdout);
  const isConflict = result.exitCode === 1 && merged.conflicts.length > 0;
  if (!isConflict) outputOf(result, "merge-tree", tree.root);
  return merged;
}

/** Names a commit so that git's conflict markers say whose side it is. The word must be in the commit's message. */
export function labelled(commit: string, side: "replica" | "parent"): string {
  return `${commit.slice(0, 12)}^{/${side}}`;
}

/** git moves a file aside to `PATH~SIDE` when a folder wants its name. */
export function withoutLabel(path: BytePath): BytePath {
  return path.replace(/~[0-9a-f]{12,}(\^\{_(replica|parent)\})?$/, "");
}
