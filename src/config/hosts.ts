import { usageError } from "../os/errors.ts";
import { fields } from "../os/json.ts";
import { nearest } from "../os/nearest.ts";
import { MB } from "../os/units.ts";
import { machineConfig, machineConfigPath } from "./machine.ts";
import { badKey, DURATION, isText, type Kind, readTable, SIZE, TEXT } from "./table.ts";
import { variable } from "./variables.ts";

/** Another machine: `[hosts.NAME]` in config.toml. It has `ssh`, `slurm` or both. */
export interface Host {
  name: string;
  ssh?: string;
  sshOptions: readonly string[];
  /** Arguments for srun. */
  slurm?: readonly string[];
  drover?: string;
  /** The bound on all that drover keeps there. */
  diskBytes: number;
  /** A link that is quiet for this long counts as lost. */
  silenceMs: number;
}

export const USUAL_SILENCE_MS = 20_000;
const SHORTEST_SILENCE_MS = 2000;
const USUAL_DISK_BYTES = 20 * 1024 * MB;

/** One string is refused: "-p 2222" would reach ssh as one word. */
const WORDS: Kind<string[]> = {
  wanted: 'a list with one string for each word, such as ["-p", "2222"]',
  read: (value) => (Array.isArray(value) && value.every(isText) ? value : undefined),
};

const HOST_KEYS = { ssh: TEXT, "ssh-options": WORDS, slurm: WORDS, drover: TEXT, disk: SIZE, silence: DURATION };

/** A job that runs on a host is not sent on to another. */
export function isOnHost(): boolean {
  return variable("DROVER_REMOTE") !== undefined;
}

export function readHost(name: string): Host {
  const document = machineConfig();
  const known = Object.keys(fields(document?.valueAt(["hosts"])));
  if (!document || !known.includes(name)) {
    const meant = nearest(name, known);
    const others = known.length > 0 && `there are: ${known.join(", ")}`;
    const example = `add one like this:\n  [hosts.${/^[\w-]+$/.test(name) ? name : "big"}]\n  ssh = "me@example.com"`;
    throw usageError(
      `no host is named "${name}" in ${machineConfigPath()}`,
      meant ? `did you mean ${meant}?` : others || example,
    );
  }
  const keys = ["hosts", name];
  const { ssh, "ssh-options": sshOptions, slurm, drover, disk, silence } = readTable(document, keys, HOST_KEYS);
  if (ssh === undefined && slurm === undefined) throw badKey(document, keys, "needs ssh, slurm or both");
  if (ssh === undefined && sshOptions) throw badKey(document, keys, "has ssh-options, but no ssh");
  if (ssh?.startsWith("-")) {
    throw badKey(
      document,
      [...keys, "ssh"],
      "needs a destination, such as me@example.com",
      "options go in ssh-options",
    );
  }
  const silenceMs = silence ?? USUAL_SILENCE_MS;
  if (silenceMs < SHORTEST_SILENCE_MS) throw badKey(document, [...keys, "silence"], 'needs to be at least "2s"');
  return { name, ssh, sshOptions: sshOptions ?? [], slurm, drover, diskBytes: disk ?? USUAL_DISK_BYTES, silenceMs };
}
