import { defineCommand, JSON_FLAG } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { print, printJson, say } from "../../cli/output.ts";
import { drop } from "../../replicas/drop.ts";
import { inRepository, REPLICA_NAME } from "./repository.ts";

export default defineCommand({
  summary: "Remove a replica that has no unjoined work",
  example: "drover replica drop fix-login",
  positionals: REPLICA_NAME,
  flags: {
    force: { kind: "switch", description: "Remove it anyway; unjoined work is saved under a ref, which is printed" },
    json: JSON_FLAG,
  },
  run: ({ flags, positionals: { name } }) =>
    inRepository(async (repo) => {
      const { savedRef = null } = await drop(repo, name, { force: flags.force });
      if (flags.json) printJson({ name, savedRef });
      else if (savedRef) {
        print(savedRef);
        say(`saved the work of ${name}; see it with git diff ${savedRef}^ ${savedRef}`);
      }
      return EXIT.yes;
    }),
});
