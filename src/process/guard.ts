import { close, makePipe, writeAll } from "../os/platform/descriptors.ts";
import { inspect } from "../os/platform/processes.ts";
import { reap } from "../os/platform/signals.ts";
import type { TreeIdentity } from "./membership.ts";
import { Tree } from "./tree.ts";

/**
 * Each line lists the trees that are running. The pipe ends only if drover dies, and then a new drover ends those
 * trees; if the binary has been removed meanwhile, the groups are killed.
 */
const GUARD_SCRIPT = `trap '' HUP INT QUIT TERM
while read -r line; do trees=$line; done
[ -z "$trees" ] || "$0" --end-trees $trees || for tree in $trees; do kill -s KILL -- "\${tree##*:}"; done`;

/** Dies of any keyboard signal that reaches drover's whole group. */
const WITNESS_SCRIPT = "trap exit HUP INT QUIT; read -r line";

interface Companion {
  pid: number;
  start: string;
  /** The writing end of its stdin. */
  fd: number;
}

const guarded = new Set<TreeIdentity>();
let guard: Companion | undefined;
let witness: Companion | undefined;

function startCompanion(script: string, detached: boolean): Companion {
  const { readFd, writeFd } = makePipe();
  const child = Bun.spawn(["/bin/sh", "-c", script, process.execPath], {
    stdio: [readFd, "ignore", "ignore"],
    cwd: "/",
    env: {},
    detached,
  });
  close(readFd);
  child.unref();
  // Collected here, or an outer drover would count it as a stray.
  process.prependListener("exit", () => {
    if (guarded.size > 0 || child.exitCode !== null || child.signalCode !== null) return;
    child.kill("SIGKILL");
    reap(child.pid, true);
  });
  return { pid: child.pid, start: inspect(child.pid)?.start ?? "", fd: writeFd };
}

/** The small shell that outlives a killed drover to end its trees. One serves them all. */
export function ensureGuard(): { pid: number; start: string } {
  guard ??= startCompanion(GUARD_SCRIPT, true);
  return guard;
}

export function ensureWitness(): void {
  witness ??= startCompanion(WITNESS_SCRIPT, false);
}

/** Whether the last signal went to drover's whole group, as Ctrl-C does, so that the command has it already. */
export function groupWasSignalled(): boolean {
  return witness !== undefined && (inspect(witness.pid)?.state ?? "zombie") === "zombie";
}

export function isCompanion(pid: number): boolean {
  return pid === guard?.pid || pid === witness?.pid;
}

export function guardedTrees(): ReadonlySet<TreeIdentity> {
  return guarded;
}

/** Tells the guard that a tree is about to start, has got its leader, or is over. */
export function tellGuard(tree: TreeIdentity, running: boolean): void {
  if (running) guarded.add(tree);
  else guarded.delete(tree);
  const words = [...guarded].map(({ mark = "", leader: { pid, start }, ownsSession }) =>
    pid === 0 ? `${mark}:0:none` : `${mark}:${start}:${ownsSession ? -pid : pid}`,
  );
  try {
    if (guard) writeAll(guard.fd, `${words.join(" ")}\n`);
  } catch {
    // Someone killed the guard. The next tree gets a new one.
    guard = undefined;
  }
}

/** Reads one word of a line to the guard. */
export function parseGuardedTree(word: string): TreeIdentity {
  const [mark, start = "0", target] = word.split(":");
  const id = Number(target) || 0;
  return { mark: mark || undefined, leader: { pid: Math.abs(id), start }, ownsSession: id < 0 };
}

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
