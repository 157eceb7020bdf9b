import { copyFileSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { releasedFolder, unpack } from "./released.ts";
import type { Release } from "./releases.ts";
import { type Result, runTests } from "./run-tests.ts";

/** A release's test files that start the binary. */
export function commandLineTests(release: Release): string[] {
  const files = [...new Bun.Glob("test/**/*.test.ts").scanSync({ cwd: releasedFolder(release) })];
  return files.filter((file) => !release.withoutBinary.files.includes(file)).sort();
}

/** Runs some of a release's test files, unchanged, in a copy of that release whose `dist/drover` is `binary`. */
export async function runOldTests(release: Release, files: string[], binary: string): Promise<Result[]> {
  const root = realpathSync(mkdtempSync(`${tmpdir()}/drover-old-tests-`));
  try {
    unpack(release, root);
    symlinkSync(`${releasedFolder(release)}/node_modules`, `${root}/node_modules`);
    mkdirSync(`${root}/dist`);
    copyFileSync(binary, `${root}/dist/drover`);
    // Some tests call scripts that run setup, which must not build the old source over the binary.
    writeFileSync(`${root}/scripts/setup`, "#!/bin/sh\n");
    const leftOut = release.withoutBinary.tests.map((test) => `(?!${RegExp.escape(test)}$)`).join("");
    return await runTests({ root, files, flags: [`--test-name-pattern=^${leftOut}`] });
  } finally {
    rmSync(root, { recursive: true, force: true });
  }
}
