import * as z from "zod/mini";
import { errorMessage, usageError } from "../os/errors.ts";
import { readText } from "../os/files.ts";
import { exists } from "../os/small-files.ts";
import { MB, parseDuration, parseSize } from "../os/units.ts";
import { type CheckDefinition, CONFIG_FILE } from "./check-definition.ts";

export interface ProjectConfig {
  checks: CheckDefinition[];
  hook: { heavy: string[]; light: string[]; stopChecks: boolean };
}

const MOST = { bytes: MB, checks: 200 };

/** Text that `parse` can read, or a number that it can read as text. */
function measure(parse: (text: string) => number | undefined, wanted: string) {
  const readable = z.custom<string | number>(
    (value) => ["string", "number"].includes(typeof value) && parse(String(value)) !== undefined,
    `needs ${wanted}`,
  );
  return z.optional(
    z.pipe(
      readable,
      z.transform((value) => parse(String(value))),
    ),
  );
}

function fileSchema() {
  const text = (wanted: string) =>
    z.string(wanted).check(z.refine((value) => value.trim() !== "" && !value.includes("\0"), wanted));
  const listWanted = "needs a string or a list of strings, none of them empty";
  const oneOrMany = z.union([text(listWanted), z.array(text(listWanted))], listWanted);
  const list = z.optional(
    z.pipe(
      oneOrMany,
      z.transform((value) => [value].flat()),
    ),
  );
  const flag = z.optional(z.boolean("needs true or false, without quotes"));
  const duration = measure(parseDuration, 'a duration such as 90, "30s" or "10m"');
  const size = measure(parseSize, 'a size with its unit, such as "512M" or "4G"');
  const runWanted = "needs a command: a shell line, or a list of a program and its arguments";
  const table = <Shape extends z.core.$ZodLooseShape>(shape: Shape) =>
    z.strictObject(shape, {
      error: (issue) =>
        issue.code === "unrecognized_keys"
          ? `has the unknown key "${issue.keys[0]}"; its keys are ${Object.keys(shape).join(", ")}`
          : "needs to be a table",
    });
  const check = table({
    run: z.union([text(runWanted), z.tuple([text(runWanted)], z.string())], runWanted),
    label: z.optional(text("needs a name")),
    timeout: duration,
    wait: duration,
    mem: size,
    lock: list,
    "no-slot": flag,
    grace: duration,
    "max-mem": size,
    "keep-strays": flag,
    memo: flag,
    input: list,
    output: list,
    env: list,
    ttl: duration,
    "when-changed": list,
  });
  return table({
    checks: z.optional(z.record(z.string(), check, "needs a table for each check, such as [checks.types]")),
    hook: z.optional(table({ heavy: list, light: list, "stop-checks": flag })),
  });
}

type CheckTable = NonNullable<z.infer<ReturnType<typeof fileSchema>>["checks"]>[string];

function toDefinition(path: string, name: string, table: CheckTable): CheckDefinition {
  const refuse = (problem: string, hint: string): never => {
    throw usageError(`${path}: checks.${name} ${problem}`, hint);
  };
  const memoised = table.memo ?? table.input !== undefined;
  const stray = (["input", "output", "env", "ttl"] as const).find((key) => table[key] !== undefined);
  if (!memoised && stray) refuse(`has ${stray}, which is for the memo`, `set memo = true, or remove ${stray}`);
  if (table["when-changed"]?.length === 0)
    refuse("has an empty when-changed, so it would never run", "remove that line");
  return {
    name,
    run: table.run,
    label: table.label,
    timeoutMs: table.timeout,
    waitMs: table.wait,
    memBytes: table.mem,
    locks: table.lock,
    noSlot: table["no-slot"],
    graceMs: table.grace,
    maxMemBytes: table["max-mem"],
    keepStrays: table["keep-strays"],
    memo: memoised
      ? { inputs: table.input ?? [], outputs: table.output ?? [], env: table.env ?? [], ttlMs: table.ttl }
      : undefined,
    whenChanged: table["when-changed"],
  };
}

/** `path` is how errors call the file. */
export function parseProjectConfig(text: string, path: string): ProjectConfig {
  let document: unknown;
  try {
    document = Bun.TOML.parse(text);
  } catch (error) {
    throw usageError(
      `${path} is not valid TOML: ${error instanceof RangeError ? "it is nested too deeply" : errorMessage(error)}`,
    );
  }
  const parsed = fileSchema().safeParse(document);
  if (!parsed.success) {
    // A mistyped key also makes a required one missing, and is the cause.
    const { issues } = parsed.error;
    const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0];
    throw usageError(`${path}${issue?.path.length ? `: ${issue.path.join(".")}` : ""} ${issue?.message}`);
  }
  const { checks = {}, hook = {} } = parsed.data;
  if (Object.keys(checks).length > MOST.checks) throw usageError(`${path} has more than ${MOST.checks} checks`);
  if (Object.hasOwn((document as { checks?: object }).checks ?? {}, "__proto__")) {
    throw usageError(`${path}: a check cannot be named __proto__`);
  }
  return {
    checks: Object.entries(checks).map(([name, table]) => toDefinition(path, name, table)),
    hook: { heavy: hook.heavy ?? [], light: hook.light ?? [], stopChecks: hook["stop-checks"] ?? false },
  };
}

/** Undefined if the project has no drover.toml. */
export function readProjectConfig(root: string): ProjectConfig | undefined {
  const path = `${root}/${CONFIG_FILE}`;
  return exists(path) ? parseProjectConfig(readText(path, "the file", MOST.bytes), path) : undefined;
}
