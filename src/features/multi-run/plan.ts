import { isAbsolute, resolve } from "node:path";
import * as z from "zod/mini";
import { usageError } from "../../os/errors.ts";
import type { Format } from "./formats/detect.ts";
import { clip, LIMITS } from "./limits.ts";
import { type Persona, parseNamedState, readPersonasFile, requireStorageState } from "./personas.ts";

/** Everything that decides what a run's record means. `--resume` goes on only with the same plan. */
export interface Plan {
  command: readonly string[];
  cwd: string;
  repeat: number;
  minAgreement: number;
  personas: Persona[];
  actors: Persona[];
  storageState?: string;
  strategy?: string;
  format: Format;
  report?: string;
  har?: string;
  /** 0: none. */
  timeoutMs: number;
  isolate: boolean;
  copy: readonly string[];
  setup?: string;
}

export interface PlanRequest extends Omit<Plan, "minAgreement" | "personas" | "actors"> {
  minAgreement?: number;
  /** NAME=FILE, as typed. */
  personas: readonly string[];
  personasFile?: string;
  actors: readonly string[];
  jobs: number;
}

/** One run of the plan. */
export interface Job {
  persona: Persona | undefined;
  /** From 1, for each persona. */
  index: number;
}

function people(noun: string): z.ZodMiniType {
  const name = z.string().check(
    z.regex(/^[A-Za-z0-9][\w.-]{0,63}$/, {
      error: ({ input }) =>
        `the ${noun} name "${clip(String(input), 80)}" must be 1 to 64 of A-Za-z0-9_.- and start with a letter or digit`,
    }),
  );
  return z.array(z.object({ name })).check(
    z.maxLength(LIMITS.personas, `there are more than the limit of ${LIMITS.personas} ${noun}s`),
    z.superRefine((all, context) => {
      // In any letter case, because names become folders, and a Mac takes Admin and admin for one.
      const names = all.slice(0, LIMITS.personas).map(({ name }) => name.toLowerCase());
      const twice = names.findIndex((name, index) => names.indexOf(name) < index);
      if (twice >= 0) context.addIssue({ code: "custom", message: `the ${noun} ${all[twice]?.name} is named twice` });
    }),
  );
}

/** Whether runs side by side would write to the same file. */
function isShared(pattern: string, plan: Plan): boolean {
  if (pattern.includes("{run_dir}") || (plan.isolate && !isAbsolute(pattern))) return false;
  const tellsRuns = plan.repeat === 1 || pattern.includes("{run}");
  return !(tellsRuns && (plan.personas.length <= 1 || pattern.includes("{persona}")));
}

function planSchema(jobs: number): z.ZodMiniType {
  const rule = (holds: (plan: Plan) => boolean, message: (plan: Plan) => string): z.core.$ZodCheck<unknown> =>
    z.refine((plan) => holds(plan as Plan), { error: ({ input }) => message(input as Plan) });
  const patternRules = (["report", "har"] as const).flatMap((flag) => [
    rule(
      (plan) => plan[flag] !== "",
      () => `--${flag} needs a path`,
    ),
    rule(
      (plan) => jobs === 1 || !plan[flag] || !isShared(plan[flag], plan),
      (plan) => `with --jobs, runs would overwrite each other's --${flag} ${plan[flag]}; put it in {run_dir}`,
    ),
  ]);
  return z.looseObject({ personas: people("persona"), actors: people("actor") }).check(
    rule(
      (plan) => plan.minAgreement <= plan.repeat,
      (plan) => `--min-agreement ${plan.minAgreement} cannot exceed --repeat ${plan.repeat}`,
    ),
    rule(
      (plan) => plan.personas.length === 0 || plan.storageState === undefined,
      () => "--storage-state cannot go with personas, since each brings its own",
    ),
    rule(
      (plan) => !plan.personas.some(({ name }) => /^(report\.html$|multi-run\.)/i.test(name)),
      () => "a persona cannot be named report.html or multi-run.*, like the files beside its folder",
    ),
    rule(
      (plan) => plan.format !== "exit" || plan.report === undefined,
      () => "--format exit reads no --report; leave one of them out",
    ),
    rule(
      (plan) => plan.isolate || (plan.copy.length === 0 && plan.setup === undefined),
      () => "--copy and --setup prepare a replica, so they need --isolate",
    ),
    ...patternRules,
  );
}

/** Checks the whole plan. Nothing has run or been written when this throws. */
export function makePlan({ personasFile, jobs, ...request }: PlanRequest): Plan {
  const { cwd } = request;
  const plan: Plan = {
    ...request,
    minAgreement: request.minAgreement ?? Math.floor(request.repeat / 2) + 1,
    personas: [
      ...request.personas.map((word) => parseNamedState("--persona", word, cwd)),
      ...(personasFile === undefined ? [] : readPersonasFile(resolve(cwd, personasFile))),
    ],
    actors: request.actors.map((word) => parseNamedState("--actor", word, cwd)),
    storageState: request.storageState && resolve(cwd, request.storageState),
    strategy: request.strategy?.toLowerCase(),
  };
  const issue = planSchema(jobs).safeParse(plan).error?.issues[0];
  if (issue) throw usageError(issue.message);
  for (const { name, storageState } of plan.personas) requireStorageState(`persona ${name}`, storageState);
  for (const { name, storageState } of plan.actors) requireStorageState(`actor ${name}`, storageState);
  if (plan.storageState) requireStorageState("--storage-state", plan.storageState);
  return plan;
}

/** Persona by persona. */
export function jobsOf({ personas, repeat }: Plan): Job[] {
  return (personas.length > 0 ? personas : [undefined]).flatMap((persona) =>
    Array.from({ length: repeat }, (_, index) => ({ persona, index: index + 1 })),
  );
}

/** A run's folder, from OUT. */
export function runFolder(persona: string | null | undefined, index: number): string {
  return `${persona ? `${persona}/` : ""}run-${index}`;
}
