import { readdirSync, readFileSync } from "node:fs";
import { median } from "../harness.ts";
import { CHECKS, type Change, type Desk, type FleetCheck } from "./workload.ts";

/** One check that an agent asked for. */
export interface Answer {
  /** Equal for checks that read the same files. */
  identity: string;
  passed: boolean;
  ms: number;
}

export interface Measured {
  wallMs: number;
  /** The median time from an agent's edit to the last of its verdicts. */
  verdictMs: number;
  cpuMs: number;
  peakMb: number;
  commandsRun: number;
  /** The median time of a small foreground command meanwhile. */
  foregroundMs: number;
  /** For each agent, all its checks in order. */
  answers: Answer[][];
}

export interface Fleet {
  desks: Desk[];
  changes: Change[][];
  argvOf(check: FleetCheck): string[];
  env: Record<string, string>;
  /** The harness itself runs each distinct check once. */
  isPerfect: boolean;
}

const SAMPLE_MS = 200;
const PAGE_BYTES = 4096;
const FOREGROUND = ["sh", "-c", "i=0; while [ $i -lt 10000 ]; do i=$((i+1)); done"];
const TOOL = /^([^\0]*node\0)?[^\0]*\/(tsc|vitest(\.mjs)?)\0|^node \(vitest\)/;

/** The processes below this one: their memory, and the type checks and test runs among them. */
function sample(): { mb: number; tools: number[] } {
  const read = (pid: string, file: string): string => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, "latin1");
    } catch {
      return "";
    }
  };
  const table = readdirSync("/proc").flatMap((pid) => {
    const fields = /^\d+$/.test(pid) ? read(pid, "stat").split(") ").at(-1).split(" ") : [];
    return fields.length > 21 ? [{ pid, parent: fields[1], pages: Number(fields[21]) }] : [];
  });
  const children = Map.groupBy(table, ({ parent }) => parent);
  const below = [...(children.get(String(process.pid)) ?? [])];
  for (const { pid } of below) below.push(...(children.get(pid) ?? []));
  const isTool = (pid: string): boolean => TOOL.test(read(pid, "cmdline"));
  return {
    mb: (below.reduce((sum, { pages }) => sum + pages, 0) * PAGE_BYTES) / 2 ** 20,
    // A child that has been forked and has not yet started its own program looks like its parent.
    tools: below.filter(({ pid, parent }) => isTool(pid) && !isTool(parent)).map(({ pid }) => Number(pid)),
  };
}

export async function measure({ desks, changes, argvOf, env, isPerfect }: Fleet): Promise<Measured> {
  const [rounds, foreground, tools] = [[] as number[], [] as number[], new Set<number>()];
  const known = new Map<string, Promise<boolean>>();
  let [cpuMs, peakMb, isOver] = [0, 0, false];

  const passes = async (desk: Desk, check: FleetCheck): Promise<boolean> => {
    const options = { cwd: desk.tree, env: { ...env, PWD: desk.tree }, detached: true };
    const child = Bun.spawn(argvOf(check), { ...options, stdio: ["ignore", "ignore", "ignore"] });
    const code = await child.exited;
    cpuMs += Number(child.resourceUsage().cpuTime.total) / 1000;
    return code === 0;
  };
  const work = async (desk: Desk, agent: number): Promise<Answer[]> => {
    const answers: Answer[] = [];
    for (const change of changes[agent]) {
      desk.apply(change);
      const edited = performance.now();
      for (const check of CHECKS) {
        const [identity, asked] = [desk.identityOf(check), performance.now()];
        const outcome = (isPerfect && known.get(identity)) || passes(desk, check);
        known.set(identity, outcome);
        answers.push({ identity, passed: await outcome, ms: performance.now() - asked });
      }
      rounds.push(performance.now() - edited);
    }
    return answers;
  };
  const useTheMachine = async (): Promise<void> => {
    for (; !isOver; await Bun.sleep(1000)) {
      const began = performance.now();
      await Bun.spawn(FOREGROUND, { detached: true }).exited;
      foreground.push(performance.now() - began);
    }
  };

  const sampler = setInterval(() => {
    const now = sample();
    peakMb = Math.max(peakMb, now.mb);
    for (const pid of now.tools) tools.add(pid);
  }, SAMPLE_MS);
  const user = useTheMachine();
  const began = performance.now();
  const answers = await Promise.all(desks.map(work));
  const wallMs = performance.now() - began;
  isOver = true;
  clearInterval(sampler);
  await user;
  return {
    wallMs,
    verdictMs: median(rounds),
    cpuMs,
    peakMb,
    commandsRun: tools.size,
    foregroundMs: median(foreground),
    answers,
  };
}
