import { removeFile } from "../../os/small-files.ts";
import type { RunResult, RunSpec } from "../../process/run.ts";
import { type Cache, isTrouble } from "../cache.ts";
import { noteLastRun } from "../key/explain.ts";
import type { Key, Work } from "../key/key.ts";
import { watchInputs } from "../key/steadiness.ts";
import type { Sinks, Stream } from "./entry.ts";
import { findOutputs } from "./outputs.ts";
import { Recording, troubleOf } from "./recording.ts";
import { admit, storedPath, sweepLeftovers } from "./store.ts";

/** A shell's codes for a program that is missing or was killed start here. Those are no answer to share. */
const FIRST_SHELL_CODE = 126;

async function store(cache: Cache, work: Work, key: Key, recording: Recording, result: RunResult): Promise<void> {
  const { exitCode, ranMs } = result;
  const passed = exitCode === 0;
  const outputs = passed ? findOutputs(work.place, work.rule.outputs) : [];
  const about = { key: key.hash, exitCode, storedAt: Date.now(), ranMs, outputs };
  const sizes = [recording.publish(storedPath(cache, key.hash, passed ? "passed" : "failed"), work.place, about)];
  try {
    if (passed) sizes.push(noteLastRun(cache, work.place, key));
  } finally {
    await admit(cache, sizes);
  }
}

/**
 * Runs the command, and stores its result if no input changed meanwhile. A failure is kept only for the calls that
 * wait for this one. `notStored` says why a pass was not kept.
 */
export async function runRecorded(
  cache: Cache,
  work: Work,
  key: Key,
  sinks: Sinks,
  run: (streams: Pick<RunSpec, Stream>) => Promise<RunResult>,
): Promise<{ result: RunResult; notStored?: string }> {
  const inputs = await watchInputs(cache, work, key);
  const recording = new Recording(cache);
  const tee = (stream: Stream) => (chunk: Uint8Array) => {
    recording.print(stream, chunk);
    return sinks[stream](chunk);
  };
  try {
    const result = await run({ stdout: tee("stdout"), stderr: tee("stderr") });
    if (result.ending !== "exited" || result.exitCode >= FIRST_SHELL_CODE) return { result };
    let notStored = await inputs.whatChanged();
    try {
      if (notStored === undefined) {
        // These inputs have just failed, so an earlier pass for them no longer stands.
        if (result.exitCode !== 0) removeFile(storedPath(cache, key.hash, "passed"));
        sweepLeftovers(cache);
        await store(cache, work, key, recording, result);
      }
    } catch (error) {
      if (!isTrouble(error)) throw error;
      notStored = troubleOf(error);
    }
    return { result, notStored: result.exitCode === 0 ? notStored : undefined };
  } finally {
    inputs.close();
    recording.close();
  }
}
