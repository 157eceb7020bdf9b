import { defineCommand, JSON_FLAG } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { print, printJson } from "../../cli/output.ts";
import { keepSnapshot, snapshot } from "../../workspace/snapshot/snapshot.ts";
import { inRepository } from "./repository.ts";

export default defineCommand({
  summary: "Commit the files as they are now, without touching HEAD, the index or the stash",
  example: "drover replica snapshot",
  flags: { json: JSON_FLAG },
  run: ({ flags }) =>
    inRepository(async (repo) => {
      const taken = await snapshot(repo);
      const ref = await keepSnapshot(repo, taken);
      if (flags.json) printJson({ ...taken, ref });
      else print(taken.commit);
      return EXIT.yes;
    }),
});
