import { defineCommand, JSON_FLAG } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { printJson, printLines, say } from "../../cli/output.ts";
import { collectGarbage, KEPT_DAYS } from "../../replicas/clean-up.ts";
import { inRepository } from "./repository.ts";

export default defineCommand({
  summary: `Drop joined, unchanged replicas, and saved refs older than ${KEPT_DAYS} days`,
  example: "drover replica gc",
  flags: { json: JSON_FLAG },
  run: ({ flags }) =>
    inRepository(async (repo) => {
      const { dropped, kept, removedRefs } = await collectGarbage(repo);
      if (flags.json) printJson({ dropped, kept, removedRefs });
      else {
        printLines([...dropped.map((name) => `dropped ${name}`), ...removedRefs.map((ref) => `removed ${ref}`)]);
        for (const { name, reason } of kept) say(`kept ${name}: ${reason}`);
      }
      return EXIT.yes;
    }),
});
