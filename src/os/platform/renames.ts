import { copyFileSync, linkSync, lstatSync, renameSync, statSync } from "node:fs";
import { errorCode } from "../errors.ts";
import { renameWith } from "./flagged-rename.ts";

/** Two files trade places, and `visible` is never missing. */
export function exchangeFiles(hidden: Buffer, visible: Buffer): void {
  if (renameWith("exchange", hidden, visible)) return;
  const aside = Buffer.concat([hidden, Buffer.from(`.${process.pid}`)]);
  try {
    linkSync(visible, aside);
  } catch (error) {
    // FAT and exFAT have no links either.
    if (!["EPERM", "ENOTSUP", "ENOSYS"].includes(errorCode(error) ?? "")) throw error;
    copyFileSync(visible, aside);
  }
  renameSync(hidden, visible);
  renameSync(aside, hidden);
}

/** Renames a file unless the name is taken. */
export function moveFileUnlessTaken(from: Buffer, to: Buffer): boolean {
  try {
    if (renameWith("no-replace", from, to)) return true;
  } catch (error) {
    if (errorCode(error) === "EEXIST") return false;
    throw error;
  }
  if (lstatSync(to, { throwIfNoEntry: false })) return false;
  renameSync(from, to);
  return true;
}

/** Whether a file can be renamed from one folder into the other. */
export function canRenameBetween(first: Buffer, second: Buffer): boolean {
  if (statSync(first).dev !== statSync(second).dev) return false;
  // Two mounts of one device differ too, and Linux says so before it looks for the file.
  const absent = Buffer.from(`/${crypto.randomUUID()}`);
  try {
    renameSync(Buffer.concat([first, absent]), Buffer.concat([second, absent]));
  } catch (error) {
    return errorCode(error) !== "EXDEV";
  }
  return true;
}
