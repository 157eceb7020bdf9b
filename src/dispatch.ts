import { sortWords, toRequest } from "./cli/parse.ts";
import { COMMANDS } from "./commands.ts";
import { DroverError, usageError } from "./os/errors.ts";

/** Bun has replaced any bytes that are not UTF-8, and an altered argument must not be acted on. */
async function refuseAlteredArguments(): Promise<void> {
  const { rawArguments } = await import("./os/platform/processes.ts");
  if ((await import("node:buffer")).isUtf8(rawArguments())) return;
  throw usageError(
    "an argument is not valid UTF-8, and drover cannot pass it on unchanged",
    "let a shell or a script of yours supply it, for example through a variable or a glob",
  );
}

/** Finds the command that the arguments name, runs it, and gives the exit code. */
export async function dispatch(args: readonly string[]): Promise<number> {
  if (args.some((word) => word.includes("\ufffd"))) await refuseAlteredArguments();
  const name = [`${args[0]} ${args[1]}`, `${args[0]}`].find((candidate) => Object.hasOwn(COMMANDS, candidate));
  const load = name && COMMANDS[name];
  if (!load) return (await import("./features/help/help.ts")).answerWithoutCommand(args);
  const command = (await load()).default;
  let request: ReturnType<typeof toRequest>;
  try {
    const words = sortWords(command, args.slice(name.split(" ").length));
    if (words.help) return (await import("./features/help/help.ts")).printHelp(name, command);
    const plan = command.plan ? words.flags.get("plan")?.[0] : undefined;
    request = toRequest(command, plan ? (await import("./cli/plan-file.ts")).withPlan(command, words, plan) : words);
  } catch (error) {
    if (!(error instanceof DroverError) || error.hint) throw error;
    throw new DroverError(error.kind, error.message, `see drover ${name} --help`);
  }
  // Noted now, before the command opens any descriptor of its own.
  if (command.wraps) (await import("./process/interrupt.ts")).inheritance();
  return command.run(request);
}
