import { type BytePath, splitEnded } from "../../os/byte-paths.ts";
import { attempt, outputOf, type WorkTree, withSettings } from "../git/git.ts";
import { lookInside } from "../git/paths.ts";
import type { Repository } from "../git/repository.ts";
import { type Replica, type Unresolved, workTreeOf } from "../records.ts";

/** Only the markers that a sync writes match, so a file about merging can show others. */
const MARKER = "^(<+|>+) [0-9a-f]+\\^\\{/(replica|parent)\\}";

/** The files of a tree that hold a sync's conflict markers. */
export async function markedPaths(tree: WorkTree, treeId: string): Promise<BytePath[]> {
  const grep = ["grep", "--no-color", "--no-textconv", "--no-recurse-submodules", "-alzE", MARKER, treeId, "--"];
  const result = await attempt(withSettings(tree, "grep.fullName=false"), grep, { env: { LC_ALL: "C" } });
  if (result.exitCode === 1) return [];
  return splitEnded(outputOf(result, "grep", tree.root)).map((name) => name.slice(treeId.length + 1));
}

function changeTime(root: string, path: BytePath): string | undefined {
  return lookInside(root, path)?.ctimeNs.toString();
}

/** Notes the conflicts that hold no markers. Each counts as settled once its file is written, touched or deleted. */
export function noteUnmarked(root: string, paths: readonly BytePath[]): Unresolved["unmarked"] {
  return paths.flatMap((path) => {
    const time = changeTime(root, path);
    return time === undefined ? [] : [[path, time] as const];
  });
}

/** The conflicts of the last sync that are still there, in the replica's files as `treeId` holds them. */
export async function unresolvedPaths(repo: Repository, replica: Replica, treeId: string): Promise<BytePath[]> {
  if (!replica.unresolved) return [];
  const untouched = replica.unresolved.unmarked.filter(([path, time]) => changeTime(replica.path, path) === time);
  const marked = await markedPaths(workTreeOf(repo, replica), treeId);
  return [...new Set([...marked, ...untouched.map(([path]) => path)])].sort();
}
