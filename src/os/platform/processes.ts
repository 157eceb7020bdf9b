import { errorCode } from "../errors.ts";
import { IS_MAC } from "./libc.ts";
import * as linux from "./linux-processes.ts";
import * as mac from "./mac-processes.ts";
import type { ProcessInfo } from "./process-info.ts";

const LARGEST_PID = 2 ** 31 - 1;

/** `hidden`: it exists, or may, but drover is not allowed to look. */
function lookUp(pid: number): ProcessInfo | "gone" | "hidden" {
  if (!Number.isInteger(pid) || pid < 1 || pid > LARGEST_PID) return "gone";
  const info = inspect(pid);
  if (info) return info;
  try {
    process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === "ESRCH" ? "gone" : "hidden";
  }
  // On Linux a thread's id takes signals too, but names no process.
  return inspect(pid) ?? (!IS_MAC && linux.readProcFile(`${pid}/stat`) ? "gone" : "hidden");
}

/** False only on proof: the process is gone or a zombie, or its pid now means another. */
export function mayBeAlive({ pid, start, space }: { pid: number; start?: string; space?: string }): boolean {
  if (space && space !== pidSpace()) return true;
  const info = lookUp(pid);
  if (typeof info === "string") return info === "hidden";
  return info.state !== "zombie" && (start === undefined || start === info.start);
}

export function inspect(pid: number): ProcessInfo | undefined {
  return IS_MAC ? mac.inspect(pid) : linux.inspect(pid);
}

/** Where a sandbox hides the table, it still gives the groups of the `wanted` pids. */
export function inspectAll(wanted: readonly number[] = []): ProcessInfo[] {
  return IS_MAC ? mac.inspectAll(wanted) : linux.inspectAll();
}

/** A process's parent, grandparent and so on, nearest first. */
export function ancestorsOf(pid: number): ProcessInfo[] {
  const line: ProcessInfo[] = [];
  for (let info = inspect(pid); info && info.parent > 0; ) {
    info = inspect(info.parent);
    if (info) line.push(info);
  }
  return line;
}

export function residentBytes(pid: number): number {
  return IS_MAC ? mac.residentBytes(pid) : linux.residentBytes(pid);
}

/** The CPU time that a process has used. On Linux that includes the children that it has collected. */
export function cpuMs(pid: number): number {
  return IS_MAC ? mac.cpuMs(pid) : linux.cpuMs(pid);
}

/** The stopped process that has the kernel's lock on a file, where the system tells; 0 if its pid means nothing here. */
export function stoppedFlockHolder(inode: number): number | undefined {
  return IS_MAC ? undefined : linux.stoppedFlockHolder(inode);
}

/** On macOS, reading the machine's memory starts two programs. */
export const IS_MEMORY_SLOW_TO_READ = IS_MAC;

/** Undefined where the system does not tell. */
export function latestPid(): number | undefined {
  return IS_MAC ? undefined : linux.latestPid();
}

let ownPidSpace: string | undefined;

/** Equal for two processes exactly when a pid and a start time mean the same to both. */
export function pidSpace(): string {
  ownPidSpace ??= IS_MAC ? "darwin" : linux.pidSpace();
  return ownPidSpace;
}

/** Linux gives the machine's own pid namespace this fixed number. */
const MACHINE_PID_SPACE = "pid:[4026531836]";

/** Whether drover is in a sandbox or container whose pids mean nothing to the rest of the machine. */
export function hasPrivatePids(): boolean {
  return !IS_MAC && !pidSpace().startsWith(MACHINE_PID_SPACE);
}

/** Open descriptors above 2. Ask before drover opens any of its own. */
export function inheritedDescriptors(): number[] {
  return IS_MAC ? mac.inheritedDescriptors() : linux.inheritedDescriptors();
}

/** drover's arguments as the kernel has them, each ended by a zero byte. */
export function rawArguments(): Uint8Array {
  return IS_MAC ? mac.rawArguments() : linux.rawArguments();
}
