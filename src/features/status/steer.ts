import { plain, say } from "../../cli/output.ts";
import type { QueuedJob } from "../../governor/queue/steer.ts";

export function jobTitle({ id, label }: QueuedJob): string {
  return `${id} (${plain(label)})`;
}

/** The job that a typed id names. Says so if there is none. */
export function findJob(jobs: readonly QueuedJob[], typed: string): QueuedJob | undefined {
  const job = jobs.find(({ id }) => id === typed.trim().toLowerCase());
  if (!job) say(`no running or waiting job has the id "${plain(typed)}"; drover status lists them`);
  return job;
}

/** Says so if the job's drover is too old to listen. */
export function listens(job: QueuedJob): boolean {
  if (!job.facts) say(`${jobTitle(job)} belongs to drover 0.1, which cannot be steered; only a signal ends it`);
  return job.facts !== undefined;
}
