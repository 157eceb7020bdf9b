import { usageError } from "../os/errors.ts";
import { parseSize } from "../os/units.ts";

/** A variable's text; empty counts as unset. */
export function variable(name: string): string | undefined {
  return process.env[name] || undefined;
}

/** A numeric variable that is not a whole number counts as unset. */
export function wholeVariable(name: string): number | undefined {
  const text = variable(name);
  return text !== undefined && /^\d+$/.test(text) ? Number(text) : undefined;
}

export function sizeVariable(name: string): number | undefined {
  const text = variable(name);
  const bytes = text === undefined ? undefined : parseSize(text);
  if (text === undefined || bytes !== undefined) return bytes;
  throw usageError(`${name} needs a size with its unit, such as 8G, not "${text}"`);
}

/** A gate's deadline or longest wait, where no flag gives one. */
export function gateLimitMs(name: "GOVERN_GATE_TIMEOUT" | "GOVERN_QUEUE_WAIT"): number {
  return (wholeVariable(name) ?? 1800) * 1000;
}

export function folderVariable(name: string): string | undefined {
  const path = variable(name)?.replace(/(?<=.)\/+$/, "");
  return path === undefined || path.startsWith("/") ? path : `${process.cwd()}/${path}`;
}

export function homeFolder(): string {
  const home = folderVariable("HOME") ?? require("node:os").homedir();
  if (!home) throw usageError("HOME is not set", "set HOME, or DROVER_HOME to a folder for drover's state");
  return home;
}

/** History, learned prices, results and replica work trees. */
export function stateFolder(): string {
  return (
    folderVariable("DROVER_HOME") ?? `${folderVariable("XDG_STATE_HOME") ?? `${homeFolder()}/.local/state`}/drover`
  );
}

/** Holds a folder for each multi-run, judge, best-of or check that was given no --out. */
export function resultsFolder(): string {
  return `${stateFolder()}/results`;
}

/** The memo and the file-hash cache. */
export function cacheFolder(): string {
  const home = folderVariable("DROVER_HOME");
  return home ? `${home}/cache` : `${folderVariable("XDG_CACHE_HOME") ?? `${homeFolder()}/.cache`}/drover`;
}
