import {
  applyEdits,
  type JSONPath,
  modify,
  type ParseError,
  parse,
  printParseErrorCode,
} from "jsonc-parser/lib/esm/main.js";
import { usageError } from "../../os/errors.ts";
import { isFields } from "../../os/json.ts";
import { plainWords } from "../../os/shell/words.ts";
import { EDIT_TOOLS } from "./events.ts";

interface Group {
  matcher?: string;
  hooks: { type?: string; command?: unknown; timeout?: number }[];
}

type Hooks = Record<string, Group[]>;

/** SessionEnd gets no timeout of its own, which would lengthen every exit's budget. */
const EVENTS: Record<string, { matcher?: string; timeout?: number }> = {
  PreToolUse: { matcher: ["Bash", ...EDIT_TOOLS].join("|"), timeout: 10 },
  SessionStart: { timeout: 10 },
  SessionEnd: {},
  Stop: { timeout: 60 },
};

/** The program, if this handler is a plain call of `drover hook`. */
function droverOf(handler: Group["hooks"][number] | null): string | undefined {
  const [program = "", ...args] = (typeof handler?.command === "string" && plainWords(handler.command)) || [];
  return /(^|\/)drover[^/]*$/.test(program) && /^hook( --rewrite)?$/.test(args.join(" ")) ? program : undefined;
}

function parseStrictly(text: string): unknown {
  const errors: ParseError[] = [];
  parse(text, errors, { disallowComments: true });
  const [first] = errors;
  if (!first) return JSON.parse(text);
  const line = text.slice(0, first.offset).split("\n").length;
  const cause = printParseErrorCode(first.error).replace(/\B[A-Z]/g, " $&");
  throw usageError(`it is not valid JSON: ${cause.toLowerCase()} at line ${line}`);
}

function hooksIn(text: string): Hooks {
  const settings = parseStrictly(text);
  if (!isFields(settings)) throw usageError("it does not hold a JSON object");
  const { hooks = {} } = settings;
  if (!isFields(hooks)) throw usageError(`its "hooks" is not an object`);
  for (const [event, groups] of Object.entries(hooks)) {
    if (Object.hasOwn(EVENTS, event) && !Array.isArray(groups)) throw usageError(`its hooks.${event} is not a list`);
  }
  return hooks as Hooks;
}

/** Each of drover's handlers, by its place. */
function ownHandlers(hooks: Hooks): { event: string; group: number; index: number; program: string }[] {
  return Object.keys(EVENTS).flatMap((event) =>
    (hooks[event] ?? []).flatMap((entry, group) =>
      (Array.isArray(entry?.hooks) ? entry.hooks : []).flatMap((handler, index) => {
        const program = droverOf(handler);
        return program ? [{ event, group, index, program }] : [];
      }),
    ),
  );
}

/** Sets or removes one value, and leaves the rest of the text as it is. */
function edit(text: string, path: JSONPath, value: unknown): string {
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const formattingOptions = { insertSpaces: indent[0] === " ", tabSize: indent.length };
  const edited = applyEdits(text, modify(text, path, value, { formattingOptions }));
  // The editor changes the first of two equal keys, and Claude Code reads the last.
  if (Bun.deepEquals(JSON.parse(edited), JSON.parse(text))) throw usageError("it has a key twice in its hooks");
  return edited;
}

function withoutHandlers(text: string, events: readonly string[]): string {
  const hooks = hooksIn(text);
  const found = ownHandlers(hooks).find(({ event }) => events.includes(event));
  if (!found) return text;
  const { event, group, index } = found;
  const path = ["hooks", event, group, "hooks", index];
  // What would be left empty goes too.
  const sizes = [hooks[event]?.[group]?.hooks.length, hooks[event]?.length, Object.keys(hooks).length];
  const depth = [5, 3, 2][sizes.findIndex((size) => size !== 1)] ?? 1;
  return withoutHandlers(edit(text, path.slice(0, depth), undefined), events);
}

export function withoutHook(text: string): string {
  return withoutHandlers(text, Object.keys(EVENTS));
}

/** The settings with exactly one handler of drover's for each event. One that is already right stays where it is. */
export function withHook(original: string, command: string): string {
  let text = original;
  for (const [event, { matcher, timeout }] of Object.entries(EVENTS)) {
    const hooks = hooksIn(text);
    const [own, ...others] = ownHandlers(hooks).filter((handler) => handler.event === event);
    const entry = own && hooks[event]?.[own.group];
    if (entry && entry.matcher === matcher && others.length === 0) {
      if (entry.hooks[own.index]?.command === command) continue;
      text = edit(text, ["hooks", event, own.group, "hooks", own.index, "command"], command);
    } else {
      const group = { matcher, hooks: [{ type: "command", command, timeout }] };
      text = edit(withoutHandlers(text, [event]), ["hooks", event, -1], group);
    }
  }
  return text;
}

/** The programs that drover's handlers call, and the events that have none. */
export function describeHook(text: string): { programs: string[]; missing: string[] } {
  const handlers = ownHandlers(hooksIn(text));
  return {
    programs: [...new Set(handlers.map(({ program }) => program))],
    missing: Object.keys(EVENTS).filter((name) => !handlers.some(({ event }) => event === name)),
  };
}
