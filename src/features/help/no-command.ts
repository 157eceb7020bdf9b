import { version } from "../../../package.json";
import type { Command } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { print, writeError } from "../../cli/output.ts";
import { COMMANDS } from "../../commands.ts";
import { usageError } from "../../os/errors.ts";
import { nearest } from "../../os/nearest.ts";
import { commandHelp, overview, subcommandsOf } from "./help.ts";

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
