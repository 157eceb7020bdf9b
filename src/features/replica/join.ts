import { runChecks, typedChecks } from "../../checks/run-checks.ts";
import { defineCommand, JSON_FLAG } from "../../cli/command.ts";
import { EXIT } from "../../cli/exit-codes.ts";
import { plain, printJson, printLines, say, writeError } from "../../cli/output.ts";
import { sayEvent } from "../../cli/wrapper.ts";
import type { Check } from "../../config/project.ts";
import { plural } from "../../os/units.ts";
import { watchInterrupts } from "../../process/interrupt.ts";
import { replicaEnvironment } from "../../replicas/fork.ts";
import { BOTH_CHANGED, type JoinResult, join, SYNC_UNRESOLVED } from "../../replicas/join.ts";
import type { Repository } from "../../workspace/git/repository.ts";
import type { Replica } from "../../workspace/records.ts";
import { inRepository, REPLICA_NAME } from "./repository.ts";

/** Typed checks run one after another, since a later one may use what an earlier one built. */
async function passesAll({ signal }: Repository, trial: Replica, checks: readonly Check[]): Promise<boolean> {
  for (const check of checks) {
    say(`checking the merged result: ${check.name}`);
    const [result] = await runChecks(trial.path, [check], {
      signal,
      unkeyedEnv: replicaEnvironment(trial),
      onEvent: (_, event) => (event.kind === "output" ? writeError(event.bytes) : sayEvent(event)),
    });
    if (result?.state === "pass") continue;
    say(
      `the check ${result?.why ? `did not run to its end, as ${result.why}` : `exited with ${result?.exitCode}`}: ${check.name}`,
    );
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
      const checks = typedChecks(flags.check);
      const check = checks.length > 0 ? (trial: Replica) => passesAll(repo, trial, checks) : undefined;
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
