import { type FSWatcher, watch } from "node:fs";
import { posix } from "node:path";
import { type BytePath, joinPath, parentOf, toBuffer } from "../../os/byte-paths.ts";
import { errorCode } from "../../os/errors.ts";
import { firstUnignored } from "../files/list-files.ts";
import { statsOf } from "../files/lookup.ts";
import { matchesAny, parsePatterns, selects } from "../files/patterns.ts";
import { locate } from "../files/place.ts";
import { parseOutputs } from "../store/outputs.ts";
import type { Work } from "./key.ts";

/** The system's watches are few, and editors and dev servers need theirs. */
const MOST = { folders: 4096, names: 100_000 };

/** Looks out for inputs that come and go within one run, and so leave no stamp. */
export class Visitors {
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
