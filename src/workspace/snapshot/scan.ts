import { type BytePath, toBytePath } from "../../os/byte-paths.ts";
import { type Change, MODE, parseChanges } from "../git/changes.ts";
import { allFinished, attempt, type CallOptions, outputOf, type WorkTree } from "../git/git.ts";
import { Refusal } from "../refusal.ts";

/** The index entries that need care, and the untracked files that are not ignored. */
export interface Listing {
  /** A name that ends in a slash is a nested repository. */
  untracked: BytePath[];
  unmerged: BytePath[];
  assumed: BytePath[];
  skipped: BytePath[];
  submodules: BytePath[];
}

/** Reads `git ls-files -z -v --stage --others`, passing over plain entries without splitting them. */
export function parseListing(output: Buffer): Listing {
  const listing: Listing = { untracked: [], unmerged: [], assumed: [], skipped: [], submodules: [] };
  const unusual = /\0(?!H 1[02])(?:\? |(.) (\d+) \w+ (\d)\t)([^\0]+)/g;
  for (const [, tag, mode, stage, path = ""] of `\0${output.toString("latin1")}`.matchAll(unusual)) {
    if (tag === undefined) listing.untracked.push(path);
    else if (stage !== "0") listing.unmerged.push(path);
    if (tag === "h" || tag === "s") listing.assumed.push(path);
    if (tag === "S" || tag === "s") listing.skipped.push(path);
    else if (mode === MODE.submodule) listing.submodules.push(path);
  }
  return { ...listing, unmerged: [...new Set(listing.unmerged)] };
}

/** git only warns of what it cannot read, and goes on without it. */
async function runComplete(tree: WorkTree, args: string[], options: CallOptions): Promise<Buffer> {
  const result = await attempt(tree, args, options);
  const unread = [
    ...result.stderr.matchAll(/could not open directory '(.*)'|^(?!warning|error|fatal)(.*): Permission denied$/gm),
  ];
  if (unread.length > 0) {
    const paths = unread.map((match) => toBytePath(match[1] ?? match[2] ?? ""));
    throw new Refusal(`cannot read, in ${tree.root}`, "make them readable, or ignore them", paths);
  }
  return outputOf(result, args[0], tree.root);
}

/** The tracked paths whose files may differ from the index: git compares their stat data, not their content. */
export async function scanTracked(tree: WorkTree, index: CallOptions): Promise<Change[]> {
  return parseChanges(await runComplete(tree, ["diff-files", "-z", "--ignore-submodules=dirty"], index));
}

export async function scan(
  tree: WorkTree,
  index: CallOptions,
  withEntries: boolean,
): Promise<Listing & { changed: Change[] }> {
  const list = ["ls-files", "-z", "-v", "--others", "--exclude-standard", ...(withEntries ? ["--stage"] : [])];
  const [changed, listing] = await allFinished([scanTracked(tree, index), runComplete(tree, list, index)]);
  return { ...parseListing(listing), changed };
}
