import {
  chmodSync,
  constants,
  copyFileSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  type Stats,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname, isAbsolute, resolve } from "node:path";
import { type BytePath, toBuffer, toBytePath } from "../os/byte-paths.ts";
import { errorCode, unlessMissing } from "../os/errors.ts";
import { MB } from "../os/units.ts";
import { allFinished, runForPaths, type WorkTree, withSettings } from "../workspace/git/git.ts";
import { foldersAbove, isWithin, under } from "../workspace/git/paths.ts";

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
    const args = ["ls-files", "-z", "--others", "--ignored", "--directory", ...rules];
    const found = await runForPaths(withSettings(parent, `core.ignoreCase=${parent.user.ignoresCase}`), args);
    return found.map((path) => path.replace(/\/$/, ""));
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

/** Where installers write the path of the checkout: launchers, Python's editable installs, and pnpm's notes. */
const MAY_NAME_ITS_TREE =
  /\/(\.?bin\/[^/]+|[^/]+\.(pth|egg-link)|__editable__[^/]*\.py|pyvenv\.cfg|direct_url\.json|\.modules\.yaml|\.pnpm-workspace-state[^/]*)$/;

/** The text with the folder `from` renamed to `to`, wherever it stands as a whole path or the start of one. */
export function relocate(text: string, from: BytePath, to: BytePath): string {
  const named = new RegExp(`(?<![\\w.~-])${RegExp.escape(from)}(?![\\w.~+@\\x80-\\xff-])`, "g");
  const python = /^#!(.*\/python[\d.]*)\n/.exec(text)?.[1];
  // A #! line cannot hold a space. sh and Python both read these lines, and sh starts that Python.
  const start = python?.startsWith(`${from}/`) && /\s/.test(to) && `#!/bin/sh\n'''exec' "${python}" "$0" "$@"\n' '''\n`;
  return (start ? start + text.slice(text.indexOf("\n") + 1) : text).replace(named, () => to);
}

/** For each copied file, what tells whether it or its source has changed since. */
export type Stamps = Map<BytePath, string>;

/** Two changes that are closer together than this may get the same time. Some file systems keep whole seconds only. */
const TICK_MS = { fine: 20, coarse: 2000 };

/** A system call takes text faster than bytes. */
function fileAt(root: BytePath, path: BytePath): string | Buffer {
  const file = `${root}/${path}`;
  return /[\x80-\xff]/.test(file) ? toBuffer(file) : file;
}

function statsAt(file: string | Buffer): Stats | undefined {
  return lstatSync(file, { throwIfNoEntry: false });
}

function stampOf({ ino, ctimeMs }: Stats): string {
  return `${ino} ${ctimeMs}`;
}

/**
 * Makes ignored files and folders in a new tree the same as in another. Files are cloned where the file system can.
 * In a tree that was used before, only what differs from the `earlier` stamps is copied again.
 */
export class Copier {
  /** Empty unless there are earlier stamps. */
  readonly stamps: Stamps = new Map();
  bytes = 0;
  private readonly began = Date.now();
  private readonly to: BytePath;
  private from: BytePath = "";
  private visited: BytePath[] = [];
  private canClone = true;

  /** The `tracked` files, and the folders that lead to them, stay as they are. `avoid` is never entered. */
  constructor(
    to: string,
    private readonly tracked: ReadonlySet<BytePath>,
    private readonly avoid: BytePath,
    private readonly earlier?: Stamps,
  ) {
    this.to = toBytePath(to);
  }

  /** Gives all the paths that it looked at. */
  copy(from: string, path: BytePath): BytePath[] {
    this.visited = [];
    this.from = toBytePath(from);
    const makeFolder = (folder: BytePath): boolean => {
      const existing = statsAt(fileAt(this.to, folder));
      if (!existing) mkdirSync(fileAt(this.to, folder));
      return existing?.isDirectory() ?? true;
    };
    if (foldersAbove(path).every(makeFolder)) this.visit(path, false, true);
    return this.visited;
  }

  /** A source that changed about when the copying began could change again without getting a new time. */
  isSettled(ctimeMs: number): boolean {
    return ctimeMs < this.began - TICK_MS[ctimeMs % 1000 === 0 ? "coarse" : "fine"];
  }

  private visit(path: BytePath, inNewFolder: boolean, isNamed = false): void {
    this.visited.push(path);
    const target = fileAt(this.to, path);
    const stats = `${this.from}/${path}` === this.avoid ? undefined : statsAt(fileAt(this.from, path));
    const existing = inNewFolder ? undefined : statsAt(target);
    const stamp = this.earlier?.get(path);
    this.bytes += stats?.isFile() ? stats.size : 0;
    if (stats?.isDirectory() && existing?.isDirectory()) this.copyFolder(path, stats, existing);
    else if (stats && existing && stamp === `${stampOf(stats)} ${stampOf(existing)}`) this.stamps.set(path, stamp);
    else if (!existing || !this.tracked.has(path)) {
      if (existing) rmSync(target, { recursive: true, force: true });
      if (stats?.isDirectory()) unlessMissing(() => this.copyFolder(path, stats));
      else if (stats) unlessMissing(() => this.copyFile(path, stats, isNamed));
    }
  }

  private copyFolder(path: BytePath, stats: Stats, existing?: Stats): void {
    const target = fileAt(this.to, path);
    const isWritable = (stats.mode & 0o700) === 0o700;
    if (!existing) mkdirSync(target, 0o700);
    else if (existing.mode !== stats.mode || !isWritable) chmodSync(target, 0o700);
    const names = readdirSync(fileAt(this.from, path), "latin1");
    for (const name of existing ? new Set([...names, ...readdirSync(target, "latin1")]) : names) {
      this.visit(`${path}/${name}`, !existing);
    }
    if (existing?.mode !== stats.mode || !isWritable) chmodSync(target, stats.mode);
  }

  private copyFile(path: BytePath, stats: Stats, isNamed: boolean): void {
    const [source, target] = [fileAt(this.from, path), fileAt(this.to, path)];
    if (stats.isSymbolicLink()) {
      symlinkSync(toBuffer(retarget(readlinkSync(source, "latin1"), path, this.from, this.to)), target);
    } else if (stats.isFile()) {
      const text = stats.size < MB && (isNamed || MAY_NAME_ITS_TREE.test(path)) ? readFileSync(source, "latin1") : "";
      if (text.includes(this.from) && !text.includes("\0")) {
        writeFileSync(target, toBuffer(relocate(text, this.from, this.to)), { mode: stats.mode });
        // The umask has narrowed that mode.
        chmodSync(target, stats.mode);
      } else {
        this.clone(source, target);
        utimesSync(target, stats.atimeMs / 1000, stats.mtimeMs / 1000);
      }
    } else return;
    if (this.earlier && this.isSettled(stats.ctimeMs))
      this.stamps.set(path, `${stampOf(stats)} ${stampOf(lstatSync(target))}`);
  }

  /** Unless the clone is forced, Bun copies small files on macOS. */
  private clone(source: string | Buffer, target: string | Buffer): void {
    try {
      copyFileSync(source, target, this.canClone ? constants.COPYFILE_FICLONE_FORCE : 0);
    } catch (error) {
      if (!this.canClone || errorCode(error) === "ENOENT") throw error;
      this.canClone = false;
      copyFileSync(source, target);
    }
  }
}

/** Calls `visit` for each of the paths and all that is below it. A folder is entered if `visit` says so. */
export function walk(root: string, paths: readonly BytePath[], visit: (path: BytePath, stats: Stats) => boolean): void {
  const top = toBytePath(root);
  const step = (path: BytePath): void => {
    const stats = statsAt(fileAt(top, path));
    if (!stats || !visit(path, stats) || !stats.isDirectory()) return;
    for (const name of unlessMissing(() => readdirSync(fileAt(top, path), "latin1")) ?? []) step(`${path}/${name}`);
  };
  paths.forEach(step);
}

export function stampAll(root: string, paths: readonly BytePath[]): Stamps {
  const stamps: Stamps = new Map();
  walk(root, paths, (path, stats) => Boolean(stamps.set(path, stats.isDirectory() ? `${stats.mode}` : stampOf(stats))));
  return stamps;
}

/** Removes what was added since `stampAll`. False if anything was changed or removed. */
export function restoreStamped(root: string, paths: readonly BytePath[], stamps: Stamps): boolean {
  let intact = 0;
  walk(root, paths, (path, stats) => {
    if (!stamps.has(path)) rmSync(under(root, path), { recursive: true, force: true });
    else if (stamps.get(path) === (stats.isDirectory() ? `${stats.mode}` : stampOf(stats))) intact++;
    return stamps.has(path);
  });
  return intact === stamps.size;
}
