import { parseGuardedTree } from "./guard.ts";
import { Tree } from "./tree.ts";

const FREEZE_ROUNDS = 20;

/** Run by the guard once drover has been killed. Returns when the trees are gone. */
export async function endTrees(words: readonly string[]): Promise<number> {
  const trees = words.map((word) => new Tree(parseGuardedTree(word)));
  for (const tree of trees) {
    // Nobody adopts orphans now, so the tree is stopped first: a parent killed early would hide a new child.
    const stopped = new Set<number>();
    for (let round = 0; round < FREEZE_ROUNDS; round++) {
      const running = tree.scan(true).filter(({ pid }) => !stopped.has(pid));
      if (running.length === 0) break;
      tree.signalEach(running, "SIGSTOP");
      for (const { pid } of running) stopped.add(pid);
    }
  }
  for (;;) {
    const left = trees.map((tree) => ({ tree, members: tree.scan(true) })).filter(({ members }) => members.length > 0);
    if (left.length === 0) return 0;
    for (const { tree, members } of left) tree.signalEach(members, "SIGKILL");
    await Bun.sleep(5);
  }
}
