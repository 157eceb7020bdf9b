import { variable } from "../config/variables.ts";
import { DroverError, errorCode, errorMessage } from "../os/errors.ts";
import { EXIT } from "./exit-codes.ts";
import { say, writeError } from "./output.ts";

const SYSTEM_HINTS: Record<string, string> = {
  ENOSPC: "the disk is full; free some space and try again",
  SQLITE_FULL: "the disk is full; free some space and try again",
  EACCES: "check the permissions of that path, or allow it in your sandbox",
  EPERM: "check the permissions of that path, or allow it in your sandbox",
  EMFILE: "too many files are open; raise ulimit -n",
  EAGAIN: "there may be too many processes; see ulimit -u",
  EROFS: "that file system is read-only",
};

/** Says what went wrong and how to fix it, and gives the exit code. */
export function reportError(error: unknown): number {
  const hint = error instanceof DroverError ? error.hint : SYSTEM_HINTS[errorCode(error) ?? ""];
  say(errorMessage(error));
  if (hint) say(hint);
  if (variable("DROVER_DEBUG") && error instanceof Error) writeError(`${error.stack}\n`);
  return error instanceof DroverError && error.kind === "usage" ? EXIT.usage : EXIT.failure;
}
