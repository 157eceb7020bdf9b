import { usageError } from "../../os/errors.ts";
import { writeAtomic } from "../../os/files.ts";
import { readStored } from "../../os/stored.ts";
import type { Work } from "../judge/candidate.ts";
import type { JudgeResult } from "../judge/result.ts";
import type { Usage } from "../judge/usage.ts";

export interface Ended {
  exitCode: number;
  usage: Usage;
  /** Why the attempt is out, if it is. */
  fault: { status: "failed" | "timed-out"; why: string } | null;
}

export interface AttemptState {
  name: string;
  replica: string;
  /** Its command has been started in the replica, which may therefore hold work. */
  started: boolean;
  ranMs?: number;
  /** Set once the command has ended by itself or by its deadline. Such an attempt never runs again. */
  ended?: Ended;
  /** Its files as last seen, which stand for it once the replica is dropped. */
  work?: Work;
  savedRef?: string;
}

/** All that `--resume` needs. It holds no command and no task, only their hash. */
export interface RunState {
  schemaVersion: 1;
  key: string;
  startedAt: number;
  /** The parent's folder. */
  root: string;
  /** The snapshot that every attempt starts from. */
  base: string;
  attempts: AttemptState[];
  /** Recorded before the join begins, so that no second winner can follow a first into the parent. */
  decision?: JudgeResult;
  joined: boolean;
  finished: boolean;
}

const SCHEMA_VERSION = 1;

export function stateFile(folder: string): string {
  return `${folder}/best-of.state.json`;
}

export function saveState(folder: string, state: RunState): void {
  writeAtomic(stateFile(folder), `${JSON.stringify(state)}\n`);
}

function isState(value: Partial<RunState>): value is RunState {
  const { key, root, base, attempts } = value;
  const isNamed = (attempt: AttemptState): boolean =>
    typeof attempt?.name === "string" && typeof attempt.replica === "string";
  return (
    [key, root, base].every((text) => typeof text === "string") && Array.isArray(attempts) && attempts.every(isNamed)
  );
}

export function readState(folder: string): RunState | undefined {
  const path = stateFile(folder);
  const stored = readStored(path, SCHEMA_VERSION) as Partial<RunState> | "missing" | "damaged";
  if (stored === "missing") return undefined;
  if (stored !== "damaged" && isState(stored)) return stored;
  throw usageError(
    `${path} is damaged`,
    "start again with another --out; drover replica list shows the attempts' work",
  );
}
