import { type ArgsDef, renderUsage } from "citty";
import type { Command, Parameter } from "../../cli/command.ts";
import { table } from "../../cli/output.ts";
import { COMMANDS } from "../../commands.ts";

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
        : { type: "string", description, valueHint: valueHint(flag), default: flag.default, required: flag.required };
  }
  return args;
}

async function commandList(names: readonly string[]): Promise<string[]> {
  const rows = names.map(async (name) => ["", name, (await COMMANDS[name]?.())?.default.summary ?? ""]);
  return ["COMMANDS", "", ...table(await Promise.all(rows))];
}

export function subcommandsOf(group: string): string[] {
  return Object.keys(COMMANDS).filter((name) => name.startsWith(`${group} `));
}

export async function commandHelp(name: string, command: Command): Promise<string> {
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
export async function overview(group?: string): Promise<string> {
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
