import { defineCommand, JSON_FLAG } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { print, printJson } from "../../cli/output.ts";
import { watchInterrupts } from "../../process/interrupt.ts";
import { fork } from "../../replicas/fork.ts";
import { inRepository } from "./repository.ts";

export default defineCommand({
  summary: "Make a linked work tree from the files as they are now, and print its path",
  example: 'drover replica fork fix-login --copy node_modules --copy .env\ncd "$(drover replica fork)"',
  positionals: { name: { kind: "text", description: "The replica's name (default: a new one)" } },
  flags: {
    from: { kind: "text", hint: "COMMIT", description: "Start from this commit instead" },
    copy: {
      kind: "text",
      hint: "PATTERN",
      repeats: true,
      description: "Also copy these ignored files (gitignore syntax)",
    },
    setup: {
      kind: "text",
      hint: "CMD",
      description: "A shell command to run in the new replica, in place of the setup of [replica]",
    },
    json: JSON_FLAG,
  },
  run: ({ flags: { from, copy, setup, json }, positionals }) =>
    inRepository(async (repo) => {
      const { name, path, index, port, base } = await fork(repo, { name: positionals.name, from, copy, setup });
      if (json) printJson({ name, path, index, port, base });
      else print(path);
      return EXIT.yes;
    }, watchInterrupts()),
});
