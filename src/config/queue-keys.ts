import { ORDERS, PRIORITIES } from "../governor/governor.ts";
import { type Kind, readTable, SIZE, TABLE, type TableOf } from "./table.ts";
import type { TomlDocument } from "./toml.ts";

function wholeNumber(least: number, most: number): Kind<number> {
  return {
    wanted: `a whole number from ${least} to ${most}, without quotes`,
    read: (value) =>
      typeof value === "number" && Number.isInteger(value) && value >= least && value <= most ? value : undefined,
  };
}

function oneOf<Choice extends string>(choices: readonly Choice[]): Kind<Choice> {
  return {
    wanted: `one of ${choices.map((choice) => `"${choice}"`).join(", ")}`,
    read: (value) => choices.find((choice) => typeof value === "string" && choice === value.toLowerCase()),
  };
}

const CPUS = wholeNumber(1, 1024);

/** What a check in drover.toml may ask of the queue, beside its price and locks. */
export const TURN_KEYS = { priority: oneOf(PRIORITIES), cpus: CPUS };

const MACHINE_KEYS = {
  slots: wholeNumber(1, 10_000),
  reserve: SIZE,
  memory: SIZE,
  cpus: CPUS,
  nice: wholeNumber(0, 19),
  order: oneOf(ORDERS),
  hosts: { ...TABLE, wanted: "a table for each host, such as [hosts.big]" },
  cache: TABLE,
};

/** The top level of config.toml. */
export function readMachineKeys(document: TomlDocument): TableOf<typeof MACHINE_KEYS> {
  return readTable(document, [], MACHINE_KEYS);
}
