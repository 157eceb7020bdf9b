import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { type Bench, DROVER, ms, race, run } from "../harness.ts";
import { commitAll, hit } from "./calls.ts";
import { type Cacher, installTaskRunners } from "./peers.ts";
import { benchFirstHit, faster, makeTree } from "./trees.ts";

/** Five packages of 400 files. */
const CHECK = "cat src/package[0-4]/*/* | cksum";

/** The same tree with nine times as many files more, which are empty since nothing reads them. */
function tenfold(bench: Bench, tree: string, files: number): string {
  const larger = `${tree}-tenfold`;
  cpSync(tree, larger, { recursive: true });
  for (let n = 0; n < 9 * files; n++) {
    const folder = `${larger}/more/package${Math.floor(n / 400)}/module${Math.floor(n / 10) % 40}`;
    if (n % 10 === 0) mkdirSync(folder, { recursive: true });
    writeFileSync(`${folder}/file${n}.ts`, "");
  }
  commitAll(bench, larger);
  return larger;
}

export default async function benchHits(bench: Bench): Promise<void> {
  const [files, rounds] = bench.quick ? [2000, 1] : [16_000, 11];
  const [tree, size] = [makeTree(bench, files, CHECK), `${files.toLocaleString("en")} files`];
  const traced = { argv: [DROVER, "memo", "--trace", "--", "sh", "-c", CHECK], env: bench.env, proof: /memo hit/ };
  const hitOf = ({ argv, env, proof }: Cacher, cwd = tree): (() => void) => {
    run(argv, { cwd, env });
    return () => hit(argv, cwd, env, proof);
  };
  const peers = installTaskRunners(bench);
  if (typeof peers === "string") bench.skip("traced hit against turbo and vp run", peers);
  else {
    const times = await race(rounds, { ours: hitOf(traced), turbo: hitOf(peers.turbo), vp: hitOf(peers.vp) });
    faster(bench, `traced hit of 2,000 files against turbo, ${size}`, times.ours, times.turbo, 4);
    faster(bench, `traced hit of 2,000 files against vp run, ${size}`, times.ours, times.vp, 1);
  }
  await benchFirstHit(bench, tree, size);
  const times = await race(2 * rounds, { small: hitOf(traced), large: hitOf(traced, tenfold(bench, tree, files)) });
  const measured = `${ms(times.large)} against ${ms(times.small)}`;
  bench.report({
    name: "that traced hit at ten times the files",
    measured,
    value: times.large / times.small,
    atMost: 1.2,
  });
}
