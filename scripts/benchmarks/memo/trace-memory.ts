import { linkSync, mkdirSync, writeFileSync } from "node:fs";
import { type Bench, DROVER } from "../harness.ts";
import { peakMb } from "./calls.ts";

const PER_FOLDER = 500;

export default async function benchMemory(bench: Bench): Promise<void> {
  const { env } = bench;
  const tree = `${bench.scratch}/tree`;
  let made = 0;
  for (const paths of bench.quick ? [5000] : [500_000, 650_000]) {
    for (; made < paths; made++) {
      const folder = `${tree}/packages/package-${Math.floor(made / PER_FOLDER)}/source`;
      // Hard links, since that many inodes take minutes to make.
      if (made % PER_FOLDER > 0) linkSync(`${folder}/first.ts`, `${folder}/module-${made}.ts`);
      else writeFileSync(`${mkdirSync(folder, { recursive: true }) && folder}/first.ts`, `${made}`);
    }
    const args = ["memo", "--trace", "--", "find", "packages", "-size", "+1M"];
    const { mb } = await peakMb(args, tree, env);
    const isStored = Bun.spawnSync([DROVER, ...args.toSpliced(1, 0, "--probe")], { cwd: tree, env }).success;
    const name = `memory while tracing ${paths.toLocaleString("en")} paths`;
    bench.report({ name, measured: isStored ? "stored" : "run, and not stored", value: mb, unit: " MB", atMost: 200 });
  }
}
