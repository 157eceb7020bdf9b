import { readHost } from "../config/hosts.ts";
import type { Check } from "../config/project.ts";
import { variable } from "../config/variables.ts";

/** The checks as `--on` asks for them. An unknown host is a usage error here, before any work, and not each check's result. */
export function onHost(checks: readonly Check[], host: string | undefined): Check[] {
  if (host === undefined || variable("DROVER_REMOTE") !== undefined) return [...checks];
  readHost(host);
  return checks.map((check) => ({ ...check, job: { ...check.job, remote: { ...check.job.remote, host } } }));
}
