import { type FSWatcher, watch } from "node:fs";
import { posix } from "node:path";
import { type BytePath, joinPath, parentOf, toBuffer, toText } from "../../os/byte-paths.ts";
import { errorCode, errorMessage } from "../../os/errors.ts";
import { STAMP } from "../../os/platform/stamps.ts";
import { type Cache, isTrouble } from "../cache.ts";
import { differences, type Observed, sameRow } from "../files/contents.ts";
import { firstUnignored } from "../files/list-files.ts";
import { statsOf } from "../files/lookup.ts";
import { matchesAny, type PatternSet, parsePatterns, selects } from "../files/patterns.ts";
import { isOutside, locate } from "../files/place.ts";
import { packPaths, stampAt, stampNow } from "../files/survey.ts";
import { parseOutputs } from "../store/outputs.ts";
import { computeKey, type Key, type Work } from "./key.ts";

/** The system's watches are few, and editors and dev servers need theirs. */
const MOST = { folders: 4096, names: 100_000 };

/** Looks out for inputs that come and go within one run, and so leave no stamp. */
class Visitors {
  private readonly seen = new Set<BytePath>();
  private readonly watchers: FSWatcher[] = [];
  private readonly named: Set<BytePath>;

  constructor(
    private readonly work: Work,
    folders: readonly BytePath[],
  ) {
    const { included } = parsePatterns(work.place, work.rule.inputs);
    this.named = new Set(included.flatMap(({ base, glob }) => (glob ? [] : [base])));
    const starts = included.map(({ base, glob }) => (glob ? base : parentOf(base)));
    for (const folder of [...new Set(["", ...starts, ...folders])].slice(0, MOST.folders)) this.watch(folder);
  }

  /**
   * The first that would have been an input. Tools make scratch files of their own in the tree, so unless it was named
   * outright, a file counts only if it has the extension of one of `inputs`.
   */
  async first(inputs: readonly BytePath[]): Promise<BytePath | undefined> {
    // Events that the kernel has queued arrive on the next turn of the loop.
    await Bun.sleep(1);
    const { place, rule } = this.work;
    const [{ included, excluded }, outputs] = [parsePatterns(place, rule.inputs), parseOutputs(place, rule.outputs)];
    const gone = [...this.seen].filter(
      (name) => !matchesAny(excluded, name) && !selects(outputs, name) && !statsOf(locate(place, name)),
    );
    if (gone.length === 0) return undefined;
    const extensions = new Set(inputs.map((name) => posix.extname(name)).filter(Boolean));
    const alike = gone.filter(
      (name) => extensions.has(posix.extname(name)) && (included.length === 0 || matchesAny(included, name)),
    );
    return gone.find((name) => this.named.has(name)) ?? (await firstUnignored(place, alike));
  }

  close(): void {
    for (const watcher of this.watchers) watcher.close();
  }

  private watch(folder: BytePath): void {
    const note = (event: string, name: BytePath | null): void => {
      if (event === "rename" && name && this.seen.size < MOST.names) this.seen.add(joinPath(folder, name));
    };
    try {
      const path = toBuffer(locate(this.work.place, folder));
      this.watchers.push(watch(path, { encoding: "latin1", persistent: false }, note).on("error", () => {}));
    } catch (error) {
      // The folder is missing, or the system has no watch to spare.
      if (!errorCode(error)) throw error;
    }
  }
}

const LONGEST_SETTLING_MS = 2100;

function foldersAbove(names: readonly BytePath[]): BytePath[] {
  const folders = new Set<BytePath>();
  for (const name of names) {
    for (let folder = parentOf(name); folder !== "" && !folders.has(folder); folder = parentOf(folder)) {
      folders.add(folder);
    }
  }
  return [...folders].filter((folder) => !isOutside(folder));
}

/** Moving a folder away and back leaves its files' stamps alone. It sets the folder's ctime, but not its mtime. */
function wasMoved(before: Int32Array, after: Int32Array): boolean {
  const sameCtime = (other: Int32Array, at: number): boolean =>
    after[STAMP.ctime] === other[at] && after[STAMP.ctimeNanos] === other[at + 1];
  return !sameCtime(before, STAMP.ctime) && !sameCtime(after, STAMP.mtime);
}

function firstChange(before: Observed, after: Observed, outputs: PatternSet): BytePath | undefined {
  // A declared output that git tracks may be written again with the same bytes.
  const wasTouched = (name: BytePath, row: number): boolean =>
    !sameRow(before.stamps, row, after.stamps, row, STAMP.words) && !selects(outputs, name);
  return before.moving ?? differences(before, after)[0]?.name ?? before.names.find(wasTouched);
}

export interface InputWatch {
  /** After the run: what changed meanwhile, if anything did. */
  whatChanged(): Promise<string | undefined>;
  close(): void;
}

/** Call just before the run. */
export async function watchInputs(cache: Cache, work: Work, key: Key): Promise<InputWatch> {
  const unsettledMs = Math.max(key.inputs.settlesAt, key.programs.settlesAt) - Date.now();
  if (unsettledMs > 0) await Bun.sleep(Math.min(unsettledMs, LONGEST_SETTLING_MS));
  const folders = foldersAbove(key.inputs.names);
  const paths = packPaths(work.place.root, folders);
  const before = stampNow(paths);
  const visitors = new Visitors(work, folders);
  const whatChanged = async (): Promise<string | undefined> => {
    try {
      const now = await computeKey(cache, work);
      const after = stampNow(paths);
      const outputs = parseOutputs(work.place, work.rule.outputs);
      const name =
        firstChange(key.inputs, now.inputs, outputs) ??
        firstChange(key.programs, now.programs, outputs) ??
        folders.find((folder, row) => wasMoved(stampAt(before, row), stampAt(after, row)) && !selects(outputs, folder));
      if (name !== undefined) return `${toText(name)} changed while it ran`;
      const visitor = await visitors.first(key.inputs.names);
      if (visitor !== undefined)
        return `${toText(visitor)} came and went while it ran; if it is scratch, have git ignore it`;
      return now.hash === key.hash ? undefined : "its inputs changed while it ran";
    } catch (error) {
      if (!isTrouble(error)) throw error;
      return `after the run, ${errorMessage(error)}`;
    }
  };
  return { whatChanged, close: () => visitors.close() };
}
