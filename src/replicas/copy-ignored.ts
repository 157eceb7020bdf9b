import {
  chmodSync,
  constants,
  copyFileSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  statSync,
  symlinkSync,
  utimesSync,
} from "node:fs";
import { dirname, isAbsolute, resolve } from "node:path";
import { type BytePath, splitEnded, toBytePath } from "../os/byte-paths.ts";
import { unlessMissing } from "../os/errors.ts";
import { allFinished, run, type WorkTree } from "../workspace/git/git.ts";
import { foldersAbove, isWithin, lookAt, under } from "../workspace/git/paths.ts";

const INCLUDE_FILE = ".worktreeinclude";

/** The outermost paths that lie in both sets. Each member stands for all that is below it too. */
export function overlap(first: readonly BytePath[], second: readonly BytePath[]): BytePath[] {
  const [firstSet, secondSet] = [new Set(first), new Set(second)];
  const both = new Set([
    ...first.filter((path) => isWithin(path, secondSet)),
    ...second.filter((path) => isWithin(path, firstSet)),
  ]);
  return [...both].filter((path) => !foldersAbove(path).some((folder) => both.has(folder))).sort();
}

/** The parent's ignored files and folders that the patterns or `.worktreeinclude` name, in gitignore's syntax. */
export async function ignoredToCopy(parent: WorkTree, patterns: readonly string[]): Promise<BytePath[]> {
  const hasIncludeFile = statSync(`${parent.root}/${INCLUDE_FILE}`, { throwIfNoEntry: false })?.isFile();
  const wanted = [
    ...patterns.map((pattern) => `--exclude=${pattern.replace(/^\.\//, "/")}`),
    ...(hasIncludeFile ? [`--exclude-from=${INCLUDE_FILE}`] : []),
  ];
  if (wanted.length === 0) return [];
  const list = async (rules: string[]): Promise<BytePath[]> => {
    const output = await run(parent, ["ls-files", "-z", "--others", "--ignored", "--directory", ...rules]);
    return splitEnded(output).map((path) => path.replace(/\/$/, ""));
  };
  return overlap(...(await allFinished([list(wanted), list(["--exclude-standard"])])));
}

/** Where the copy of the link at `path` points: at the same thing, or at the replica's own copy of it. */
export function retarget(target: BytePath, path: BytePath, from: BytePath, to: BytePath): BytePath {
  const absolute = resolve(from, dirname(path), target);
  if (!`${absolute}/`.startsWith(`${from}/`)) return isAbsolute(target) ? target : absolute;
  const own = to + absolute.slice(from.length);
  return resolve(to, dirname(path), target) === own ? target : own;
}

/** Copy-on-write where the file system can. What the replica has already stays, and `avoid` is never entered. */
export function copyIgnored(from: string, to: string, paths: readonly BytePath[], avoid: string): void {
  const avoided = Buffer.from(realpathSync(avoid));
  const copy = (path: BytePath, inNewFolder: boolean): void => {
    const [source, target] = [under(from, path), under(to, path)];
    const stats = lstatSync(source);
    const existing = inNewFolder ? undefined : lookAt(target);
    if (source.equals(avoided) || (existing && !(existing.isDirectory() && stats.isDirectory()))) return;
    if (stats.isDirectory()) {
      if (!existing) mkdirSync(target, 0o700);
      for (const name of readdirSync(source, "latin1")) unlessMissing(() => copy(`${path}/${name}`, !existing));
      if (!existing) chmodSync(target, stats.mode);
    } else if (stats.isSymbolicLink()) {
      const pointsAt = retarget(readlinkSync(source, "latin1"), path, toBytePath(from), toBytePath(to));
      symlinkSync(Buffer.from(pointsAt, "latin1"), target);
    } else if (stats.isFile()) {
      copyFileSync(source, target, constants.COPYFILE_FICLONE);
      utimesSync(target, stats.atimeMs / 1000, stats.mtimeMs / 1000);
    }
  };
  const makeFolder = (folder: BytePath): boolean => {
    const existing = lookAt(under(to, folder));
    if (!existing) mkdirSync(under(to, folder));
    return existing?.isDirectory() ?? true;
  };
  for (const path of paths) if (foldersAbove(path).every(makeFolder)) unlessMissing(() => copy(path, false));
}
