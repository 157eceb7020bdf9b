import { mkdirSync, writeFileSync } from "node:fs";
import { type Bench, run } from "../harness.ts";
import { hit } from "./calls.ts";

const VERSIONS = { turbo: "2.11.14", wireit: "0.15.0", "vite-plus": "1.11.1" };
const QUIET = {
  TURBO_TELEMETRY_DISABLED: "1",
  DO_NOT_TRACK: "1",
  TURBO_NO_UPDATE_NOTIFIER: "1",
  npm_config_update_notifier: "false",
  WIREIT_CACHE: "local",
  WIREIT_LOGGER: "simple",
};

/** Gives each peer one task, with its default inputs. */
export function writePeerSettings(tree: string, check = "true"): void {
  const files = {
    "package.json": {
      name: "tree",
      packageManager: "npm@10.0.0",
      scripts: { check, wired: "wireit" },
      wireit: { wired: { command: "true", files: ["src/**", "*.json"], output: [] } },
    },
    "package-lock.json": { name: "tree", lockfileVersion: 3, packages: { "": { name: "tree" } } },
    "turbo.json": { remoteCache: { enabled: false }, tasks: { check: {} } },
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(`${tree}/${name}`, JSON.stringify(content));
  writeFileSync(`${tree}/.gitignore`, ".turbo\n.wireit\n.env\nnode_modules\n");
}

/** Gives the folder that the packages are installed in, and the environment to run them in; or why that failed. */
function install(bench: Bench, names: (keyof typeof VERSIONS)[]): { folder: string; env: Bench["env"] } | string {
  if (!Bun.which("node") || !Bun.which("npm")) return "they need node and npm";
  const folder = `${bench.scratch}/peers`;
  mkdirSync(folder);
  const dependencies = Object.fromEntries(names.map((name) => [name, VERSIONS[name]]));
  writeFileSync(`${folder}/package.json`, JSON.stringify({ dependencies }));
  const install = Bun.spawnSync([process.execPath, "install", "--ignore-scripts"], { cwd: folder, env: bench.env });
  if (!install.success) return "they could not be installed";
  return {
    folder,
    env: { ...bench.env, ...QUIET, XDG_CONFIG_HOME: `${folder}/config`, XDG_DATA_HOME: `${folder}/data` },
  };
}

/** Peers are called without the launchers that their users go through: turbo's own binary, and wireit without npm. */
function turboCall(folder: string): string[] {
  const [binary] = new Bun.Glob("node_modules/@turbo/*/bin/turbo").scanSync({ cwd: folder, absolute: true });
  return [binary, "run", "check", "--cache=local:rw", "--no-update-notifier", `--cache-dir=${folder}/turbo-cache`];
}

export interface Cacher {
  argv: string[];
  env: Bench["env"];
  /** What it prints for a hit. */
  proof: RegExp;
}

/** How turbo and `vp run` each run a tree's `check` script, with one cache for all trees; or why they cannot. */
export function installTaskRunners(bench: Bench): Record<"turbo" | "vp", Cacher> | string {
  const installed = install(bench, ["turbo", "vite-plus"]);
  if (typeof installed === "string") return installed;
  const { folder, env } = installed;
  if (!Bun.semver.satisfies(run(["node", "--version"], { env }).trim(), ">=22.18"))
    return "vp needs Node 22.18 or later";
  const vp = ["node", `${folder}/node_modules/vite-plus/bin/vp`, "run", "--cache", "check"];
  return {
    turbo: { argv: turboCall(folder), env, proof: /cache hit/ },
    vp: { argv: vp, env: { ...env, VITE_CACHE_PATH: `${folder}/vp-cache` }, proof: /cache hit/ },
  };
}

/** Installs the peers and fills their caches. Gives a hit of each, or the reason why there is none. */
export function preparePeers(bench: Bench, tree: string): Record<"turbo" | "wireit", () => void> | string {
  const installed = install(bench, ["turbo", "wireit"]);
  if (typeof installed === "string") return installed;
  const { folder, env } = installed;
  const [turbo, wireit] = [turboCall(folder), ["node", `${folder}/node_modules/wireit/bin/wireit.js`]];
  const asFromNpm = {
    ...env,
    npm_lifecycle_event: "wired",
    npm_package_json: `${tree}/package.json`,
    npm_config_user_agent: "npm/10.0.0",
  };
  run(turbo, { cwd: tree, env });
  run(wireit, { cwd: tree, env: asFromNpm });
  return {
    turbo: () => hit(turbo, tree, env, /cache hit/),
    wireit: () => hit(wireit, tree, asFromNpm, /Already fresh/),
  };
}
