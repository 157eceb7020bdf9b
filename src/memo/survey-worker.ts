import { type Job, takeBatches } from "./files/batches.ts";

declare const self: Worker;

self.onmessage = ({ data: job }: MessageEvent<Job>) => {
  try {
    takeBatches(job);
  } catch {
    // The main thread does the batch again, and reports what is wrong with it.
  }
  self.postMessage("idle");
};
