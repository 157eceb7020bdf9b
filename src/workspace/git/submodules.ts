import { existsSync, readdirSync } from "node:fs";
import { type BytePath, splitEnded, toText } from "../../os/byte-paths.ts";
import { MODE } from "./changes.ts";
import { allFinished, attemptIn, outputOf, type WorkTree } from "./git.ts";
import { lookInside, under } from "./paths.ts";

type Folder = Pick<WorkTree, "root" | "settings">;

async function runIn({ root, settings }: Folder, args: string[]): Promise<Buffer> {
  return outputOf(await attemptIn(root, settings, args), args[0], root);
}

function inside(tree: Folder, path: BytePath): Folder {
  return { root: `${tree.root}/${toText(path)}`, settings: tree.settings };
}

export function isCheckedOut(tree: Folder, path: BytePath): boolean {
  return existsSync(under(tree.root, `${path}/.git`));
}

/** Those with uncommitted changes, and those that hold files without being checked out. */
export async function dirtySubmodules(tree: Folder, paths: readonly BytePath[]): Promise<BytePath[]> {
  const status = ["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"];
  const isDirty = async (path: BytePath): Promise<boolean> => {
    if (!lookInside(tree.root, path)?.isDirectory()) return false;
    if (!isCheckedOut(tree, path)) return readdirSync(under(tree.root, path)).length > 0;
    return (await runIn(inside(tree, path), status)).length > 0;
  };
  const dirty = await allFinished(paths.map(isDirty));
  return paths.filter((_, index) => dirty[index]);
}

export async function moveSubmodule(tree: Folder, path: BytePath, commit: string): Promise<void> {
  await runIn(inside(tree, path), ["checkout", "--quiet", "--detach", commit]);
}

/** Fills the submodules of `commit`, and theirs in turn, from the parent's copies. No remote is asked. */
export async function checkOutSubmodules(parent: Folder, replica: Folder, commit: string): Promise<void> {
  for (const line of splitEnded(await runIn(replica, ["ls-tree", "-r", "-d", "-z", commit]))) {
    if (!line.startsWith(MODE.submodule)) continue;
    const path = line.slice(line.indexOf("\t") + 1);
    if (!isCheckedOut(parent, path) || !lookInside(replica.root, path)) continue;
    const id = line.slice(0, line.indexOf("\t")).split(" ")[2] as string;
    const [source, copy] = [inside(parent, path), inside(replica, path)];
    const local = { ...replica, settings: [...replica.settings, "protocol.file.allow=always"] };
    await runIn(local, ["clone", "--quiet", "--shared", "--no-checkout", "--", source.root, copy.root]);
    await moveSubmodule(replica, path, id);
    await checkOutSubmodules(source, copy, id);
  }
}
