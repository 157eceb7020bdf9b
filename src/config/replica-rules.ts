import { badKey, LIST, readTable, TEXT } from "./table.ts";
import type { TomlDocument } from "./toml.ts";

/** How every tree that drover makes is prepared: `[replica]` in drover.toml. The commands are shell lines. */
export interface ReplicaRules {
  /** Ignored files to copy from the parent, in gitignore's syntax. */
  copy: readonly string[];
  setup?: string;
  /** Runs before `setup`, where the lock files differ from those of the copied packages. */
  install?: string;
  teardown?: string;
}

export function replicaRulesIn(document: TomlDocument): ReplicaRules {
  const table = readTable(document, ["replica"], { copy: LIST, setup: TEXT, install: TEXT, teardown: TEXT });
  return { ...table, copy: table.copy ?? [] };
}

/** Refuses a check that could never run, because it needs an unknown check or, through others, itself. */
export function checkNeeds(
  document: TomlDocument,
  checks: readonly { name: string; needs?: readonly string[] }[],
): void {
  const needsOf = new Map(checks.map(({ name, needs = [] }) => [name, needs]));
  const sound = new Set<string>();
  const follow = (chain: readonly string[], name: string): void => {
    if (sound.has(name)) return;
    for (const needed of needsOf.get(name) ?? []) {
      const [keys, path] = [
        ["checks", name, "needs"],
        [...chain, name],
      ];
      const known = `there are: ${[...needsOf.keys()].join(", ")}`;
      if (!needsOf.has(needed)) throw badKey(document, keys, `names "${needed}", which is no check`, known);
      const circle = [...path.slice(path.indexOf(needed)), needed].join(" needs ");
      if (path.includes(needed)) throw badKey(document, keys, `goes in a circle: ${circle}`, "remove one of those");
      follow(path, needed);
    }
    sound.add(name);
  };
  for (const { name } of checks) follow([], name);
}
