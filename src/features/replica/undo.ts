import { defineCommand, JSON_FLAG } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { plain, printJson, printLines, say } from "../../cli/output.ts";
import { watchInterrupts } from "../../process/interrupt.ts";
import { undo } from "../../replicas/undo.ts";
import { inRepository } from "./repository.ts";

export default defineCommand({
  summary: "Take the last join back out, keeping later edits",
  example: "drover replica undo",
  flags: { json: JSON_FLAG },
  run: ({ flags }) =>
    inRepository(async (repo) => {
      const { name, paths, savedRef = null } = await undo(repo);
      if (flags.json) printJson({ name, paths, savedRef });
      else {
        printLines(paths.map(plain));
        say(`undid the join of ${name}; its work is ${savedRef ? `saved as ${savedRef}` : "unjoined again"}`);
      }
      return EXIT.yes;
    }, watchInterrupts()),
});
