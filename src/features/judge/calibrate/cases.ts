import { z } from "zod";
import { errorMessage, usageError } from "../../../os/errors.ts";
import { readText } from "../../../os/files.ts";
import { MB } from "../../../os/units.ts";

export interface Case {
  id: string;
  task: string;
  a: string;
  b: string;
  better: "a" | "b";
}

const LIMITS = { bytes: 64 * MB, cases: 10_000 };
const SHAPE = 'each line is {"id": …, "task": "…", "a": "…", "b": "…", "better": "a" or "b"}';

function parseCases(text: string, path: string): Case[] {
  const field = z.string("must be text");
  const schema = z.object(
    {
      id: z.union([z.string(), z.number()], "must be text or a number").transform(String),
      task: field,
      a: field,
      b: field,
      better: z
        .string('must be "a" or "b"')
        .trim()
        .toLowerCase()
        .pipe(z.enum(["a", "b"], 'must be "a" or "b"')),
    },
    "must be an object",
  );
  const cases: Case[] = [];
  const lineOfId = new Map<string, number>();
  for (const [index, line] of text.split("\n").entries()) {
    if (line.trim() === "") continue;
    const place = `${path}, line ${index + 1}`;
    let value: unknown;
    try {
      value = JSON.parse(line);
    } catch (error) {
      throw usageError(`${place} is not JSON: ${errorMessage(error)}`, `${SHAPE}, in UTF-8`);
    }
    const { data, error } = schema.safeParse(value);
    if (!data) {
      const [issue] = error.issues;
      throw usageError(
        `${place}: ${issue?.path.length ? `"${issue.path.join(".")}"` : "a case"} ${issue?.message}`,
        SHAPE,
      );
    }
    const earlier = lineOfId.get(data.id);
    if (earlier) throw usageError(`${place}: the id "${data.id}" is also on line ${earlier}`, "give each case its own");
    lineOfId.set(data.id, index + 1);
    if (cases.push(data) > LIMITS.cases) {
      throw usageError(`${path} has more than the limit of ${LIMITS.cases} cases`, "calibrate on a sample");
    }
  }
  if (cases.length === 0) throw usageError(`${path} has no cases`, SHAPE);
  return cases;
}

export function readCases(path: string): Case[] {
  return parseCases(readText(path, "the cases file", LIMITS.bytes), path);
}
