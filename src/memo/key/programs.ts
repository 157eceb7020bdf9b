import { posix } from "node:path";
import { type BytePath, toBytePath, toText } from "../../os/byte-paths.ts";
import { errorCode, usageError } from "../../os/errors.ts";
import { readRecord } from "../../os/small-files.ts";
import { findProgram } from "../../process/launch.ts";
import type { RunSpec } from "../../process/run.ts";
import type { Located } from "../files/contents.ts";
import { realPath, statsOf } from "../files/lookup.ts";
import { type PatternSet, selects } from "../files/patterns.ts";
import { isOutside, nameOf, type Place } from "../files/place.ts";

const SHELL = /^(ba|da|k|z)?sh$/;
const INTERPRETER = /^((ba|da|k|z|fi)?sh|node|bun|deno|tsx|python[\d.]*|ruby|perl|php|lua)$/;
/** The first word of each command in a shell line, after any assignments. A wrong guess only adds a file to the key. */
const COMMAND_WORD = /(?:^|[;&|(`\n])\s*(?:(?:\w+=\S*|exec|env|time|then|else|do|if|!)\s+)*([\w./@+-]+)/g;
const DESCRIPTOR_PATH = /(^|=)\/(dev|proc\/self)\/fd\/([3-9]|\d\d+)$/;

function regularFile({ cwd }: Place, word: string): BytePath | undefined {
  if (word.length > 4096) return undefined;
  try {
    const real = realPath(toBytePath(word.startsWith("/") ? word : `${cwd}/${word}`));
    return real !== undefined && !/^\/(dev|proc)\/(?!shm\/)/.test(word) && statsOf(real)?.isFile() ? real : undefined;
  } catch (error) {
    if (errorCode(error)) return undefined;
    throw error;
  }
}

function startsAsScript(path: BytePath): boolean {
  try {
    return readRecord(toText(path))?.startsWith("#!") ?? false;
  } catch {
    return false;
  }
}

/**
 * The code that a command line runs: its program, the programs of a `sh -c` line, and a script among the arguments,
 * which is how a #! line passes it. `words` is the line with those inside the tree named as in any checkout.
 */
export function findPrograms(
  place: Place,
  { argv, env }: Pick<RunSpec, "argv" | "env">,
  outputs: PatternSet,
): Located & { words: string[] } {
  const found = new Map<BytePath, BytePath>();
  const portable = (word: string): string =>
    word.startsWith("/") && !isOutside(nameOf(place, word)) ? `\0${toText(nameOf(place, word))}` : word;
  const add = (word: string, path: BytePath | undefined): string => {
    if (path === undefined) return word;
    found.set(toBytePath(portable(word).replace("\0", "")), path);
    return portable(word);
  };
  const onPath = (word: string): BytePath | undefined => {
    const program = findProgram({ argv: [word], cwd: place.cwd, env });
    return typeof program === "string" ? undefined : regularFile(place, program.path);
  };
  const isOutput = (word: string): boolean => selects(outputs, nameOf(place, word));
  const [program = "", ...args] = argv;
  const words = [add(program, onPath(program))];
  let wantsScript = INTERPRETER.test(posix.basename(program));
  for (const [index, word] of args.entries()) {
    if (DESCRIPTOR_PATH.test(word)) {
      throw usageError(`what ${word} holds cannot be in the key`, "save it in a file, and name that with --input");
    }
    if (SHELL.test(posix.basename(program)) && /^-\w*c$/.test(args[index - 1] ?? "")) {
      for (const [, first = ""] of word.matchAll(COMMAND_WORD)) if (!isOutput(first)) add(first, onPath(first));
    }
    if (/^-\w*[cem]$|^--(eval|print)$/.test(word) && !(word === "-e" && SHELL.test(posix.basename(program)))) {
      wantsScript = false;
    }
    const path = regularFile(place, word);
    const isScript = path !== undefined && !isOutput(word) && (wantsScript || startsAsScript(path));
    if (isScript) wantsScript = false;
    words.push(isScript ? add(word, path) : word);
  }
  return { words, names: [...found.keys()], paths: [...found.values()] };
}
