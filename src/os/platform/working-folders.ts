import { readFileSync } from "node:fs";
import { IS_MAC, lazyLibc } from "./libc.ts";
import { readProcLink } from "./linux-processes.ts";
import { listNames } from "./listing.ts";
import { inspectAll } from "./processes.ts";

const mac = lazyLibc({
  proc_pidinfo: { args: ["i32", "i32", "u64", "ptr", "i32"], returns: "i32" },
  sysctl: { args: ["ptr", "u32", "ptr", "ptr", "ptr", "usize"], returns: "i32" },
});

// From <sys/proc_info.h>: two `vnode_info_path`s, the working folder first, each a `vnode_info` and then a path.
const PROC_PIDVNODEPATHINFO = 9;
export const VNODE_PATH_INFO = { size: 2352, path: 152, pathLength: 1024 };

export function parseWorkingFolder(vnodePathInfo: Uint8Array): string {
  const path = vnodePathInfo.subarray(VNODE_PATH_INFO.path, VNODE_PATH_INFO.path + VNODE_PATH_INFO.pathLength);
  return new TextDecoder().decode(path).split("\0")[0] as string;
}

export function workingFolder(pid: number): string {
  if (!IS_MAC) return readProcLink(`${pid}/cwd`);
  const info = new Uint8Array(VNODE_PATH_INFO.size);
  mac().proc_pidinfo(pid, PROC_PIDVNODEPATHINFO, 0, info, info.length);
  return parseWorkingFolder(info);
}

/** The processes, among those that drover may look at, whose working folder is this one or lies in it. */
export function processesIn(realFolder: string): number[] {
  const pids = IS_MAC ? inspectAll().map(({ pid }) => pid) : listNames("/proc").map(Number).filter(Number.isInteger);
  return pids.filter((pid) => `${workingFolder(pid)}/`.startsWith(`${realFolder}/`));
}

// From <sys/sysctl.h>.
const CTL_KERN = 1;
const KERN_PROCARGS2 = 49;
const MOST_ARGUMENT_BYTES = 2 ** 20;
let argumentSpace: Buffer | undefined;

/** Reads KERN_PROCARGS2: a count, the program's path, padding, that many arguments, and then the variables. */
export function parseVariables(procargs: Buffer): string[] {
  if (procargs.length < 4) return [];
  const afterPath = procargs.toString("latin1", 4).replace(/^[^\0]*\0+/, "");
  return afterPath.split("\0").slice(procargs.readInt32LE(0));
}

function variablesOf(pid: number): string[] {
  if (!IS_MAC) return readFileSync(`/proc/${pid}/environ`, "latin1").split("\0");
  argumentSpace ??= Buffer.alloc(MOST_ARGUMENT_BYTES);
  const length = new BigUint64Array([BigInt(argumentSpace.length)]);
  const failed = mac().sysctl(new Int32Array([CTL_KERN, KERN_PROCARGS2, pid]), 3, argumentSpace, length, null, 0);
  return failed ? [] : parseVariables(argumentSpace.subarray(0, Number(length[0])));
}

/** A variable that a process was started with. Undefined too if the process is gone, or is another user's. */
export function variableOf(pid: number, name: string): string | undefined {
  try {
    return variablesOf(pid)
      .find((entry) => entry.startsWith(`${name}=`))
      ?.slice(name.length + 1);
  } catch {
    return undefined;
  }
}
