import { defineCommand } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { write } from "../../cli/output.ts";
import { currentWork, patchBetween } from "../../replicas/inspect.ts";
import { findReplica } from "../../workspace/records.ts";
import { inRepository, REPLICA_NAME } from "./repository.ts";

export default defineCommand({
  summary: "Show a replica's unjoined work as a patch",
  example: "drover replica diff fix-login --stat",
  positionals: REPLICA_NAME,
  flags: {
    stat: { kind: "switch", description: "Show only how much each file changed" },
    binary: { kind: "switch", description: "Include binary files' content, for git apply" },
  },
  run: ({ flags, positionals }) =>
    inRepository(async (repo) => {
      const { base, tree } = await currentWork(repo, findReplica(repo, positionals.name));
      await patchBetween(repo, base, tree, { ...flags, onStdout: write });
      return EXIT.yes;
    }),
});
