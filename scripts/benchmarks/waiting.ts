import { mkdirSync } from "node:fs";
import { type Bench, DROVER, freshCopy, installedPeer, median, ms, releasedPeer, shuffled } from "./harness.ts";
import { cpuMs, endAll, PUPPET, peakResidentMb, start } from "./holders.ts";

const WAITERS = 3;
const RELEASED_GATE = "the released binary's";
/** Long enough for any contender to have started and queued, since only drover says when it has. */
const ARRIVAL_GAP_MS = 350;

/** Gives the time from one command's end to the next one's start, and whether they started in order of arrival. */
async function handOff(argv: string[], env: Record<string, string>): Promise<{ times: number[]; inOrder: boolean }> {
  const all = [start(argv, env)];
  await all[0].started;
  while (all.length <= WAITERS) {
    all.push(start(argv, env));
    // The uneven part keeps releases out of step with a poller's period.
    await Bun.sleep(ARRIVAL_GAP_MS * (1 + Math.random()));
  }
  const order = [all[0]];
  const times: number[] = [];
  while (order.length < all.length) {
    const released = performance.now();
    order.at(-1)?.child.stdin.end();
    const next = await Promise.race(
      all.filter((one) => !order.includes(one)).map((one) => one.started.then(() => one)),
    );
    times.push((await next.started) - released);
    order.push(next);
    await Bun.sleep(100 * (1 + Math.random()));
  }
  order.at(-1)?.child.stdin.end();
  await Promise.all(all.map(({ child }) => child.exited));
  return { times, inOrder: order.every((one, index) => one === all[index]) };
}

async function compareHandOffs(bench: Bench, env: Record<string, string>): Promise<void> {
  const { scratch, oldScript, quick, report, skip } = bench;
  const shim = (program: string[], take: string, name: string) => {
    const govern = program.map((word) => Bun.$.escape(word)).join(" ");
    const script = `export GOVERN_OWNER_PID=$$; ${govern} ${take} >/dev/null; echo; read -r line; ${govern} unlock ${name}`;
    return ["sh", "-c", script];
  };
  const drover = freshCopy(bench, DROVER);
  const released = releasedPeer(bench);
  const old = oldScript && [freshCopy(bench, process.execPath), oldScript];
  const [flock, sem] = [installedPeer(bench, "flock"), installedPeer(bench, "sem")];
  const contenders = Object.entries({
    "`gate`": [drover, "gate", "--", ...PUPPET],
    [RELEASED_GATE]: [released.program, "gate", "--", ...PUPPET],
    "`govern lock`": shim([drover, "govern"], "lock db 60", "db"),
    "the old slot": old && shim(old, "slot 60", "slot-1"),
    "the old lock": old && shim(old, "lock db 60", "db"),
    "`flock`": flock && [flock, `${scratch}/file`, ...PUPPET],
    "`sem --fg`": sem && [sem, "--will-cite", "--id", "bench", "--fg", "--tty", "-q", ...PUPPET],
  }).flatMap(([name, argv]) => (argv ? [{ name, argv, times: [] as number[], inOrder: 0 }] : []));
  const rounds = quick ? 1 : 6;
  for (let round = 0; round < rounds; round++) {
    for (const contender of shuffled(contenders)) {
      const { GOVERN_DIR, DROVER_HOME } = contender.name === RELEASED_GATE ? released.env : env;
      const { times, inOrder } = await handOff(contender.argv, { ...env, GOVERN_DIR, DROVER_HOME });
      contender.times.push(...times);
      contender.inOrder += Number(inOrder);
    }
  }
  const pairs = [
    ["`gate`", RELEASED_GATE, 2],
    ["`gate`", "the old slot", 25],
    ["`govern lock`", "the old lock", 25],
    ["`gate`", "`sem --fg`"],
    ["`gate`", "`flock`"],
  ] as const;
  for (const [ours, theirs, atLeast] of pairs) {
    const [own, peer] = [ours, theirs].map((name) => contenders.find((contender) => contender.name === name));
    const name = `Hand-off, speed of ${ours} against ${theirs}`;
    if (!own || !peer) {
      skip(name, "not there");
      continue;
    }
    const order = `in order in ${own.inOrder} and ${peer.inOrder} of ${rounds} rounds`;
    const measured = `${ms(median(own.times))} against ${ms(median(peer.times))}; ${order}`;
    report({ name, measured, value: median(peer.times) / median(own.times), atLeast });
  }
}

async function measureFootprint({ quick, report }: Bench, env: Record<string, string>): Promise<void> {
  const roles = ["A supervising gate", "The first waiter", "A waiter behind it"];
  const gates = [];
  for (const _ of roles) {
    gates.push(start([DROVER, "gate", "--", ...PUPPET], env));
    await Promise.race([gates.at(-1)?.started, gates.at(-1)?.spoke]);
  }
  const spanMs = quick ? 2000 : 31_000;
  const before = gates.map(cpuMs);
  await Bun.sleep(spanMs);
  for (const [index, gate] of gates.entries()) {
    const used = cpuMs(gate) - before[index];
    const measured = `${ms(used)} in ${spanMs / 1000} s`;
    report({ name: `${roles[index]}, share of a core`, measured, value: (100 * used) / spanMs, unit: "%", atMost: 1 });
    report({
      name: `${roles[index]}, resident memory`,
      measured: "peak",
      value: peakResidentMb(gate),
      unit: " MB",
      atMost: 40,
    });
  }
  await endAll(gates);
}

/** How quickly a turn passes on, and what holding or waiting costs. */
export default async function waiting(bench: Bench): Promise<void> {
  const env = { ...bench.env, HOME: bench.scratch, GOVERN_MAX_GATES: "1" };
  mkdirSync(env.GOVERN_DIR, { recursive: true });
  await compareHandOffs(bench, env);
  if (process.platform === "linux") await measureFootprint(bench, env);
  else bench.skip("Memory and processor time", "read from /proc");
}
