import { inspect, mayBeAlive, pidSpace } from "../../os/platform/processes.ts";
import type { Governor } from "../governor.ts";

/** A process. A record made by hand or by the old script has only the pid. */
export interface Owner {
  pid: number;
  start?: string;
  space?: string;
}

export function identify(pid: number): Owner {
  return { pid, start: inspect(pid)?.start, space: pidSpace() };
}

export function isAlive({ alivePids }: Pick<Governor, "alivePids">, owner: Owner): boolean {
  return alivePids ? alivePids.has(String(owner.pid)) : mayBeAlive(owner);
}

/** Whether a record with this owner belongs to the process that has `pid` here. */
export function isOwnedBy(owner: Owner | undefined, pid: number): boolean {
  return owner?.pid === pid && (!owner.space || owner.space === pidSpace());
}
