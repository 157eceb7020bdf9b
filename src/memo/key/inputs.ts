import { type BytePath, joinPath } from "../../os/byte-paths.ts";
import { usageError } from "../../os/errors.ts";
import { type FileList, isIgnored, listFiles } from "../files/list-files.ts";
import { realPath, statsOf } from "../files/lookup.ts";
import { matches, matchesAny, type Pattern, type PatternSet, parsePatterns, selects } from "../files/patterns.ts";
import { locate, type Place } from "../files/place.ts";

type Lister = (folder: BytePath) => Promise<FileList>;

const WHOLE_TREE: Pattern = { typed: ".", base: "" };

function matchesNothing({ typed }: Pattern): Error {
  return usageError(
    `the input "${typed}" matches no file`,
    "check its spelling; folders and globs skip what git ignores, so name an ignored file outright",
  );
}

/** Several patterns often start in one folder. */
function listingOnce(): Lister {
  const lists = new Map<BytePath, Promise<FileList>>();
  return (folder) => {
    if (!lists.has(folder)) lists.set(folder, listFiles(folder));
    return lists.get(folder) as Promise<FileList>;
  };
}

async function expand(place: Place, pattern: Pattern, outputs: PatternSet, list: Lister): Promise<BytePath[]> {
  const path = locate(place, pattern.base);
  const real = realPath(path);
  if (real === undefined || !statsOf(real)?.isDirectory()) {
    const stats = statsOf(path);
    if (pattern.glob || !(stats || (await isIgnored(path)))) throw matchesNothing(pattern);
    if (stats && (real === undefined ? /^\/(dev|proc)\//.test(path) : !statsOf(real)?.isFile())) {
      throw usageError(
        `the input "${pattern.typed}" is a pipe or a device`,
        "save its content in a file, and name that",
      );
    }
    return [pattern.base];
  }
  const { tracked, untracked } = await list(real);
  const named = (paths: BytePath[]): BytePath[] => {
    const names = pattern.base === "" ? paths : paths.map((below) => joinPath(pattern.base, below));
    return pattern.glob ? names.filter((name) => matches(pattern, name)) : names;
  };
  const names = named(tracked).concat(named(untracked).filter((name) => !selects(outputs, name)));
  if (!names.some((name) => statsOf(locate(place, name)))) throw matchesNothing(pattern);
  return statsOf(path)?.isSymbolicLink() && !pattern.glob ? [pattern.base, ...names] : names;
}

/** The names of the inputs, sorted. One that is missing from the disk may be among them. */
export async function selectInputs(
  place: Place,
  patterns: readonly string[],
  outputs: PatternSet,
): Promise<BytePath[]> {
  const { included, excluded } = parsePatterns(place, patterns);
  if (included.length === 0 && !place.inRepository) {
    throw usageError(`${place.cwd} is in no git work tree, so there are no default inputs`, "name them with --input");
  }
  const list = listingOnce();
  let names: BytePath[] = [];
  for (const pattern of included.length > 0 ? included : [WHOLE_TREE]) {
    names = names.concat(await expand(place, pattern, outputs, list));
  }
  if (excluded.length > 0) names = names.filter((name) => !matchesAny(excluded, name));
  if (names.length === 0) throw usageError("the ! patterns exclude every input", "leave at least one file");
  return names.sort().filter((name, index) => name !== names[index - 1]);
}
