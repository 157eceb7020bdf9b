import { inheritedDescriptors, inspect } from "../os/platform/processes.ts";
import { isIgnored } from "../os/platform/signals.ts";

/** What drover got from its caller and must hand on, which Bun.spawn by itself would drop. */
export interface Inheritance {
  descriptors: number[];
  ignoredSignals: string[];
  hasTerminal: boolean;
}

let noted: Inheritance | undefined;

/** The first call must come before drover opens a file or handles a signal. */
export function inheritance(): Inheritance {
  if (noted) return noted;
  const hasTerminal = inspect(process.pid)?.hasTerminal ?? false;
  // A script's background job ignores INT and QUIT to be safe from the keyboard. With no terminal they can only come
  // from someone who means them for drover, so there they are obeyed.
  const keepable = hasTerminal ? { SIGHUP: 1, SIGINT: 2, SIGQUIT: 3 } : { SIGHUP: 1 };
  const ignoredSignals = Object.entries(keepable).flatMap(([name, number]) => (isIgnored(number) ? [name] : []));
  noted = { descriptors: inheritedDescriptors(), ignoredSignals, hasTerminal };
  return noted;
}
