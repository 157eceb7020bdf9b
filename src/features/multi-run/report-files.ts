import { type BigIntStats, statSync, utimesSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import { errorCode, isMissing } from "../../os/errors.ts";
import { UnreadableReport } from "./record.ts";

export interface Placeholders {
  run: string;
  run_dir: string;
  persona: string | undefined;
  storage_state: string | undefined;
}

const PLACEHOLDER = /\{(run|run_dir|persona|storage_state)\}/g;

/** In one pass, so that a value which looks like a placeholder stays as it is. */
export function fill(template: string, values: Placeholders): string {
  return template.replace(PLACEHOLDER, (_, name: keyof Placeholders) => values[name] ?? "");
}

function withoutPlaceholders(template: string): string {
  return template.replace(PLACEHOLDER, "");
}

const SECOND_NS = 1_000_000_000n;
const LONGEST_TICK_MS = 1100;

function statOf(path: string): BigIntStats | undefined {
  try {
    return statSync(path, { bigint: true, throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

function isUnchanged(before: BigIntStats | undefined, now: BigIntStats): boolean {
  return before?.ctimeNs === now.ctimeNs && before.ino === now.ino && before.size === now.size;
}

/** The files that `--report` or `--har` names for one run, told apart from those that were there before it. */
export class ReportFiles {
  readonly shown: string;
  private readonly literal: string;
  private readonly folder: string;
  private readonly glob: string;
  private leftovers = new Map<string, BigIntStats>();

  constructor(pattern: string, values: Placeholders, cwd: string) {
    // Only the pattern's own wildcards count, not a `[` or `*` in the path that a placeholder stands for.
    const segments = pattern.split("/");
    const wild = segments.findIndex((segment) => /[*?[{]/.test(withoutPlaceholders(segment)));
    const fixed = segments.slice(0, Math.max(wild, 0)).map((segment) => `${segment}/`);
    this.shown = fill(pattern, values);
    this.literal = resolve(cwd, this.shown);
    this.folder = resolve(cwd, fill(fixed.join(""), values));
    this.glob = wild < 0 ? "" : fill(segments.slice(wild).join("/"), values);
  }

  /**
   * Call before the run. File times advance in ticks, and a rewrite within the same tick would pass for a leftover,
   * so this waits until `probe`, a folder of drover's own, shows a later time than every match.
   */
  async noteLeftovers(probe: string): Promise<void> {
    try {
      this.leftovers = this.matches();
    } catch (error) {
      if (!(error instanceof UnreadableReport)) throw error;
    }
    const [newest] = [...this.leftovers.values()].map(({ ctimeNs }) => ctimeNs).sort((a, b) => Number(b - a));
    if (newest === undefined) return;
    // A whole second means a file system that keeps no fractions.
    const tickEnd = newest % SECOND_NS === 0n ? newest + SECOND_NS : newest;
    const deadline = performance.now() + LONGEST_TICK_MS;
    while (statSync(probe, { bigint: true }).ctimeNs <= tickEnd && performance.now() < deadline) {
      await Bun.sleep(1);
      utimesSync(probe, new Date(), new Date());
    }
  }

  /** The files that the run wrote. There is at least one. `folder` is the part of its folder that the wildcards matched. */
  written(): { path: string; bytes: number; folder: string }[] {
    const matches = [...this.matches()];
    const fresh = matches.filter(([path, stats]) => !isUnchanged(this.leftovers.get(path), stats));
    if (fresh.length > 0)
      return fresh.map(([path, { size }]) => ({
        path,
        bytes: Number(size),
        folder: path === this.literal ? "" : relative(this.folder, dirname(path)),
      }));
    if (matches.length > 0) throw new UnreadableReport("is left over from before; this run did not write it");
    const isFolder = statOf(this.literal)?.isDirectory();
    throw new UnreadableReport(isFolder ? "is a folder; name the files in it, as in FOLDER/*.xml" : "was not written");
  }

  private matches(): Map<string, BigIntStats> {
    const paths = this.glob === "" || statOf(this.literal) ? [this.literal] : this.scan();
    return new Map(
      paths.flatMap((path) => {
        const stats = statOf(path);
        return stats?.isFile() ? [[path, stats]] : [];
      }),
    );
  }

  private scan(): string[] {
    try {
      return [...new Bun.Glob(this.glob).scanSync({ cwd: this.folder, absolute: true, onlyFiles: false })].sort();
    } catch (error) {
      if (isMissing(error)) return [];
      throw new UnreadableReport(`cannot be searched for (${errorCode(error)})`);
    }
  }
}
