import { readMemory } from "../../os/platform/memory.ts";
import { type Held, withUsage } from "../leases/holdings.ts";
import { type Decision, schedule, type Waiter } from "./schedule.ts";

/** Reads memory, and then what the holders use, only if the decision can depend on it. */
export function decider(held: Held): (waiters: readonly Waiter[]) => Decision[] {
  let { holdings } = held;
  let memory: { availableMb: number | undefined } | undefined;
  let measured = false;
  return (waiters) => {
    const slots = holdings.filter(({ isSlot }) => isSlot).length;
    const asking = waiters.filter(({ wantsSlot, limits }) => wantsSlot && slots < limits.maxGates).length;
    if (asking > 0 && slots + asking > 1) memory ??= readMemory();
    const decisions = schedule(waiters, holdings, memory?.availableMb);
    if (measured || slots === 0 || !decisions.some(({ verdict }) => verdict.kind === "memory")) return decisions;
    holdings = withUsage(held);
    measured = true;
    return schedule(waiters, holdings, memory?.availableMb);
  };
}
