import { isAbsolute, resolve } from "node:path";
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
  /** The host that the runs go to. Each has a tree of its own there. */
  on?: string;
  /** The base to compare with, as typed. */
  against?: string;
  /** The one part that may change on `--resume`, since it only says when to stop. */
  untilFail: boolean;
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
export interface PlannedRun {
  persona: Persona | undefined;
  /** From 1, for each persona. */
  index: number;
  /** It runs on the commit of `--against`, and not on the user's files. */
  onBase: boolean;
}

function namesFault(noun: string, people: readonly Persona[]): string | undefined {
  if (people.length > LIMITS.personas) return `there are more than the limit of ${LIMITS.personas} ${noun}s`;
  const odd = people.find(({ name }) => !/^[A-Za-z0-9][\w.-]{0,63}$/.test(name));
  if (odd) {
    return `the ${noun} name "${clip(odd.name, 80)}" must be 1 to 64 of A-Za-z0-9_.- and start with a letter or digit`;
  }
  // In any letter case, because names become folders, and a Mac takes Admin and admin for one.
  const names = people.map(({ name }) => name.toLowerCase());
  const twice = people.find(({ name }, index) => names.indexOf(name.toLowerCase()) < index);
  return twice && `the ${noun} ${twice.name} is named twice`;
}

/** Whether runs side by side would write to the same file. */
function isShared(pattern: string, plan: Plan): boolean {
  if (pattern.includes("{run_dir}") || ((plan.isolate || plan.on) && !isAbsolute(pattern))) return false;
  if (plan.against !== undefined) return true;
  const tellsRuns = plan.repeat === 1 || pattern.includes("{run}");
  return !(tellsRuns && (plan.personas.length <= 1 || pattern.includes("{persona}")));
}

function planFault(plan: Plan, jobs: number): string | undefined {
  const { minAgreement, repeat, personas } = plan;
  const patternFault = (flag: "report" | "har"): string | false => {
    const pattern = plan[flag];
    if (pattern === "") return `--${flag} needs a path`;
    const clashes = jobs > 1 && pattern !== undefined && isShared(pattern, plan);
    return clashes && `with --jobs, runs would overwrite each other's --${flag} ${pattern}; put it in {run_dir}`;
  };
  return [
    namesFault("persona", personas),
    namesFault("actor", plan.actors),
    minAgreement > repeat && `--min-agreement ${minAgreement} cannot exceed --repeat ${repeat}`,
    personas.length > 0 &&
      plan.storageState !== undefined &&
      "--storage-state cannot go with personas, since each brings its own",
    personas.some(({ name }) => /^(report\.html$|multi-run\.)/i.test(name)) &&
      "a persona cannot be named report.html or multi-run.*, like the files beside its folder",
    plan.format === "exit" && plan.report !== undefined && "--format exit reads no --report; leave one of them out",
    plan.on !== undefined &&
      plan.copy.length > 0 &&
      "--copy cannot go with --on, since ignored files stay here; make them with --setup",
    plan.on !== undefined &&
      [plan.report, plan.har].some((pattern) => pattern?.startsWith("/")) &&
      "with --on, --report and --har need a relative path, or one in {run_dir}",
    !(plan.isolate || plan.on) &&
      (plan.copy.length > 0 || plan.setup !== undefined) &&
      "--copy and --setup prepare a replica, so they need --isolate or --against",
    plan.against === "" && "--against needs a commit, such as HEAD or main",
    plan.untilFail &&
      plan.against !== undefined &&
      "--until-fail cannot go with --against, which needs every run to compare rates",
    patternFault("report"),
    patternFault("har"),
  ].find((fault) => typeof fault === "string");
}

/** Checks the whole plan. Nothing has run or been written when this throws. */
export function makePlan({ personasFile, jobs, ...request }: PlanRequest): Plan {
  const { cwd } = request;
  if (request.untilFail && request.minAgreement !== undefined)
    throw usageError("--min-agreement cannot go with --until-fail, where one run decides");
  const plan: Plan = {
    ...request,
    minAgreement: request.minAgreement ?? Math.floor(request.repeat / 2) + 1,
    personas: [
      ...request.personas.map((word) => parseNamedState("--persona", word, cwd)),
      ...(personasFile === undefined ? [] : readPersonasFile(resolve(cwd, personasFile))),
    ],
    actors: request.actors.map((word) => parseNamedState("--actor", word, cwd)),
    storageState: request.storageState && resolve(cwd, request.storageState),
    isolate: request.isolate || request.against !== undefined,
    strategy: request.strategy?.toLowerCase(),
  };
  const fault = planFault(plan, jobs);
  if (fault) throw usageError(fault);
  for (const { name, storageState } of plan.personas) requireStorageState(`persona ${name}`, storageState);
  for (const { name, storageState } of plan.actors) requireStorageState(`actor ${name}`, storageState);
  if (plan.storageState) requireStorageState("--storage-state", plan.storageState);
  return plan;
}

/** Persona by persona. The sides of a comparison take turns, so that a change in the machine's load meets both. */
export function plannedRuns({ personas, repeat, against }: Plan): PlannedRun[] {
  const sides = against === undefined ? [false] : [false, true];
  return (personas.length > 0 ? personas : [undefined]).flatMap((persona) =>
    Array.from({ length: repeat }, (_, index) => sides.map((onBase) => ({ persona, index: index + 1, onBase }))).flat(),
  );
}

/** A run's folder, from OUT. */
export function runFolder(persona: string | null | undefined, index: number, onBase = false): string {
  return `${persona ? `${persona}/` : ""}${onBase ? "base" : "run"}-${index}`;
}
