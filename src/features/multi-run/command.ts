import { chosenHost } from "../../checks/on-host.ts";
import { Board } from "../../cli/board.ts";
import { defineCommand, JSON_FLAG, ON_FLAG } from "../../cli/command.ts";
import { printLines, write } from "../../cli/output.ts";
import { openResultFolder } from "../../cli/result-folder.ts";
import { gateLimitMs, resultsFolder } from "../../config/variables.ts";
import { defaultLabel } from "../../job/job.ts";
import { usageError } from "../../os/errors.ts";
import { shellQuote } from "../../os/shell/quote.ts";
import { interruptOf, watchInterrupts } from "../../process/interrupt.ts";
import { FORMATS } from "./formats/detect.ts";
import type { Isolation } from "./isolation.ts";
import { LIMITS } from "./limits.ts";
import { multiRun } from "./multi-run.ts";
import { makePlan, type Plan } from "./plan.ts";
import { summaryLines, watchRuns } from "./summary.ts";

const RUNS = { kind: "integer", min: 1, max: LIMITS.repeat } as const;
const NAMED_STATE = { kind: "named-path", hint: "NAME=FILE", repeats: true } as const;

const MOST_RUNS_UNTIL_FAIL = 100;

/** Loaded only for --isolate and --against. */
async function isolationFor(plan: Plan, isResumed: boolean): Promise<Isolation> {
  const { openHere } = await import("../replica/repository.ts");
  const isolation = new (await import("./isolation.ts")).Isolation(await openHere(), plan);
  // A mistyped REF is refused before any folder is made. A resumed plan has its commit, whatever became of REF.
  if (!isResumed) await isolation.base();
  return isolation;
}

export default defineCommand({
  summary: "Run a command many times, vote on its findings, and compare commits or personas",
  example: [
    "drover multi-run --repeat 10 -- node --test",
    "drover multi-run --against main --repeat 5 -- go test -json -count=1 ./...",
    "drover multi-run --repeat 5 --report '{run_dir}/junit.xml' -- pytest --junitxml '{run_dir}/junit.xml'",
    "drover multi-run --personas personas.json --har '{run_dir}/visit.har' -- node visit.mjs",
  ].join("\n"),
  flags: {
    repeat: {
      ...RUNS,
      hint: "N",
      description: `Runs for each persona (default: 1, or ${MOST_RUNS_UNTIL_FAIL} with --until-fail)`,
    },
    against: {
      kind: "text",
      hint: "REF",
      description: "Also run on this commit, and say what your files broke or fixed",
    },
    "until-fail": { kind: "switch", description: "Stop at the first run that is not clean" },
    "min-agreement": { ...RUNS, hint: "K", description: "Runs that must agree (default: a strict majority)" },
    persona: { ...NAMED_STATE, description: "Run as this persona, with this storage state" },
    personas: { kind: "path", hint: "FILE", description: "A JSON file of personas" },
    actor: { ...NAMED_STATE, description: "A storage state that every run gets, in DROVER_ACTORS" },
    "storage-state": { kind: "path", hint: "FILE", description: "The storage state, where there are no personas" },
    strategy: { kind: "text", hint: "NAME", description: "An envelope's strategy; goal reads its goal endings" },
    format: { kind: "choice", choices: FORMATS, default: "auto", description: "The report's format" },
    // Not paths: they may start with a placeholder, and they are relative to the folder of each run.
    report: { kind: "text", hint: "PATTERN", description: "The files that hold a run's report (default: its stdout)" },
    har: { kind: "text", hint: "FILE", description: "The HAR file that holds a run's requests" },
    timeout: { kind: "duration", description: "Deadline for each run (default: none, or the gate's with --gate)" },
    jobs: { kind: "integer", hint: "N", min: 1, max: LIMITS.jobs, default: "1", description: "Runs at once" },
    gate: { kind: "switch", description: "Each run waits for a slot" },
    on: ON_FLAG,
    isolate: { kind: "switch", description: "Each run gets a fresh replica of the work tree" },
    copy: { kind: "text", hint: "PATTERN", repeats: true, description: "Ignored files to copy into each replica" },
    setup: { kind: "text", hint: "CMD", description: "A shell command that prepares each replica" },
    "fail-on-flaky": { kind: "switch", description: "Exit 4 if the result is clean but not every run was" },
    out: { kind: "path", hint: "DIR", description: "The folder for results (default: a new one in drover's state)" },
    resume: { kind: "switch", description: "Run only what --out still lacks" },
    json: JSON_FLAG,
  },
  wraps: "required",
  plan: true,
  async run({ flags, command }) {
    if (flags.resume && flags.out === undefined) throw usageError("--resume needs --out, the folder to go on with");
    const { gate } = flags;
    const plan = makePlan({
      command,
      cwd: process.cwd(),
      repeat: flags.repeat ?? (flags["until-fail"] ? MOST_RUNS_UNTIL_FAIL : 1),
      against: flags.against,
      untilFail: flags["until-fail"],
      minAgreement: flags["min-agreement"],
      personas: flags.persona,
      personasFile: flags.personas,
      actors: flags.actor,
      storageState: flags["storage-state"],
      strategy: flags.strategy,
      format: flags.format,
      report: flags.report,
      har: flags.har,
      timeoutMs: flags.timeout ?? (gate ? gateLimitMs("GOVERN_GATE_TIMEOUT") : 0),
      jobs: flags.jobs,
      isolate: flags.isolate,
      copy: flags.copy,
      setup: flags.setup,
      on: chosenHost(flags.on),
    });
    const isolation = plan.isolate ? await isolationFor(plan, flags.resume) : undefined;
    const signal = watchInterrupts();
    const board = new Board("RUN");
    const out = openResultFolder("multi-run", flags.out, resultsFolder());
    const { result, json } = await multiRun({
      plan,
      out: out.path,
      label: defaultLabel(command),
      jobs: flags.jobs,
      resume: flags.resume,
      failOnFlaky: flags["fail-on-flaky"],
      gate,
      isolation,
      signal,
      note: board.note,
      watcher: watchRuns(board, out.path),
    }).finally(board.close);
    if (result.interrupted || ((gate || plan.on) && !result.complete))
      board.note(`to go on, repeat the command with --resume --out ${shellQuote(out.path)}`);
    if (flags.json) write(json);
    else printLines(summaryLines(result));
    return interruptOf(signal)?.exitCode ?? result.exitCode;
  },
});
