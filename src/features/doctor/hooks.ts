import { say } from "../../cli/output.ts";
import { governorSettings } from "../../config/governor.ts";
import { variable } from "../../config/variables.ts";
import { AGENT_CLIS, type AgentCli, isUnder } from "../../governor/sessions/agent-clis.ts";
import { strings } from "../../os/json.ts";
import { mentionsProgram } from "../agents/heavy/quick-look.ts";
import { geminiSandboxWarning, INSTALLATIONS, settingsFolder } from "../agents/install/clis.ts";
import { checkLayout, type Handler, type HookFile, NO_SETTINGS, ownHandlers } from "../agents/install/handlers.ts";
import { jsonAt } from "../agents/install/json-text.ts";
import { withSettingsFile } from "../agents/install/settings-file.ts";
import { tomlAt } from "../agents/install/toml-text.ts";
import { hasShims } from "../agents/shims/places.ts";
import type { Health } from "./diagnosis.ts";

/** One file in which a CLI may have drover's hook. */
interface HookPlace {
  cli: AgentCli;
  path: string;
  /** The command that puts the hook there. */
  install: string;
  text: string;
  isInstalled: boolean;
  layout?: HookFile;
  handlers: Handler[];
}

const HEAVY_EVENT = { hook_event_name: "PreToolUse", cwd: "/", tool_name: "Bash", tool_input: { command: "tsc" } };

function placesOf(cli: AgentCli, queueFolder: string): HookPlace[] {
  const places = [true, false].map((user) => {
    const { files, hookFile: layout } = INSTALLATIONS[cli]({ user, queueFolder });
    const install = `drover hook install${user ? " --user" : ""}${cli === "claude" ? "" : ` --for ${cli}`}`;
    return { cli, path: files[0]?.path ?? "", install, layout };
  });
  const local = places[1]?.path.replace(/json$/, "local.json");
  if (cli === "claude" && local)
    places.push({ cli, path: local, install: `correct the hook in ${local}`, layout: places[1]?.layout });
  return places.map((place) =>
    withSettingsFile(place.path, NO_SETTINGS, (text) => {
      // A fault in the settings of a CLI that drover has no part in is not drover's to report.
      const layout = cli === "claude" || text.includes("drover") ? place.layout : undefined;
      if (layout) checkLayout(text, layout);
      const handlers = layout ? ownHandlers(text) : [];
      return {
        ...place,
        layout,
        text,
        handlers,
        isInstalled: place.layout ? handlers.length > 0 : text.includes(`--for ${cli}`),
      };
    }),
  );
}

/** Only the drover on the PATH, or this one, is run: a project's settings may name any program. */
function answersEvents(program: string): boolean {
  const found = Bun.which(program);
  if (!found) return false;
  if (program !== "drover" && found !== process.execPath) return true;
  const stdin = Buffer.from(JSON.stringify(HEAVY_EVENT));
  return Bun.spawnSync([found, "hook"], { stdin, env: { HOME: variable("HOME") }, timeout: 10_000 }).stdout.includes(
    " gate ",
  );
}

/** Without the shims the hook changes the command line, and so the line that Claude Code's rules are matched against. */
function permissionWarning(places: readonly HookPlace[]): Health | undefined {
  const handlers = places.flatMap((place) => place.handlers);
  if (!handlers.some(({ event }) => event === "PreToolUse")) return undefined;
  const rules = (kind: string): string[] => places.flatMap(({ text }) => strings(jsonAt(text, ["permissions", kind])));
  const open = rules("allow").find((rule) => /^Bash\(drover gate(:| [^-]*)\*/.test(rule));
  if (open)
    return {
      status: "warn",
      detail: `the permission rule ${open} allows every command`,
      fix: "remove it; the shims need no rule",
    };
  const install = "run drover hook install, without --rewrite, and start a new session";
  const rule = ["deny", "ask", "allow"]
    .flatMap(rules)
    .find((text) => text.startsWith("Bash(") && mentionsProgram(text, []));
  const rewrites = handlers.some(({ command }) => command.endsWith("--rewrite"));
  const lacksShims =
    !handlers.some(({ event }) => event === "SessionStart") || (isUnder("claude", process.env) && !hasShims(undefined));
  if (!rewrites && !(rule && lacksShims)) return undefined;
  const detail = `in a session without the shims, permission rules${rule ? ` such as ${rule}` : ""} do not match gated commands`;
  return { status: "warn", detail, fix: install };
}

function sandboxWarning(cli: AgentCli, places: readonly HookPlace[], queueFolder: string): Health | undefined {
  const values = (...keys: readonly string[]): unknown[] =>
    places.flatMap(({ layout, text }) => (layout && jsonAt(text, keys)) || []);
  const { path, install, layout } = places.find(({ isInstalled }) => isInstalled) as HookPlace;
  if (cli === "codex") {
    const trusted = withSettingsFile(`${settingsFolder(cli, true)}/config.toml`, "", (text) =>
      tomlAt(text, ["hooks", "state"]),
    );
    if (Object.keys(Object(trusted)).some((key) => key.startsWith(path))) return undefined;
    return { status: "warn", detail: `Codex has not been told to trust ${path}`, fix: "start codex and enter /hooks" };
  }
  if (cli === "gemini") {
    const detail = places.map(({ layout, text }) => layout && geminiSandboxWarning(text)).find(Boolean);
    return detail ? { status: "warn", detail, fix: "turn that sandbox off if they must" } : undefined;
  }
  if (values("sandbox", "enabled").length === 0 || values(...(layout?.sandbox?.keys ?? [])).includes(queueFolder))
    return undefined;
  return { status: "warn", detail: "Claude Code's sandbox cannot write to the queue", fix: install };
}

function missingEvents(places: readonly HookPlace[]): Health | undefined {
  const { path, install, layout } = places.find(({ isInstalled }) => isInstalled) as HookPlace;
  const heard = places.flatMap(({ handlers }) => handlers.map(({ event }) => event));
  const unheard = Object.keys(layout?.events ?? {}).filter((event) => !heard.includes(event));
  return unheard.length > 0
    ? { status: "warn", detail: `${path} lacks ${unheard.join(", ")}`, fix: install }
    : undefined;
}

export function checkHooks(): Health {
  const queueFolder = governorSettings(say).folder;
  const used = AGENT_CLIS.map((cli) => ({ cli, places: placesOf(cli, queueFolder) })).filter(({ places }) =>
    places.some(({ isInstalled }) => isInstalled),
  );
  const installed = used.flatMap(({ places }) => places).filter(({ isInstalled }) => isInstalled);
  if (installed.length === 0) return { status: "warn", detail: "not installed", fix: "drover hook install --user" };
  for (const { path, handlers, install } of installed) {
    const broken = [...new Set(handlers.map(({ program }) => program))].find((program) => !answersEvents(program));
    if (broken) return { status: "fail", detail: `${path} calls ${broken}, which does not answer`, fix: install };
  }
  const warnings = used.map(
    ({ cli, places }) =>
      (cli === "claude" ? permissionWarning(places) : undefined) ??
      missingEvents(places) ??
      sandboxWarning(cli, places, queueFolder),
  );
  return warnings.find(Boolean) ?? { status: "ok", detail: [...new Set(installed.map(({ path }) => path))].join(", ") };
}
