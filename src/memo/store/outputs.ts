import { readlinkSync } from "node:fs";
import { type BytePath, joinPath, parentOf, toBuffer, toBytePath, toText } from "../../os/byte-paths.ts";
import { failure, usageError } from "../../os/errors.ts";
import { realPath, statsOf, walk } from "../files/lookup.ts";
import { matches, matchesAny, type Pattern, type PatternSet, parsePatterns } from "../files/patterns.ts";
import { isOutside, isWithin, locate, type Place } from "../files/place.ts";

export type Output = { name: BytePath } & (
  | { kind: "file"; mode: number; size: number }
  | { kind: "folder"; mode: number }
  | { kind: "link"; target: BytePath }
);

const GIT_FOLDER = /(^|\/)\.git(\/|$)/i;

export function parseOutputs(place: Place, typed: readonly string[]): PatternSet {
  const outputs = parsePatterns(place, typed);
  for (const { base, glob, typed } of outputs.included) {
    if (isOutside(base) || GIT_FOLDER.test(base) || (base === "" && !glob)) {
      throw usageError(`the output "${typed}" is not inside ${place.root}`, "name files or folders below it");
    }
  }
  return outputs;
}

/** Throws unless a folder, or the nearest above it that exists, is really in the tree, whatever links lead there. */
export function assertInTree(place: Place, folder: BytePath): void {
  let present = folder;
  while (present !== "" && !statsOf(locate(place, present))) present = parentOf(present);
  const [root, real] = [toBytePath(place.root), realPath(locate(place, present))];
  if (real === undefined || !isWithin(real, root) || GIT_FOLDER.test(`${real.slice(root.length)}/${folder}`)) {
    throw failure(`${toText(present)} leads out of ${place.root}`);
  }
}

function namesOf(place: Place, pattern: Pattern): BytePath[] {
  const path = locate(place, pattern.base);
  const stats = statsOf(path);
  const names = stats && !pattern.glob ? [pattern.base] : [];
  const real = realPath(path);
  if (real === undefined || !statsOf(real)?.isDirectory()) return names;
  walk(path, (below, entry) => {
    const name = joinPath(pattern.base, below);
    if (entry.name !== ".git" && matches(pattern, name)) names.push(name);
    return entry.name !== ".git";
  });
  return names;
}

function describe(place: Place, name: BytePath): Output {
  const path = locate(place, name);
  const stats = statsOf(path);
  if (stats?.isSymbolicLink()) return { name, kind: "link", target: readlinkSync(toBuffer(path), "latin1") };
  if (stats?.isDirectory()) return { name, kind: "folder", mode: stats.mode & 0o777 };
  if (stats?.isFile()) return { name, kind: "file", mode: stats.mode & 0o777, size: stats.size };
  throw failure(`the output ${toText(name)} is not a file, a folder or a link`);
}

/** What the patterns match now, ignored or not, each folder before what is in it. */
export function findOutputs(place: Place, typed: readonly string[]): Output[] {
  const { included, excluded } = parseOutputs(place, typed);
  const all = included.flatMap((pattern) => {
    const names = namesOf(place, pattern);
    // A hit would pass and restore nothing, which is how a typo would go unseen.
    if (names.length === 0) throw failure(`the output "${pattern.typed}" matches nothing`);
    return names;
  });
  const names = [...new Set(all)].filter((name) => !matchesAny(excluded, name)).sort();
  for (const folder of new Set(names.map(parentOf))) assertInTree(place, folder);
  return names.map((name) => describe(place, name));
}
