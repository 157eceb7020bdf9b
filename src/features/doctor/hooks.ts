import { withSettings } from "../agents/settings-file.ts";
import { describeHook } from "../agents/settings-text.ts";
import type { Health } from "./diagnosis.ts";

export interface SettingsPlace {
  path: string;
  /** The command that puts the hook there. */
  install: string;
}

const HEAVY_EVENT = { hook_event_name: "PreToolUse", cwd: "/", tool_name: "Bash", tool_input: { command: "tsc" } };

/** Only the drover on the PATH, or this one, is run: a project's settings may name any program. */
function answersEvents(program: string): boolean {
  const found = Bun.which(program);
  if (!found) return false;
  if (program !== "drover" && found !== process.execPath) return true;
  const stdin = Buffer.from(JSON.stringify(HEAVY_EVENT));
  const env = { ...process.env, GOVERN_DISABLE: undefined };
  return Bun.spawnSync([found, "hook"], { stdin, env, timeout: 10_000 }).stdout.includes(" gate ");
}

export function checkHooks(places: readonly SettingsPlace[]): Health {
  const described = places.map((place) => ({ ...place, ...withSettings(place.path, describeHook) }));
  const installed = described.filter(({ programs }) => programs.length > 0);
  if (installed.length === 0) return { status: "warn", detail: "not installed", fix: "drover hook install --user" };
  for (const { path, programs, install } of installed) {
    const broken = programs.find((program) => !answersEvents(program));
    if (broken) return { status: "fail", detail: `${path} calls ${broken}, which does not answer`, fix: install };
  }
  const { path, missing, install } = installed[0] as (typeof installed)[number];
  const unheard = missing.filter((event) => installed.every((place) => place.missing.includes(event)));
  if (unheard.length > 0) return { status: "warn", detail: `${path} lacks ${unheard.join(", ")}`, fix: install };
  return { status: "ok", detail: [...new Set(installed.map((place) => place.path))].join(", ") };
}
