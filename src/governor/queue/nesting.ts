import type { ProcessInfo } from "../../os/platform/process-info.ts";
import { oldStyleHolder } from "../leases/holdings.ts";
import type { Owner } from "../leases/owners.ts";
import type { Turn } from "../leases/turns.ts";
import type { Holding } from "./schedule.ts";

export interface Lineage {
  /** Nearest first. */
  ancestors: readonly Pick<ProcessInfo, "pid" | "start">[];
  session: number;
  space: string;
  /** GOVERN_IN_GATE is set. It proves nothing alone: a process may have outlived the gate that set it. */
  claimsGate: boolean;
}

/** The live gates that a process runs inside, outermost last. */
export function enclosingTurns({ ancestors, session, space, claimsGate }: Lineage, turns: readonly Turn[]): Turn[] {
  const isAncestor = (owner: Owner): boolean =>
    ancestors.some(({ pid, start }) => pid === owner.pid && start === owner.start);
  const local = turns.filter(({ owner }) => owner.space === space);
  const byCommand = local.filter(
    ({ keepers: [, command] }) => command && (isAncestor(command) || command.pid === session),
  );
  // An orphan has drover as its parent, and a very quick child may ask before its command is on record.
  const byDrover = local.filter(
    ({ owner }) => claimsGate && isAncestor(owner) && !byCommand.some((turn) => turn.owner.pid === owner.pid),
  );
  return [...byCommand, ...byDrover].sort((a, b) => b.within.length - a.within.length);
}

/** Old-style gates around a process: ancestors that hold a slot and have set GOVERN_IN_GATE. */
export function enclosingShells({ ancestors, claimsGate }: Lineage, holdings: readonly Holding[]): string[] {
  const holdsSlot = (holder: string): boolean =>
    holdings.some((holding) => holding.isSlot && holding.holder === holder);
  return claimsGate ? ancestors.map(({ pid }) => oldStyleHolder(pid)).filter(holdsSlot) : [];
}
