import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import type { BytePath } from "../../os/byte-paths.ts";
import { listNames } from "../../os/platform/listing.ts";
import { canRenameBetween } from "../../os/platform/renames.ts";
import { readDocument, writeDocument } from "../documents.ts";
import type { WorkTree } from "../git/git.ts";
import type { Step } from "./steps.ts";

/** What is written down once the files are in place. */
export type Purpose =
  | { kind: "join"; earlier: { base: string; joined: boolean } }
  | { kind: "sync"; conflicts: BytePath[]; unmarked: BytePath[]; submodules: [BytePath, string][] }
  | { kind: "undo"; joined: boolean };

/** A change to one work tree's files. The last join's journal is kept, for undo. */
export interface Journal {
  id: string;
  state: "prepared" | "applying" | "integrated";
  purpose: Purpose;
  replica: { name: string; id: string };
  /** The replica's base from then on. */
  base: string;
  /** The work tree's HEAD. */
  head: string | null;
  /** A commit of the result, whose first parent holds the work tree's files before. */
  result: string;
  /** The slots lie in the work tree, because its git folder is on another file system. */
  slotsInTree: boolean;
  steps: Step[];
}

const SHAPE = {
  id: "string",
  state: "string",
  base: "string",
  result: "string",
  purpose: "object",
  replica: "object",
  steps: "object",
} as const;

const SLOTS_IN_TREE = ".drover-staged-files";

function folderOf(tree: WorkTree): string {
  return `${tree.gitDir}/drover`;
}

export function readJournal(tree: WorkTree): Journal | undefined {
  return readDocument<Journal>(`${folderOf(tree)}/journal.json`, SHAPE);
}

export function writeJournal(tree: WorkTree, journal: Journal): void {
  // Losing a prepared journal loses nothing: no file has changed yet.
  writeDocument(`${folderOf(tree)}/journal.json`, journal, journal.state !== "prepared");
}

export type LastJoin = Journal & { purpose: { kind: "join" } };

export function readLastJoin(tree: WorkTree): LastJoin | undefined {
  return readDocument<LastJoin>(`${folderOf(tree)}/last-join.json`, SHAPE);
}

export function setLastJoin(tree: WorkTree, journal: Journal | undefined): void {
  if (journal) writeDocument(`${folderOf(tree)}/last-join.json`, journal);
  else rmSync(`${folderOf(tree)}/last-join.json`, { force: true });
}

export function slotsOf(tree: WorkTree, { id, slotsInTree }: Pick<Journal, "id" | "slotsInTree">): string {
  return slotsInTree ? `${tree.root}/${SLOTS_IN_TREE}` : `${folderOf(tree)}/slots-${id}`;
}

export function makeSlots(tree: WorkTree): Pick<Journal, "id" | "slotsInTree"> {
  mkdirSync(folderOf(tree), { recursive: true });
  const slotsInTree = !canRenameBetween(Buffer.from(folderOf(tree)), Buffer.from(tree.root));
  const made = { id: crypto.randomUUID(), slotsInTree };
  mkdirSync(slotsOf(tree, made), 0o700);
  if (slotsInTree) writeFileSync(`${slotsOf(tree, made)}/.gitignore`, "*\n");
  return made;
}

/** Ends the journal, if there is one, and removes all slots but those that hold what the last join replaced. */
export function closeJournal(tree: WorkTree): void {
  const folder = folderOf(tree);
  rmSync(`${folder}/journal.json`, { force: true });
  const kept = `slots-${readLastJoin(tree)?.id}`;
  const spent = listNames(folder).filter((name) => /^slots-|\.partial$/.test(name) && name !== kept);
  for (const path of [...spent.map((name) => `${folder}/${name}`), `${tree.root}/${SLOTS_IN_TREE}`]) {
    rmSync(path, { recursive: true, force: true });
  }
}
