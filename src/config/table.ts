import { usageError } from "../os/errors.ts";
import { type Fields, fields, isFields } from "../os/json.ts";
import { parseDuration, parseSize } from "../os/units.ts";
import type { KeyPath, TomlDocument } from "./toml.ts";

// The tables of the settings files, checked by hand: they are read on hot paths, where zod takes too long to load.

/** What a key may hold. `read` gives undefined for anything else. */
export interface Kind<T> {
  wanted: string;
  read(value: unknown): T | undefined;
}

type KeyKinds = Record<string, Kind<unknown>>;

export type TableOf<S extends KeyKinds> = { [Key in keyof S]?: S[Key] extends Kind<infer T> ? T : never };

export function isText(value: unknown): value is string {
  return typeof value === "string" && value.trim() !== "" && !value.includes("\0");
}

function measure(wanted: string, parse: (text: string) => number | undefined): Kind<number> {
  return { wanted, read: (value) => (["string", "number"].includes(typeof value) ? parse(String(value)) : undefined) };
}

export const TEXT: Kind<string> = { wanted: "text in quotes", read: (value) => (isText(value) ? value : undefined) };
export const DURATION = measure('a duration such as 90, "30s" or "10m"', parseDuration);
export const SIZE = measure('a size with its unit, such as "512M" or "4G"', parseSize);
export const TABLE: Kind<Fields> = { wanted: "to be a table", read: (value) => (isFields(value) ? value : undefined) };

export const SWITCH: Kind<boolean> = {
  wanted: "true or false, without quotes",
  read: (value) => (typeof value === "boolean" ? value : undefined),
};

export const LIST: Kind<string[]> = {
  wanted: "a string or a list of strings, none of them empty",
  read(value) {
    const items = [value].flat();
    return items.every(isText) ? items : undefined;
  },
};

/** The error for a key, with its file and line. */
export function badKey(document: TomlDocument, keys: KeyPath, problem: string, hint?: string): Error {
  return usageError(`${document.placeOf(keys)}: ${keys.join(".")} ${problem}`, hint);
}

/** The keys that `shape` names, from the table at `keys`. A table that is missing is empty. */
export function readKeys<S extends KeyKinds>(document: TomlDocument, keys: KeyPath, shape: S): TableOf<S> {
  const table = document.valueAt(keys) ?? {};
  if (!isFields(table)) throw badKey(document, keys, `needs ${TABLE.wanted}`);
  const values: Fields = {};
  for (const [key, kind] of Object.entries(shape)) {
    if (!Object.hasOwn(table, key)) continue;
    values[key] = kind.read(table[key]);
    if (values[key] === undefined) throw badKey(document, [...keys, key], `needs ${kind.wanted}`);
  }
  return values as TableOf<S>;
}

/** The same, for a table that may hold no other key. */
export function readTable<S extends KeyKinds>(document: TomlDocument, keys: KeyPath, shape: S): TableOf<S> {
  const unknown = Object.keys(fields(document.valueAt(keys))).find((key) => !Object.hasOwn(shape, key));
  if (unknown === undefined) return readKeys(document, keys, shape);
  const subject = `${document.placeOf([...keys, unknown])}${keys.length > 0 ? `: ${keys.join(".")}` : ""}`;
  throw usageError(`${subject} has the unknown key "${unknown}"; its keys are ${Object.keys(shape).join(", ")}`);
}
