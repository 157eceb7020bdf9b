import { defineCommand, JSON_FLAG } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { plain, printJson, printLines, say } from "../../cli/output.ts";
import { usageError } from "../../os/errors.ts";
import { plural } from "../../os/units.ts";
import { watchInterrupts } from "../../process/interrupt.ts";
import { runInReplica } from "../../replicas/fork.ts";
import { BOTH_CHANGED, type JoinResult, join, SYNC_UNRESOLVED } from "../../replicas/join.ts";
import type { Repository } from "../../workspace/git/repository.ts";
import type { Replica } from "../../workspace/records.ts";
import { inRepository, REPLICA_NAME } from "./repository.ts";

async function passesAll(repo: Repository, trial: Replica, commands: readonly string[]): Promise<boolean> {
  for (const command of commands) {
    say(`checking the merged result: ${command}`);
    const { exitCode } = await runInReplica(repo, trial, command);
    if (exitCode === 0) continue;
    say(`the check exited with ${exitCode}: ${command}`);
    return false;
  }
  return true;
}

function explain(name: string, { status, paths, reasons }: JoinResult): void {
  for (const reason of reasons) say(reason);
  const files = plural(paths.length, "file");
  if (status === "joined") say(paths.length > 0 ? `joined ${name}: ${files}` : `${name} has nothing new to join`);
  else if (status === "ready") say(`${name} is ready to join: ${files}`);
  else say(`${name} was not joined, and the parent is as it was`);
  if (reasons[0]?.startsWith(BOTH_CHANGED))
    say(`run drover replica sync ${name}, resolve the conflicts there, and join again`);
  if (reasons[0]?.startsWith(SYNC_UNRESOLVED))
    say("remove the markers; a file without any must be edited, deleted or touched");
}

export default defineCommand({
  summary: "Merge a replica's work into its parent's files, leaving HEAD and the index alone",
  example: "drover replica join fix-login --check 'bun test'",
  positionals: REPLICA_NAME,
  flags: {
    "dry-run": { kind: "switch", description: "Merge and check, but change nothing" },
    check: {
      kind: "text",
      hint: "CMD",
      repeats: true,
      description: "A shell command that must pass on the merged result",
    },
    json: JSON_FLAG,
  },
  run: ({ flags, positionals: { name } }) =>
    inRepository(async (repo) => {
      if (flags.check.some((command) => command.trim() === ""))
        throw usageError("--check is empty, so it could never fail");
      const check = flags.check.length > 0 ? (trial: Replica) => passesAll(repo, trial, flags.check) : undefined;
      const result = await join(repo, name, { dryRun: flags["dry-run"], check });
      const passed = result.status === "joined" || result.status === "ready";
      if (flags.json) printJson(result);
      else {
        printLines((passed ? result.paths : result.conflicts).map(plain));
        explain(name, result);
      }
      return passed ? EXIT.yes : EXIT.no;
    }, watchInterrupts()),
});
