import { inspect, mayBeAlive, pidSpace } from "../../os/platform/processes.ts";
import type { Governor } from "../governor.ts";
import { leasePath, leaseState } from "./lease.ts";

/** A process. A record made by hand or by the old script has only the pid. */
export interface Owner {
  pid: number;
  start?: string;
  space?: string;
}

export function identify(pid: number): Owner {
  return { pid, start: inspect(pid)?.start, space: pidSpace() };
}

/** False only on proof. For an owner in another pid namespace, that is a lease which the kernel has taken back. */
export function isAlive(governor: Governor, owner: Owner): boolean {
  if (governor.alivePids) return governor.alivePids.has(String(owner.pid));
  if (!owner.space || owner.space === pidSpace()) return mayBeAlive(owner);
  return leaseState(leasePath(governor, owner)) !== "ended";
}

/** Whether a record with this owner belongs to the process that has `pid` here. */
export function isOwnedBy(owner: Owner | undefined, pid: number): boolean {
  return owner?.pid === pid && (!owner.space || owner.space === pidSpace());
}
