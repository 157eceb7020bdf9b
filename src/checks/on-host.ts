import { isOnHost, readHost } from "../config/hosts.ts";
import type { Check } from "../config/project.ts";
import type { RemoteSettings } from "../job/job.ts";

/** The host that `--on` leads to. An unknown one is a usage error here, before any work, and not each job's result. */
export function chosenHost(name: string | undefined): string | undefined {
  return name === undefined || isOnHost() ? undefined : readHost(name).name;
}

/** The checks as `--on` asks for them. */
export function onHost(checks: readonly Check[], name: string | undefined): Check[] {
  const host = chosenHost(name);
  if (host === undefined) return [...checks];
  return checks.map((check) => ({ ...check, job: { ...check.job, remote: { ...check.job.remote, host } } }));
}

/** Adds to the settings of those checks that run on a host. */
export function withRemote(checks: readonly Check[], more: Partial<RemoteSettings>): Check[] {
  return checks.map(({ job, ...check }) => ({
    ...check,
    job: { ...job, remote: job.remote && { ...job.remote, ...more } },
  }));
}

/** Then their tree on this machine needs only its files: the host installs and sets up its own. */
export function allRunElsewhere(checks: readonly Check[]): boolean {
  return !isOnHost() && checks.every(({ job }) => job.remote);
}
