import { usageError } from "../../os/errors.ts";
import type { RunSpec } from "../../process/run.ts";
import { type Cache, SCHEMA_VERSION, sha256 } from "../cache.ts";
import { encodeContents, type Observed, observeContents } from "../files/contents.ts";
import { nameOf, type Place } from "../files/place.ts";
import { parseOutputs } from "../store/outputs.ts";
import { selectInputs } from "./inputs.ts";
import { findPrograms } from "./programs.ts";

/** What a result depends on, and what it leaves behind. */
export interface MemoRule {
  inputs: readonly string[];
  outputs: readonly string[];
  /** Names of variables. */
  env: readonly string[];
  /** Variables that the command is given, but that are in the key only if `env` names them. */
  unkeyed?: readonly string[];
  ttlMs?: number;
}

export interface Work {
  place: Place;
  rule: MemoRule;
  command: Pick<RunSpec, "argv" | "env">;
}

/** All of the key but the files. Arguments and values may be secret, so only their hashes are here. */
export interface Facts {
  command: string;
  folder: string;
  platform: string;
  outputs: string[];
  env: [name: string, hash: string | null][];
}

export interface Key {
  hash: string;
  facts: Facts;
  programs: Observed;
  inputs: Observed;
}

function variableHash(name: string, changes: RunSpec["env"] = {}): string | null {
  if (!/^[^=\s,$*\0]+$/.test(name)) {
    throw usageError(`--env needs one variable's name, not "${name.replace(/=.*/s, "=...")}"`, "repeat it for each");
  }
  const value = Object.hasOwn(changes, name) ? changes[name] : process.env[name];
  if (typeof value !== "string") return null;
  // Bun reads all bytes that are not UTF-8 as one character, but hands them on as they were.
  const bytes = value.includes("\ufffd") ? Bun.spawnSync(["/usr/bin/printenv", name]).stdout.toHex() : "";
  return sha256(`${name}\0${value}\0${bytes}`);
}

export async function observeInputs(cache: Cache, { place, rule }: Pick<Work, "place" | "rule">): Promise<Observed> {
  const names = await selectInputs(place, rule.inputs, parseOutputs(place, rule.outputs));
  return observeContents(cache, place.root, { names, paths: names });
}

export async function computeKey(cache: Cache, work: Work): Promise<Key> {
  const { place, rule, command } = work;
  const found = await findPrograms(place, command, parseOutputs(place, rule.outputs));
  const given = Object.keys(command.env ?? {}).filter((name) => !rule.unkeyed?.includes(name));
  const variables = [...new Set([...rule.env, ...given])].sort();
  const facts: Facts = {
    command: sha256(JSON.stringify(found.words)),
    folder: nameOf(place, "."),
    platform: `${process.platform}-${process.arch}`,
    outputs: [...new Set(rule.outputs.map((typed) => typed.replace(`${place.root}/`, "//")))].sort(),
    env: variables.map((name) => [name, variableHash(name, command.env)]),
  };
  const [inputs, programs] = await Promise.all([observeInputs(cache, work), observeContents(cache, "/", found)]);
  const files = [programs, inputs].map((contents) => sha256(encodeContents(contents)));
  return { hash: sha256(JSON.stringify([SCHEMA_VERSION, facts, files])), facts, programs, inputs };
}
