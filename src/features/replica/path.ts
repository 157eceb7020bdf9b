import { defineCommand } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { print } from "../../cli/output.ts";
import { findReplica } from "../../workspace/records.ts";
import { inRepository, REPLICA_NAME } from "./repository.ts";

export default defineCommand({
  summary: "Print a replica's folder",
  example: 'cd "$(drover replica path fix-login)"',
  positionals: REPLICA_NAME,
  run: ({ positionals }) =>
    inRepository(async (repo) => {
      print(findReplica(repo, positionals.name).path);
      return EXIT.yes;
    }),
});
