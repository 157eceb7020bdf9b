import { mkdirSync, rmSync } from "node:fs";
import { type Bench, DROVER, emptyProgram, freshCopy, installedPeer, ms, race, releasedPeer, run } from "./harness.ts";

/** The cost of one call, beside the released binary, the old script, an empty Bun program, flock, timeout and GNU sem. */
export default async function calls(bench: Bench): Promise<void> {
  const { scratch, oldScript, quick, report, skip } = bench;
  const own = { HOME: scratch, GOVERN_OWNER_PID: String(process.pid) };
  const rounds = quick ? 10 : 200;
  const empty = emptyProgram(bench);
  const [drover, bun] = [freshCopy(bench, DROVER), freshCopy(bench, process.execPath)];
  const released = releasedPeer(bench);
  const [sem, flock, timeout] = ["sem", "flock", "timeout"].map((name) => installedPeer(bench, name));
  const call = (...argv: string[]): string => run(argv, { env: { ...bench.env, ...own }, cwd: scratch });
  const callReleased = (...args: string[]): string =>
    run([released.program, ...args], { env: { ...released.env, ...own }, cwd: scratch });
  const old = (...args: string[]): unknown => oldScript && call(bun, oldScript, ...args);
  const govern = (...args: string[]): string => call(drover, "govern", ...args);
  mkdirSync(`${bench.env.GOVERN_DIR}`, { recursive: true });

  // Every contender is prepared by the same steps, so that none starts with warmer caches than the others.
  const lock = (): void => {
    Bun.spawnSync([drover, "govern", "lock", "db", "0"], { env: { ...bench.env, ...own } });
    Bun.spawnSync([released.program, "govern", "lock", "db", "0"], { env: { ...released.env, ...own } });
  };
  const forgetClaims = (): void => {
    for (const env of [bench.env, released.env]) rmSync(`${env.GOVERN_DIR}/claims`, { recursive: true, force: true });
  };
  const reportSpeed = (name: string, time: number, peer: number, atLeast?: number): void =>
    report({ name, measured: `${ms(time)} against ${ms(peer)}`, value: peer / time, atLeast });
  const reportOverhead = (name: string, time: number, floor: number, atMost?: number): void =>
    report({
      name: `${name}, time against an empty Bun program`,
      measured: `${ms(time)} against ${ms(floor)}`,
      value: time / floor,
      atMost,
    });

  const cases = [
    { args: ["unlock", "db"], before: lock, atMost: 1.25 },
    { args: ["claim-take", "key", "src"], before: forgetClaims, atMost: 1.25 },
    { args: ["run-bounded", "5", "true"] },
  ];
  for (const { args, before, atMost } of cases) {
    const name = `\`govern ${args.join(" ")}\``;
    const times = await race(rounds, {
      drover: { before, run: () => govern(...args) },
      released: { before, run: () => callReleased("govern", ...args) },
      old: { before, run: () => old(...args) },
      empty: { before, run: () => call(empty) },
    });
    if (oldScript) reportSpeed(`${name}, speed against the old script`, times.drover, times.old, 2.5);
    else skip(`${name}, speed against the old script`, "no --old");
    reportSpeed(`${name}, speed against the released binary`, times.drover, times.released);
    reportOverhead(name, times.drover, times.empty, atMost);
  }

  govern("unlock", "db");
  const times = await race(rounds / 4, {
    gate: () => call(drover, "gate", "--", "true"),
    released: () => callReleased("gate", "--", "true"),
    empty: () => call(empty),
    old: () => [old("slot", "0"), old("run-bounded", "5", "true"), old("unlock", "slot-1")],
    sem: () => sem && call(sem, "--will-cite", "--id", "bench", "--fg", "true"),
    flock: () => flock && call(flock, "file", "true"),
    timeout: () => timeout && call(timeout, "5", "true"),
  });
  reportOverhead("`gate -- true`", times.gate, times.empty, 2.3);
  const peers: [peer: string, time: number, program: string | undefined, atLeast?: number][] = [
    ["the released binary", times.released, released.program],
    ["the old slot, run-bounded and unlock", times.old, oldScript, 3],
    ["`sem --fg`", times.sem, sem, 8],
    ["`flock`", times.flock, flock],
    ["`timeout`", times.timeout, timeout],
  ];
  for (const [peer, time, program, atLeast] of peers) {
    const name = `\`gate -- true\`, speed against ${peer}`;
    if (program) reportSpeed(name, times.gate, time, atLeast);
    else skip(name, "not there");
  }
}
