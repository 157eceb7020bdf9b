import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { resolve } from "node:path";
import { FIRST_RELEASE, type Release } from "./releases.ts";

export const PROJECT: string = resolve(import.meta.dir, "../..");
const CACHE = `${PROJECT}/dist/released`;

function run(argv: string[], cwd: string, stdin?: Uint8Array): Uint8Array {
  // A release's setup installs its own pinned Bun, and needs some Bun on the PATH to do that.
  const env = { ...process.env, PATH: `${PROJECT}/node_modules/.bin:${process.env.PATH}` };
  const result = Bun.spawnSync(argv, { cwd, env, stdin });
  if (!result.success) throw new Error(`${argv.join(" ")} failed:\n${result.stderr}`);
  return result.stdout;
}

/** Writes a release's tracked files into a folder that exists. */
export function unpack({ version, commit }: Release, folder: string): void {
  if (!Bun.spawnSync(["git", "cat-file", "-e", commit], { cwd: PROJECT }).success) {
    throw new Error(`release ${version} is commit ${commit}, which this clone lacks; run git fetch --unshallow`);
  }
  run(["tar", "-xf", "-"], folder, run(["git", "archive", commit], PROJECT));
}

/** The folder with a release's files, packages and binary. The first call builds it. */
export function releasedFolder(release: Release = FIRST_RELEASE): string {
  const folder = `${CACHE}/${release.commit}`;
  if (existsSync(`${folder}/dist/drover`)) return folder;
  mkdirSync(CACHE, { recursive: true });
  const partial = mkdtempSync(`${folder}.partial-`);
  try {
    unpack(release, partial);
    run([`${partial}/scripts/setup`], partial);
    renameSync(partial, folder);
  } catch (error) {
    // The rename fails if another caller finished the same build first.
    if (!existsSync(`${folder}/dist/drover`)) throw error;
  } finally {
    rmSync(partial, { recursive: true, force: true });
  }
  return folder;
}

/** The path of a release's binary. The first call builds it. */
export function releasedBinary(release: Release = FIRST_RELEASE): string {
  return `${releasedFolder(release)}/dist/drover`;
}
