import { type BytePath, encodeEnded, toText } from "../../os/byte-paths.ts";
import { runForPaths, type WorkTree } from "./git.ts";

/** These give back every byte that they were given, and their programs are not part of the project. */
const WELL_KNOWN = /^(lfs|git-crypt(-.*)?)$/;

/** The configured filters that drover knows nothing about. */
export function ownFilters({ user }: WorkTree): string[] {
  return user.filters.filter((name) => !WELL_KNOWN.test(name));
}

/** The paths that go through one of these filters. */
export async function filteredAmong(
  tree: WorkTree,
  paths: readonly BytePath[],
  filters: readonly string[],
): Promise<BytePath[]> {
  if (paths.length === 0 || filters.length === 0) return [];
  const answers = await runForPaths(tree, ["check-attr", "-z", "--stdin", "filter"], { stdin: encodeEnded(paths) });
  return paths.filter((_, index) => filters.includes(toText(answers[3 * index + 2] ?? "")));
}
