import type { ProcessInfo } from "../os/platform/process-info.ts";
import { cpuMs, residentBytes } from "../os/platform/processes.ts";
import { MB } from "../os/units.ts";
import type { RunResult, Usage } from "./run.ts";

/** The kernel's own peak for a child starts at drover's size, so only a larger one is the command's. */
const KERNEL_PEAK_FLOOR = 64 * MB;
/** CPU time comes in steps of 10 ms, so a rate over less time than this is mostly noise. */
const SHORTEST_RATE_MS = 300;

/** Measures what a command's tree uses. */
export class Meter {
  readonly usage: Usage = { bytes: 0, cpus: 0 };
  peakBytes = 0;
  private treeCpuMs = 0;
  /** The CPU time of each orphan that drover adopted. No process of the tree collects those. */
  private readonly orphans = new Map<string, number>();
  private rateSince = { at: performance.now(), cpuMs: 0 };

  constructor(private readonly leader: number) {}

  sample(members: readonly ProcessInfo[]): void {
    let total = 0;
    for (const { pid, start, parent } of members) {
      if (parent === process.pid && pid !== this.leader) this.orphans.set(`${pid} ${start}`, cpuMs(pid));
      else total += cpuMs(pid);
    }
    this.treeCpuMs = Math.max(this.treeCpuMs, total + this.orphansCpuMs());
    this.usage.bytes = members.reduce((sum, { pid }) => sum + residentBytes(pid), 0);
    this.peakBytes = Math.max(this.peakBytes, this.usage.bytes);
    const now = performance.now();
    const isFirst = this.rateSince.cpuMs === 0;
    const isDue = now - this.rateSince.at >= SHORTEST_RATE_MS;
    if (isFirst || isDue) this.usage.cpus = (this.treeCpuMs - this.rateSince.cpuMs) / (now - this.rateSince.at);
    if (isDue) this.rateSince = { at: now, cpuMs: this.treeCpuMs };
  }

  /** Samples miss what happens between them, so the kernel's account of the ended command counts too. */
  totals(account: Bun.ResourceUsage | undefined): Pick<RunResult, "peakBytes" | "cpuMs"> {
    const kernelPeak = account?.maxRSS ?? 0;
    const kernelCpuMs = Number(account?.cpuTime.total ?? 0) / 1000;
    return {
      peakBytes: Math.max(this.peakBytes, kernelPeak > KERNEL_PEAK_FLOOR ? kernelPeak : 0),
      cpuMs: Math.round(Math.max(this.treeCpuMs, kernelCpuMs + this.orphansCpuMs())),
    };
  }

  private orphansCpuMs(): number {
    return [...this.orphans.values()].reduce((sum, ms) => sum + ms, 0);
  }
}
