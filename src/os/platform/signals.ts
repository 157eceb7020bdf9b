import { errorCode } from "../errors.ts";
import { lazyLibc } from "./libc.ts";

const libc = lazyLibc({
  sigaction: { args: ["i32", "ptr", "ptr"], returns: "i32" },
  _exit: { args: ["i32"] },
  waitpid: { args: ["i32", "ptr", "i32"], returns: "i32" },
});

const SIG_IGN = 1n;
const WNOHANG = 1;
// Larger than `struct sigaction` on either system. On both it starts with the handler, and zeros mean the default.
const SIGACTION_WORDS = 32;

export function isIgnored(signal: number): boolean {
  const action = new BigUint64Array(SIGACTION_WORDS);
  return libc().sigaction(signal, null, action) === 0 && action[0] === SIG_IGN;
}

/** Ends this process by the signal itself, which a calling shell tells apart from an exit code. */
export function dieBy(signal: number): void {
  libc().sigaction(signal, new BigUint64Array(SIGACTION_WORDS), null);
  process.kill(process.pid, signal);
}

export function exitAtOnce(code: number): void {
  libc()._exit(code);
}

/** A negative id is a group. False when the system does not allow it. */
export function send(id: number, signal: NodeJS.Signals): boolean {
  try {
    process.kill(id, signal);
    return true;
  } catch (error) {
    return errorCode(error) === "ESRCH";
  }
}

/** Collects a child of this process that has ended, or with `wait`, that is about to. */
export function reap(pid: number, wait = false): void {
  libc().waitpid(pid, null, wait ? 0 : WNOHANG);
}

export function signalName(signal: number): string {
  const known: Record<string, number> = require("node:os").constants.signals;
  return Object.keys(known).find((name) => known[name] === signal) ?? `signal ${signal}`;
}
