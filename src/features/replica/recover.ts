import { defineCommand, JSON_FLAG } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { printJson, say } from "../../cli/output.ts";
import { recover } from "../../replicas/clean-up.ts";
import { describeRecovery, type Recovered } from "../../workspace/journal/recover.ts";
import { inRepository } from "./repository.ts";

export default defineCommand({
  summary: "Finish an interrupted join, and clear away an interrupted fork or drop",
  example: "drover replica recover",
  flags: {
    abandon: { kind: "switch", description: "Keep the files as they are, and leave the replica unjoined" },
    json: JSON_FLAG,
  },
  run: ({ flags }) =>
    inRepository(async (repo) => {
      const recovered: Recovered[] = [];
      const report = (item: Recovered): void => {
        recovered.push(item);
        if (!flags.json) say(describeRecovery(item));
      };
      await recover(repo, flags.abandon, report);
      if (flags.json) printJson({ recovered });
      else if (recovered.length === 0) say("nothing to recover");
      return EXIT.yes;
    }),
});
