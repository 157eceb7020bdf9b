import { toText } from "../../os/byte-paths.ts";
import { writeAtomic } from "../../os/files.ts";
import { repositoryOf } from "../../os/work-tree.ts";
import { type Cache, readSealed, SCHEMA_VERSION, seal, sha256 } from "../cache.ts";
import { type Contents, decodeContents, differences, encodeContents } from "../files/contents.ts";
import type { Place } from "../files/place.ts";
import { storedPath } from "../store/store.ts";
import type { Facts, Key } from "./key.ts";

const MOST_LINES = 20;

/** A command's runs are compared across the work trees of its repository. */
function lastRunPath(cache: Cache, place: Place, { command, folder }: Facts): string {
  const repository = place.inRepository ? repositoryOf(place.root) : place.root;
  return storedPath(cache, sha256(JSON.stringify([SCHEMA_VERSION, repository, folder, command])), "last");
}

/** Keeps what went into a key that is being stored, and gives the record's size. */
export function noteLastRun(cache: Cache, place: Place, { facts, programs, inputs }: Key): number {
  const head = `${JSON.stringify({ facts, programs: encodeContents(programs).toBase64() })}\n`;
  const record = seal(Buffer.concat([Buffer.from(head), encodeContents(inputs)]));
  writeAtomic(lastRunPath(cache, place, facts), record);
  return record.length;
}

function factChanges(before: Facts, after: Facts): string[] {
  const [was, is] = [new Map(before.env), new Map(after.env)];
  const variables = [...new Set([...was.keys(), ...is.keys()])].flatMap((name) => {
    if (was.get(name) === is.get(name)) return [];
    if (!was.has(name) || !is.has(name))
      return [`variable ${name}: ${is.has(name) ? "added to" : "left out of"} the key`];
    return [`variable ${name}: ${is.get(name) === null ? "unset" : was.get(name) === null ? "set" : "changed"}`];
  });
  const listed = ({ outputs }: Facts): string => outputs.join(" ") || "none";
  return [
    ...(before.platform === after.platform ? [] : [`platform: was ${before.platform}`]),
    ...(Bun.deepEquals(before.outputs, after.outputs) ? [] : [`output patterns: were ${listed(before)}`]),
    ...variables,
  ];
}

/** Why this key has no result, from what differs from the last stored run of the same command. */
export async function explainMiss(cache: Cache, place: Place, key: Key): Promise<string> {
  const record = await readSealed(cache, lastRunPath(cache, place, key.facts));
  if (!record) return "no run with these arguments is stored for this folder";
  const headEnd = record.indexOf("\n");
  const head: { facts: Facts; programs: string } = JSON.parse(record.subarray(0, headEnd).toString());
  const files = (what: string, before: Buffer, after: Contents): string[] =>
    differences(decodeContents(before), after).map(
      ({ name, how }) => `${what} ${toText(name).replaceAll("\n", " ")}: ${how}`,
    );
  const lines = [
    ...factChanges(head.facts, key.facts),
    ...files("program", Buffer.from(head.programs, "base64"), key.programs),
    ...files("input", record.subarray(headEnd + 1), key.inputs),
  ];
  if (lines.length === 0) return "nothing differs from the last stored run, but its result is no longer in the store";
  const more = lines.length > MOST_LINES ? [`and ${lines.length - MOST_LINES} more`] : [];
  return ["since the last stored run of this command:", ...lines.slice(0, MOST_LINES), ...more].join("\n  ");
}
