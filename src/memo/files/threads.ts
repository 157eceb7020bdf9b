import { type Job, runBatch, takeBatches } from "./batches.ts";
import type { Survey } from "./survey.ts";

const MOST_WORKERS = 5;
/** Hashing follows stamping at once, so a worker stays for a moment. */
const LINGER_MS = 200;

/** A thread that takes batches. If it fails to start or dies, the main thread does its share. */
class Helper {
  private readonly worker: Worker;
  private unanswered = 0;
  private gone = false;
  private readonly waiting: (() => void)[] = [];

  constructor() {
    const compiled = import.meta.url.includes("/$bunfs/");
    this.worker = new Worker(compiled ? "./memo/survey-worker.ts" : new URL("./survey-worker.ts", import.meta.url));
    this.worker.addEventListener("message", () => this.note(this.unanswered - 1));
    for (const event of ["error", "close"]) this.worker.addEventListener(event, () => this.stop());
  }

  give(job: Job): void {
    if (this.gone) return;
    this.unanswered++;
    this.worker.postMessage(job);
  }

  async idle(): Promise<void> {
    if (this.unanswered > 0) await new Promise<void>((resolve) => this.waiting.push(resolve));
  }

  stop(): void {
    this.gone = true;
    this.worker.terminate();
    this.note(0);
  }

  private note(unanswered: number): void {
    this.unanswered = unanswered;
    if (unanswered <= 0) for (const resolve of this.waiting.splice(0)) resolve();
  }
}

const spare = new Map<Helper, Timer>();

function hire(): Helper {
  const [helper = new Helper()] = spare.keys();
  clearTimeout(spare.get(helper));
  spare.delete(helper);
  return helper;
}

function dismiss(helper: Helper): void {
  const leave = (): void => {
    spare.delete(helper);
    helper.stop();
  };
  spare.set(helper, setTimeout(leave, LINGER_MS));
}

/** Stamps a survey, or hashes some of its files, on up to `threads` cores. This thread works too. */
export async function share(work: Pick<Job, "survey" | "toHash" | "batchSize">, threads: number): Promise<Survey> {
  const batches = Math.ceil((work.toHash?.length ?? work.survey.count) / work.batchSize);
  const words = (count: number): Int32Array => new Int32Array(new SharedArrayBuffer(4 * count));
  const job: Job = { ...work, next: words(1), done: words(batches) };
  const wanted = Math.min(Math.floor(threads), batches, MOST_WORKERS + 1);
  const helpers = Array.from({ length: wanted > 1 ? Math.min(wanted, navigator.hardwareConcurrency) - 1 : 0 }, hire);
  const undone = (): number[] => [...job.done.keys()].filter((batch) => Atomics.load(job.done, batch) === 0);
  try {
    for (const helper of helpers) helper.give(job);
    takeBatches(job);
    if (undone().length > 0) await Promise.all(helpers.map((helper) => helper.idle()));
    for (const batch of undone()) runBatch(job, batch);
    return job.survey;
  } finally {
    helpers.forEach(dismiss);
  }
}
