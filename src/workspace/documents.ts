import { failure } from "../os/errors.ts";
import { writeAtomic } from "../os/files.ts";
import { readStored } from "../os/stored.ts";

const SCHEMA_VERSION = 1;

/** The fields that a document must have, each with its `typeof`. */
export type Shape<T> = { [Field in keyof T]?: "string" | "number" | "object" };

export function readDocument<T>(path: string, shape: Shape<T>): T | undefined {
  const stored = readStored(path, SCHEMA_VERSION);
  if (stored === "missing") return undefined;
  if (stored !== "damaged") {
    const { schemaVersion: _, ...fields } = stored;
    const fits = Object.entries(shape).every(([name, type]) => fields[name] !== null && typeof fields[name] === type);
    if (fits) return fields as T;
  }
  throw failure(`${path} is damaged`, "no work tree was touched; copy out the files you need, and delete it");
}

export function writeDocument(path: string, fields: object, durable = true): void {
  writeAtomic(path, `${JSON.stringify({ schemaVersion: SCHEMA_VERSION, ...fields })}\n`, { durable });
}
