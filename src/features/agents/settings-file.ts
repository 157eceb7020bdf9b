import { isUtf8 } from "node:buffer";
import { accessSync, constants, lstatSync, mkdirSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { errorMessage, usageError } from "../../os/errors.ts";
import { readInput, writeAtomic } from "../../os/files.ts";
import { MB } from "../../os/units.ts";

const LARGEST_SETTINGS = 4 * MB;
const NO_SETTINGS = "{}\n";

/** Hands a settings file's text to `use`. What is wrong with it becomes an error that names the file. */
export function withSettings<T>(path: string, use: (text: string) => T): T {
  const isThere = lstatSync(path, { throwIfNoEntry: false });
  const bytes = isThere ? readInput(path, "the settings file", LARGEST_SETTINGS) : Buffer.alloc(0);
  const text = new TextDecoder().decode(bytes);
  try {
    if (!isUtf8(bytes)) throw usageError("it is not UTF-8 text");
    return use(text.trim() === "" ? NO_SETTINGS : text);
  } catch (error) {
    const cause = error instanceof RangeError ? "it is nested too deeply" : errorMessage(error);
    throw usageError(`cannot use ${path}: ${cause}`, "nothing was changed; fix the file and try again");
  }
}

/** Keeps the file's mode, and writes through a link, as dotfile managers need. */
function save(path: string, text: string): void {
  const existing = statSync(path, { throwIfNoEntry: false });
  if (existing) accessSync(path, constants.W_OK);
  else mkdirSync(dirname(path), { recursive: true });
  writeAtomic(existing ? realpathSync(path) : path, text, { mode: (existing?.mode ?? 0o644) & 0o777, durable: true });
}

export function changeSettings(
  path: string,
  change: (text: string) => string,
  dryRun: boolean,
): { text: string; changed: boolean } {
  const [before, text] = withSettings(path, (text) => [text, change(text)] as const);
  if (text !== before && !dryRun) save(path, text);
  return { text, changed: text !== before };
}
