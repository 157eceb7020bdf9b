import { readFileSync } from "node:fs";
import { refuseNewer, unlessMissing } from "./errors.ts";
import { isFields } from "./json.ts";

/**
 * What stored JSON must look like: a `typeof`, a list of one shape, fields with their shapes, or a test.
 * This is not zod, because replica commands read stored JSON and zod takes longer to load than they do to start.
 */
export type Shape =
  | "string"
  | "number"
  | "boolean"
  | "object"
  | readonly [Shape]
  | { readonly [field: string]: Shape }
  | ((value: unknown) => boolean);

/** The fields of T that a stored document is checked for. */
export type ShapeOf<T> = { readonly [Field in keyof T]?: Shape };

export function fits(value: unknown, shape: Shape): boolean {
  if (typeof shape === "string") return value !== null && typeof value === shape;
  if (typeof shape === "function") return shape(value);
  if (Array.isArray(shape)) return Array.isArray(value) && value.every((item) => fits(item, shape[0]));
  return isFields(value) && Object.entries(shape).every(([name, inner]) => fits(value[name], inner));
}

export function optional(shape: Shape): Shape {
  return (value) => value === undefined || fits(value, shape);
}

export function oneOf(values: readonly unknown[]): Shape {
  return (value) => values.includes(value);
}

/** An object with any keys, whose values all have this shape. */
export function mapOf(shape: Shape): Shape {
  return (value) => isFields(value) && fits(Object.values(value), [shape]);
}

/** Reads a document that drover stored, less its `schemaVersion`. One of a newer format than `known` is refused. */
export function readStored<T>(path: string, known: number, shape: ShapeOf<T>): T | "missing" | "damaged" {
  const text = unlessMissing(() => readFileSync(path, "utf8"));
  if (text === undefined) return "missing";
  let document: unknown;
  try {
    document = JSON.parse(text);
  } catch {
    return "damaged";
  }
  if (!isFields(document) || typeof document.schemaVersion !== "number") return "damaged";
  const { schemaVersion, ...content } = document;
  refuseNewer(path, schemaVersion, known);
  return fits(content, shape as Shape) ? (content as T) : "damaged";
}
