import { defineCommand, JSON_FLAG } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { printJson, printLines, say, table } from "../../cli/output.ts";
import { listReplicas } from "../../replicas/inspect.ts";
import { inRepository } from "./repository.ts";

export default defineCommand({
  summary: "List this repository's replicas, and how much unjoined work each has",
  example: "drover replica list",
  flags: { json: JSON_FLAG },
  run: ({ flags }) =>
    inRepository(async (repo) => {
      const replicas = await listReplicas(repo);
      const rows = replicas.map(({ name, state, changedFiles, path }) => [
        name,
        state,
        String(changedFiles ?? "-"),
        path,
      ]);
      if (flags.json) printJson({ replicas });
      else if (rows.length === 0) say("no replicas; make one with drover replica fork");
      else printLines(table([["NAME", "STATE", "CHANGED", "PATH"], ...rows]));
      for (const { name, problem } of replicas) if (problem && !flags.json) say(`${name}: ${problem}`);
      return EXIT.yes;
    }),
});
