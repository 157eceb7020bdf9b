import { type ArgsDef, renderUsage } from "citty";
import { version } from "../../../package.json";
import type { Command, Parameter } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { print, table, writeError } from "../../cli/output.ts";
import { COMMANDS } from "../../commands.ts";
import { usageError } from "../../os/errors.ts";
import { nearest } from "../../os/nearest.ts";

const HINTS: Partial<Record<Parameter["kind"], string>> = {
  path: "FILE",
  "named-path": "NAME=FILE",
  duration: "DURATION",
  size: "SIZE",
  integer: "N",
  number: "N",
};

export function valueHint(flag: Parameter): string {
  return flag.hint ?? flag.choices?.join("|") ?? HINTS[flag.kind] ?? "TEXT";
}

export function synopsis(name: string, command: Command): string {
  const positionals = Object.entries(command.positionals ?? {}).map(([key, positional]) => {
    const word = positional.hint ?? key.toUpperCase();
    return `${positional.required ? word : `[${word}]`}${positional.repeats ? "..." : ""}`;
  });
  const wrapped = { required: ["-- CMD [ARG]..."], optional: ["[-- CMD [ARG]...]"], none: [] }[command.wraps ?? "none"];
  return ["drover", name, ...(command.flags ? ["[FLAGS]"] : []), ...positionals, ...wrapped].join(" ");
}

function cittyArguments(command: Command): ArgsDef {
  const args: ArgsDef = {};
  for (const [name, { hint, description, required, default: fallback }] of Object.entries(command.positionals ?? {})) {
    args[hint ?? name] = { type: "positional", description, required: required ?? false, default: fallback };
  }
  for (const [name, flag] of Object.entries(command.flags ?? {})) {
    const description = flag.repeats ? `${flag.description} (repeats)` : flag.description;
    args[name] =
      flag.kind === "switch"
        ? { type: "boolean", description }
        : {
            type: "string",
            alias: flag.short,
            description,
            valueHint: valueHint(flag),
            default: flag.default,
            required: flag.required,
          };
  }
  return args;
}

async function commandList(names: readonly string[]): Promise<string[]> {
  const rows = names.map(async (name) => ["", name, (await COMMANDS[name]?.())?.default.summary ?? ""]);
  return ["COMMANDS", "", ...table(await Promise.all(rows))];
}

function subcommandsOf(group: string): string[] {
  return Object.keys(COMMANDS).filter((name) => name.startsWith(`${group} `));
}

async function commandHelp(name: string, command: Command): Promise<string> {
  const rendered = Bun.stripANSI(await renderUsage({ meta: { name }, args: cittyArguments(command) }));
  // citty's own usage line knows nothing of a wrapped command, so only its sections are kept.
  const sections = rendered
    .slice(rendered.search(/^(ARGUMENTS|OPTIONS)$|(?![\s\S])/m))
    .replace(/ +$/gm, "")
    .trimEnd();
  const subcommands = subcommandsOf(name);
  const blocks = [
    command.summary,
    `USAGE ${synopsis(name, command)}`,
    sections,
    subcommands.length > 0 ? (await commandList(subcommands)).join("\n") : "",
    `EXAMPLE\n\n${command.example.replace(/^/gm, "  ")}`,
  ];
  return blocks.filter(Boolean).join("\n\n");
}

/** Help for all of drover, or for a group such as `replica`. */
async function overview(group?: string): Promise<string> {
  const names = group ? subcommandsOf(group) : Object.keys(COMMANDS);
  const first = (await COMMANDS[names[0] ?? ""]?.())?.default;
  return [
    ...(group
      ? []
      : ["Keeps a machine full of coding agents standing, their work safe, and their results honest.", ""]),
    `USAGE drover ${group ? `${group} ` : ""}COMMAND [FLAGS] [ARG]...`,
    "",
    ...(await commandList(names)),
    "",
    "EXAMPLE",
    "",
    `  ${first?.example.split("\n")[0]}`,
    "",
    "`drover COMMAND --help` describes a command; `drover --version` prints the version.",
  ].join("\n");
}

export async function printHelp(name: string, command: Command): Promise<number> {
  print(await commandHelp(name, command));
  return EXIT.yes;
}

/** Help, the version, or the error for a command that does not exist. */
export async function answerWithoutCommand(args: readonly string[]): Promise<number> {
  if (args[0] === "--version") {
    print(`drover ${version}`);
    return EXIT.yes;
  }
  const group = subcommandsOf(args[0] ?? "").length > 0 ? args[0] : undefined;
  const word = args[group ? 1 : 0];
  if (word === undefined) {
    writeError(`${await overview(group)}\n`);
    return EXIT.usage;
  }
  const topic = args.filter((other) => other !== "help");
  if (word === "help" && topic.length > 0) {
    const name = topic.join(" ");
    const load = Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
    return load ? printHelp(name, (await load()).default) : answerWithoutCommand([...topic, "--help"]);
  }
  if (["--help", "-h", "help"].includes(word)) {
    print(await overview(group));
    return EXIT.yes;
  }
  const prefix = group ? `${group} ` : "";
  const known = (group ? subcommandsOf(group) : Object.keys(COMMANDS)).map(
    (name) => name.split(" ")[group ? 1 : 0] ?? "",
  );
  const isFlag = word.startsWith("-");
  const meant = nearest(word, isFlag ? ["--help", "--version"] : known);
  throw usageError(
    `unknown ${isFlag ? "flag" : "command"} "${prefix}${word}"`,
    meant ? `did you mean drover ${prefix}${meant}?` : `see drover ${prefix}--help`,
  );
}
