import { usageError } from "../os/errors.ts";
import { nearest } from "../os/nearest.ts";
import type { Command, Parameter, Parameters, Request } from "./command.ts";
import { readValue } from "./values.ts";

/** A command line sorted into its parts, still as text. A switch that was given has an empty list. */
export interface Words {
  help: boolean;
  flags: Map<string, string[]>;
  positionals: string[];
  command: string[];
}

function unknownFlag(word: string, flags: Parameters): Error {
  const meant = nearest(word.replace(/^-+/, ""), [...Object.keys(flags), "help"]);
  return usageError(`unknown flag ${word}`, meant && `did you mean --${meant}?`);
}

/** Once the wrapped command has started, no word is looked at. */
export function sortWords(command: Command, args: readonly string[]): Words {
  const flags = command.flags ?? {};
  const positionals = Object.values(command.positionals ?? {});
  const room = positionals.at(-1)?.repeats ? Infinity : positionals.length;
  const words: Words = { help: false, flags: new Map(), positionals: [], command: [] };
  if (command.raw) return { ...words, help: args[0] === "--help" || args[0] === "-h", command: [...args] };
  for (let index = 0; index < args.length; index++) {
    const word = args[index] as string;
    if (word === "--") {
      const rest = args.slice(index + 1);
      return command.wraps ? { ...words, command: rest } : { ...words, positionals: [...words.positionals, ...rest] };
    }
    if (word === "--help" || word === "-h") return { ...words, help: true };
    if (!/^-[^\d.]/.test(word)) {
      if (command.wraps && words.positionals.length >= room) return { ...words, command: args.slice(index) };
      words.positionals.push(word);
      continue;
    }
    const equals = word.indexOf("=");
    const typed = equals < 0 ? word : word.slice(0, equals);
    const name = typed.startsWith("--")
      ? typed.slice(2)
      : (Object.keys(flags).find((key) => flags[key]?.short === typed.slice(1)) ?? "");
    const flag = Object.hasOwn(flags, name) ? flags[name] : undefined;
    if (!flag) throw unknownFlag(typed, flags);
    const values = words.flags.get(name) ?? [];
    words.flags.set(name, values);
    if (flag.kind === "switch") {
      if (equals >= 0) throw usageError(`${typed} takes no value`);
      continue;
    }
    const value = equals >= 0 ? word.slice(equals + 1) : args[++index];
    if (value === undefined || (equals < 0 && /^--([a-z][a-z-]*(=.*)?)?$/.test(value))) {
      throw usageError(`${typed} needs a value`, value && `write ${typed}=VALUE for a value that starts with --`);
    }
    if (values.length > 0 && !flag.repeats) throw usageError(`${typed} was given twice`, "give it once");
    values.push(value);
  }
  return words;
}

function resolve(name: string, parameter: Parameter, texts: readonly string[] | undefined): unknown {
  if (parameter.kind === "switch") return texts !== undefined;
  const given = texts?.length ? texts : parameter.default === undefined ? [] : [parameter.default];
  if (given.length === 0 && parameter.required) throw usageError(`${name} is missing`);
  const values = given.map((text) => readValue(name, parameter, text));
  return parameter.repeats ? values : values[0];
}

export function toRequest(command: Command, words: Words): Request<Parameters, Parameters> {
  const flags = Object.entries(command.flags ?? {}).map(([name, flag]) => [
    name,
    resolve(`--${name}`, flag, words.flags.get(name)),
  ]);
  const unread = [...words.positionals];
  const positionals = Object.entries(command.positionals ?? {}).map(([name, positional]) => [
    name,
    resolve(positional.hint ?? name.toUpperCase(), positional, unread.splice(0, positional.repeats ? Infinity : 1)),
  ]);
  if (unread.length > 0) throw usageError(`unexpected argument "${unread[0]}"`);
  if (command.wraps === "required" && words.command.length === 0) {
    throw usageError("the command to run is missing", "put it after --");
  }
  return { flags: Object.fromEntries(flags), positionals: Object.fromEntries(positionals), command: words.command };
}
