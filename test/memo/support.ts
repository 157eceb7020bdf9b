import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { whyNoTracing } from "../../src/memo/trace/availability.ts";
import { type Sandbox, until } from "../support/sandbox.ts";

export const sha256 = (content) => Bun.SHA256.hash(content, "hex");

/** A shell command that counts its runs outside the work tree. */
export function counted(box: Sandbox, script = "true") {
  return ["sh", "-c", `echo >> '${box.root}/runs'; ${script}`];
}

export function runs(box: Sandbox) {
  return existsSync(`${box.root}/runs`) ? readFileSync(`${box.root}/runs`).length : 0;
}

/** Shell text that waits until the test calls `release`. */
export function held(box: Sandbox, name = "go") {
  return `until [ -e '${box.root}/${name}' ]; do sleep 0.02; done`;
}

export function release(box: Sandbox, name = "go") {
  writeFileSync(`${box.root}/${name}`, "");
}

export function started(box: Sandbox, count = 1) {
  return until(`run ${count}`, () => runs(box) >= count);
}

export function cacheFiles(box: Sandbox, folder: string, ending = "") {
  const path = join(box.env.DROVER_HOME, "cache", folder);
  const names = existsSync(path) ? readdirSync(path) : [];
  return names.filter((name) => name.endsWith(ending)).map((name) => join(path, name));
}

/** Waits until a file is old enough for its hash to be cached. */
export function settled(path: string) {
  return until("the file to age", () => Date.now() - statSync(path).ctimeMs > 40);
}

/** As root, drops the right to ignore file modes. Undefined where that cannot be done. */
export const OBEYS_MODES =
  process.getuid() !== 0
    ? []
    : Bun.which("setpriv") && Bun.spawnSync(["setpriv", "--bounding-set=-all", "true"]).success
      ? ["setpriv", "--bounding-set=-all"]
      : undefined;

export const CAN_TRACE = whyNoTracing() === undefined;
