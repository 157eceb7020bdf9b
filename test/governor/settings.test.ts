import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { availableParallelism } from "node:os";
import { finish, runningGate, started, status, waitingGate } from "../support/puppet.ts";
import { useSandboxes } from "../support/sandbox.ts";

const sandbox = useSandboxes();
const withCores = test.if(process.platform === "linux" && availableParallelism() >= 2);

function configured(text) {
  const box = sandbox();
  box.env.DROVER_CONFIG = box.write("config.toml", text);
  return box;
}

async function variablesIn(box, flags, options) {
  const { stdout } = await box.drover(["gate", ...flags, "--", "env"], options);
  return Object.fromEntries(stdout.split("\n").map((line) => line.split("=")));
}

test("the file is found in each of its places, and a variable wins over it", async () => {
  const box = sandbox();
  box.write(`${box.env.HOME}/.config/drover/config.toml`, '\ufeffslots = 3\r\n\r\nreserve = "1.5g"\r\n');
  box.write("xdg/drover/config.toml", "slots = 4");
  const places = [{}, { XDG_CONFIG_HOME: box.path("xdg") }, { DROVER_CONFIG: box.write("own.toml", "slots = 5") }];
  const slots = [...places, { GOVERN_MAX_GATES: "6" }].map(async (env) => (await status(box, { env })).maxGates);
  expect(await Promise.all(slots)).toEqual([3, 4, 5, 6]);
  const reserves = [undefined, "1"].map((GOVERN_RESERVE_GB) => status(box, { env: { GOVERN_RESERVE_GB } }));
  expect((await Promise.all(reserves)).map(({ memory }) => memory.reserveMb)).toEqual([1536, 1024]);
});

test.each([
  "slot = 4",
  "slots = 0",
  'slots = "4"',
  "memory = 24",
  "cpus = 1.5",
  "nice = -5",
  'order = "fast"',
  "slots 4",
])("`%s` is refused with its file and line, and nothing runs", async (line) => {
  const box = configured(`# limits\nreserve = "1G"\n${line}\n`);
  const result = await box.drover(["gate", "echo", "ran"]);
  expect(result).toMatchObject({ code: 64, stdout: "", stderr: expect.stringContaining(`${box.env.DROVER_CONFIG}:3`) });
});

test("a project cannot set the machine's limits", async () => {
  const box = sandbox();
  box.repository({ "drover.toml": "slots = 9" });
  expect((await status(box)).maxGates).toBe(2);
});

test("waiters notice an edit, and outlast a faulty one", async () => {
  const box = configured('slots = 1\nmemory = "100M"');
  await runningGate(box, "holder", ["--mem", "60M"]);
  const [small, big] = [
    await waitingGate(box, "small", ["--mem", "30M"]),
    await waitingGate(box, "big", ["--mem", "60M"]),
  ];
  box.write("config.toml", "slots = many");
  await small.sees(/config.toml:1.*earlier settings/);
  box.write("new.toml", 'slots = 3\nmemory = "100M"');
  await box.bash("mv new.toml config.toml");
  await started(small);
  expect(big.stdout).toBe("");
  box.write("config.toml", 'slots = 3\nmemory = "200M"');
  await started(big);
});

test("shell-init does not freeze the file's slots into a variable", async () => {
  const script = 'eval "$(drover shell-init)"; echo $GOVERN_MAX_GATES; echo "slots = 7" >config.toml; drover status';
  expect((await configured("slots = 5").bash(script)).stdout).toMatch(/^5\n.*0 of 7/);
});

test("a gate alone gets all the cores, and later ones an even part", async () => {
  const box = configured("slots = 3\ncpus = 12");
  const gates = [
    await runningGate(box, "a"),
    await runningGate(box, "b"),
    await runningGate(box, "c", ["--cpus", "1"]),
  ];
  const last = await waitingGate(box, "d");
  await finish(gates[0]);
  await started(last);
  const shares = (await status(box)).running.map(({ label, cpus }) => `${label} ${cpus}`);
  expect(shares.sort()).toEqual(["b 6", "c 1", "d 4"]);
});

test("with neither cpus nor --cpus, the CPU is not governed", async () => {
  const variables = await variablesIn(sandbox(), []);
  expect([variables.DROVER_CPUS, variables.GOMAXPROCS]).toEqual([undefined, undefined]);
});

test("tools are told the share, but a caller's variable stays and serial work stays serial", async () => {
  const box = sandbox();
  const shared = await variablesIn(box, ["--cpus", "3"], { env: { GOMAXPROCS: "9" } });
  expect(shared).toMatchObject({ DROVER_CPUS: "3", GOMAXPROCS: "9", CARGO_BUILD_JOBS: "3", TURBO_CONCURRENCY: "3" });
  expect(Object.keys(shared).filter((name) => /VITEST|NEXTEST|CMAKE|MAKEFLAGS/.test(name))).toEqual([]);
  box.write(".cargo/config.toml", "[build]\njobs = 1");
  box.write("app/turbo.json", '{"concurrency": "1"}');
  const serial = await variablesIn(box, ["--cpus", "3"], { cwd: "app" });
  expect([serial.CARGO_BUILD_JOBS, serial.TURBO_CONCURRENCY]).toEqual([undefined, undefined]);
  expect(await variablesIn(box, ["--cpus", "1"])).toMatchObject({ VITEST_MAX_WORKERS: "1", NEXTEST_TEST_THREADS: "1" });
});

withCores("two gates are held to different cores, and drover itself to none", async () => {
  const box = sandbox();
  const coresOf = async (pid) => /Cpus_allowed_list:\s*(.*)/.exec(await Bun.file(`/proc/${pid}/status`).text())[1];
  const gates = [await runningGate(box, "a", ["--cpus", "1"]), await runningGate(box, "b", ["--cpus", "1"])];
  const [first, second] = await Promise.all(gates.map(async (gate) => coresOf(await started(gate))));
  expect(`${first} ${second}`).toMatch(/^(\d+) (?!\1$)\d+$/);
  expect(await coresOf(gates[0].pid)).toBe(await coresOf(process.pid));
});

test("nice reaches the command and its session, and is not added twice", async () => {
  const box = configured("nice = 19");
  const script = "nice; drover gate nice; until ! grep -qs 'nice 0' /proc/self/autogroup; do sleep 0.05; done";
  expect(await box.drover(["gate", "--timeout", "30s", "sh", "-c", script])).toMatchObject({
    code: 0,
    stdout: "19\n19\n",
  });
  expect((await box.drover(["gate", "no-such-program"])).code).toBe(127);
});

test("a check takes priority and cpus, and shows its log while it runs", async () => {
  const box = sandbox();
  const run = 'test $DROVER_CPUS = 3 && drover status --json >\\"$HOME/status\\"';
  box.repository({ "drover.toml": `[checks.look]\nrun = "${run}"\npriority = "HIGH"\ncpus = 3\n` });
  const { checks } = JSON.parse((await box.drover(["check", "--json"])).stdout);
  const [job] = JSON.parse(box.read(`${box.env.HOME}/status`)).running;
  expect(job).toMatchObject({ priority: "high", cpus: 3, logPath: checks[0].logPath });
  expect(existsSync(job.logPath)).toBe(true);
});
