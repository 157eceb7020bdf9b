import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { type Bench, DROVER, median, ms, race, run } from "./harness.ts";
import { reportOfSize, SHAPES } from "./large-reports.ts";

const MB = 1024 * 1024;

/** Against a shell loop that starts the same program as often: the difference is drover's own time. */
async function timePerRun({ scratch, env, quick, report }: Bench, what: string, flags: string[], command: string[]) {
  const options = { cwd: scratch, env };
  const [few, many] = quick ? [20, 100] : [100, 1000];
  const drover = (count: number) => ({
    run: () => run([DROVER, "multi-run", "--repeat", `${count}`, "--out", "out", ...flags, ...command], options),
    after: () => rmSync(`${scratch}/out`, { recursive: true }),
  });
  const loop = `i=0; while [ $i -lt ${many} ]; do "$@" >/dev/null; i=$((i + 1)); done`;
  const times = await race(quick ? 1 : 5, {
    few: drover(few),
    many: drover(many),
    shell: () => run(["sh", "-c", loop, "sh", ...command], options),
  });
  const bare = times.shell / many;
  const own = { few: times.few / few - bare, many: times.many / many - bare };
  for (const [size, count] of Object.entries({ few, many })) {
    const measured = `${ms(times[size])}; a shell loop ${ms(bare * count)}`;
    report({ name: `${what}: own time a run, ${count} runs`, measured, value: own[size], unit: " ms", atMost: 5 });
  }
  const measured = `${own.many.toFixed(2)} ms against ${own.few.toFixed(2)} ms`;
  report({
    name: `${what}: a run of ${many} against one of ${few}`,
    measured,
    value: own.many / own.few,
    atMost: 1.25,
  });
}

async function largeReports({ scratch, env, quick, report }: Bench, format: string) {
  const sizes = quick ? { small: 1, large: 10 } : { small: 5, large: 50 };
  const peaks = { small: [], large: [] };
  const contender = (size: keyof typeof sizes) => {
    writeFileSync(`${scratch}/${size}.report`, reportOfSize(SHAPES[format], sizes[size] * MB));
    // A link, so that no copying is timed.
    const argv = [
      DROVER,
      "multi-run",
      "--out",
      "out",
      "--report",
      "{run_dir}/r",
      "ln",
      `${size}.report`,
      "{run_dir}/r",
    ];
    // Through time(1), because the kernel would charge a direct child with this process's memory.
    const timed = ["/usr/bin/time", process.platform === "darwin" ? "-l" : "-v", ...argv];
    return {
      run: () => {
        const usage = Bun.spawnSync(timed, { cwd: scratch, env }).stderr.toString();
        const [, kilobytes, bytes] = /Maximum resident set size \(kbytes\): (\d+)|(\d+) +maximum resident/.exec(usage);
        peaks[size].push(kilobytes ? kilobytes / 1024 : bytes / MB);
      },
      after: () => {
        const [run] = JSON.parse(readFileSync(`${scratch}/out/multi-run.result.json`, "utf8")).cells[0].runs;
        if (run.format !== format || 100 * run.findings.length !== run.tests.total)
          throw new Error(`drover misread the ${format} report: ${run.reason ?? JSON.stringify(run.tests)}`);
        rmSync(`${scratch}/out`, { recursive: true });
      },
    };
  };
  const times = await race(quick ? 1 : 3, { small: contender("small"), large: contender("large") });
  const name = `${format} of ${sizes.large} MB against ${sizes.small} MB`;
  report({
    name: `${name}: time`,
    measured: `${ms(times.large)} against ${ms(times.small)}`,
    value: times.large / times.small,
    atMost: 10,
  });
  const [small, large] = [median(peaks.small), median(peaks.large)];
  report({
    name: `${name}: peak memory`,
    measured: `${Math.round(large)} MB against ${Math.round(small)} MB`,
    value: large / small,
    atMost: 10,
  });
}

export default async function multiRun(bench: Bench): Promise<void> {
  writeFileSync(
    `${bench.scratch}/passing.xml`,
    `<testsuite>${'<testcase classname="cart" name="adds"/>'.repeat(200)}</testsuite>`,
  );
  await timePerRun(bench, "Exit codes", [], [Bun.which("true")]);
  await timePerRun(bench, "JUnit of 200 tests in one file", ["--report", "r.xml"], ["cp", "passing.xml", "r.xml"]);
  if (Bun.which("/usr/bin/time")) for (const format in SHAPES) await largeReports(bench, format);
  else bench.skip("Large reports", "needs /usr/bin/time");
}
