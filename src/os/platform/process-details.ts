import { checked, cString, IS_MAC, lazyLibc } from "./libc.ts";
import { readProcFile, readProcLink, translate } from "./linux-processes.ts";
import { listNames } from "./listing.ts";

// What is known of another process beyond its place in the table. Each is empty where the system does not tell.

const libc = lazyLibc({ access: { args: ["ptr", "i32"], returns: "i32" } });
const mac = lazyLibc({ sysctl: { args: ["ptr", "u32", "ptr", "ptr", "ptr", "usize"], returns: "i32" } });

const CTL_KERN = 1;
const KERN_PROCARGS2 = 49;
const LARGEST_ARGUMENTS = 2 ** 20;
const MAY_WRITE = 2;
const TCP_LISTEN = "0A";

export interface Invocation {
  argv: string[];
  /** `NAME=VALUE` words, as they were when it started. */
  environment: string[];
}

/** Reads KERN_PROCARGS2: a count, the program's path, padding, the arguments, and the environment up to an empty word. */
export function parseProcessArguments(bytes: Uint8Array): Invocation {
  const count = new DataView(bytes.buffer, bytes.byteOffset).getInt32(0, true);
  const text = new TextDecoder().decode(bytes.subarray(4));
  const words = text.replace(/^[^\0]*\0+/, "").split("\0");
  const rest = [...words.slice(count), ""];
  return { argv: words.slice(0, count), environment: rest.slice(0, rest.indexOf("")) };
}

function wordsIn(path: string): string[] {
  return (require("node:fs").readFileSync(path, "utf8") as string).split("\0").slice(0, -1);
}

function orNone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export function invocationOf(pid: number): Invocation {
  if (!IS_MAC) {
    const [argv = [], environment = []] = ["cmdline", "environ"].map((name) =>
      orNone(() => wordsIn(`/proc/${translate(`${pid}/${name}`)}`)),
    );
    return { argv, environment };
  }
  const [name, bytes] = [new Int32Array([CTL_KERN, KERN_PROCARGS2, pid]), new Uint8Array(LARGEST_ARGUMENTS)];
  const length = new BigUint64Array([BigInt(bytes.length)]);
  const read = (): Invocation => {
    checked("sysctl", () => mac().sysctl(name, name.length, bytes, length, null, 0));
    return parseProcessArguments(bytes.subarray(0, Number(length[0])));
  };
  return orNone(read) ?? { argv: [], environment: [] };
}

/** Reads /proc/net/tcp: the port of each listening socket, by its inode. */
export function parseListeners(table: string): [inode: string, port: number][] {
  return table.split("\n").flatMap((line): [string, number][] => {
    const [, local = "", , state, , , , , , inode = ""] = line.trim().split(/\s+/);
    return state === TCP_LISTEN ? [[inode, Number.parseInt(local.slice(local.indexOf(":") + 1), 16)]] : [];
  });
}

/** Reads `lsof -Fn`. */
export function parseLsofPorts(output: string): number[] {
  return [...output.matchAll(/^n.*:(\d+)$/gm)].map(([, port]) => Number(port));
}

function linuxPorts(pid: number): number[] {
  const targets = listNames(`/proc/${translate(`${pid}/fd`)}`).map((fd) => readProcLink(`${pid}/fd/${fd}`));
  const sockets = new Set(targets.flatMap((target) => /^socket:\[(\d+)\]$/.exec(target)?.[1] ?? []));
  if (sockets.size === 0) return [];
  // The process's own tables, since it may live in another network namespace. Listeners come first in them.
  const listeners = ["tcp", "tcp6"].flatMap((table) => parseListeners(readProcFile(`${pid}/net/${table}`)));
  return listeners.flatMap(([inode, port]) => (sockets.has(inode) ? [port] : []));
}

/** The TCP ports that it listens on. */
export function listeningPorts(pid: number): number[] {
  const lsof = ["/usr/sbin/lsof", "-nP", "-a", "-p", String(pid), "-iTCP", "-sTCP:LISTEN", "-Fn"];
  const ports = orNone(() => (IS_MAC ? parseLsofPorts(Bun.spawnSync(lsof).stdout.toString()) : linuxPorts(pid)));
  return [...new Set(ports)].sort((a, b) => a - b);
}

/** Whether files can be made in this folder, or in the nearest one above it if it is missing. */
export function mayWriteIn(folder: string): boolean {
  const isThere = libc().access(cString(folder || "/"), 0) === 0;
  if (isThere || folder === "") return libc().access(cString(folder || "/"), MAY_WRITE) === 0;
  return mayWriteIn(folder.slice(0, Math.max(folder.lastIndexOf("/"), 0)));
}
