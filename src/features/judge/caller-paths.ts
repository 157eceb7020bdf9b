import { type Command, parse, type Word } from "unbash";
import { shellQuote } from "../../os/shell/quote.ts";
import { descendants, fixedValue } from "../../os/shell/words.ts";

const BEFORE_PROGRAM = /^(\w+=.*|exec|env|command|nice|nohup)$/s;
const INTERPRETER = /(^|\/)((ba|da|z)?sh|python[\d.]*|node|bun|deno|ruby|perl)$/;
const BEFORE_SCRIPT = /^(--?[^cem]*|run)$/;

/** The words of each simple command, at any depth. */
export function simpleCommands(command: string): Word[][] {
  return descendants(parse(command))
    .filter((node): node is Command => node.type === "Command")
    .map(({ name, suffix }) => [name, ...suffix].filter((word): word is Word => word?.type === "Word"));
}

/** Which of a command's words name the file that it runs: a program's path, or the script given to an interpreter. */
export function programPlaces(words: readonly string[]): number[] {
  const program = words.findIndex((word) => !BEFORE_PROGRAM.test(word));
  const name = words[program] ?? "";
  const script = INTERPRETER.test(name)
    ? words.findIndex((word, index) => index > program && !BEFORE_SCRIPT.test(word))
    : -1;
  return [name.includes("/") ? program : -1, script].filter((index) => /^[^/~-]/.test(words[index] ?? ""));
}

/** Makes a shell command's relative programs count from the folder that `folderOf` gives, where it gives one. */
export function anchorPrograms(command: string, folderOf: (path: string) => string | undefined): string {
  const anchors = simpleCommands(command).flatMap((words) => {
    const values = words.map((word) => fixedValue(word) ?? "");
    return programPlaces(values).flatMap((index) => {
      const folder = folderOf(values[index] as string);
      return folder === undefined ? [] : [{ start: (words[index] as Word).pos, folder }];
    });
  });
  return anchors
    .sort((one, other) => other.start - one.start)
    .reduce((text, { start, folder }) => `${text.slice(0, start)}${shellQuote(folder)}/${text.slice(start)}`, command);
}
