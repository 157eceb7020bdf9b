import { listNames } from "../../os/platform/listing.ts";
import { mayBeAlive } from "../../os/platform/processes.ts";
import { appendRecord, makeFolders, removeFile, writeRecord } from "../../os/small-files.ts";
import { type Governor, privateFolder } from "../governor.ts";
import { formatFields, formatOwnRecord, readOwnRecord, wholeNumber } from "./fields.ts";
import type { Owner } from "./owners.ts";

/** A running gate. Its locks are folders like any other; this record holds what they cannot. */
export interface Turn {
  id: string;
  owner: Owner;
  label: string;
  priceMb: number;
  /** Its place in the order of the queue, which gates inside it share. */
  rank: number;
  sinceMs: number;
  expectedMs?: number;
  /** The holders around it, nearest first. */
  within: string[];
  /** Locks of those holders that it is using. */
  borrowed: string[];
  /** The guard, then the command. The turn lasts while drover or one of these lives. */
  keepers: Owner[];
}

function turnPath(governor: Governor, id: string): string {
  return `${privateFolder(governor)}/turns/${id}`;
}

/** Names never hold a slash, so it separates them. */
function splitNames(text: string | undefined): string[] {
  return text ? text.split("/") : [];
}

export function writeTurn(governor: Governor, turn: Omit<Turn, "keepers">): void {
  makeFolders(turnPath(governor, "").slice(0, -1));
  const { id, owner, label, priceMb, rank, sinceMs, expectedMs, within, borrowed } = turn;
  const lists = { within: within.join("/"), borrowed: borrowed.join("/") };
  const more = { label, price: priceMb, rank, since: sinceMs, expected: expectedMs, ...lists };
  writeRecord(turnPath(governor, id), formatOwnRecord(owner, more));
}

export function addKeeper(governor: Governor, id: string, index: number, keeper: { pid: number; start: string }): void {
  try {
    appendRecord(turnPath(governor, id), formatFields({ [`keeper${index}`]: `${keeper.pid}/${keeper.start}` }));
  } catch {
    // Swept away or out of room: the turn then lasts as long as drover does.
  }
}

export function removeTurn(governor: Governor, id: string): void {
  removeFile(turnPath(governor, id));
}

/** Undefined if there is no such turn, or it is over. */
export function readLiveTurn(governor: Governor, id: string): Turn | undefined {
  const read = (): Turn | undefined => {
    const fields = readOwnRecord(turnPath(governor, id));
    const pid = wholeNumber(fields.pid);
    if (pid === undefined) return undefined;
    const keepers = Object.keys(fields)
      .filter((name) => name.startsWith("keeper"))
      .map((name) => splitNames(fields[name]))
      .map(([keeperPid, start]) => ({ pid: Number(keeperPid), start, space: fields.space }));
    return {
      id,
      owner: { pid, start: fields.start, space: fields.space },
      label: fields.label ?? "",
      priceMb: wholeNumber(fields.price) ?? 0,
      rank: wholeNumber(fields.rank) ?? 0,
      sinceMs: wholeNumber(fields.since) ?? 0,
      expectedMs: wholeNumber(fields.expected),
      within: splitNames(fields.within),
      borrowed: splitNames(fields.borrowed),
      keepers,
    };
  };
  const turn = read();
  // A shim's list of live pids knows nothing of gates, so the kernel is asked.
  if (!turn || mayBeAlive(turn.owner)) return turn;
  // Read again: drover may have added a keeper just before it died.
  const final = read();
  return final?.keepers.some((keeper) => mayBeAlive(keeper)) ? final : undefined;
}

export function turnIds(governor: Governor): string[] {
  return listNames(turnPath(governor, ""));
}
