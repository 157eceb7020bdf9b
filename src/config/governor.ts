import { plain, say, writeError } from "../cli/output.ts";
import { modelPriceMb } from "../governor/capacity.ts";
import type { Governor } from "../governor/governor.ts";
import type { History } from "../governor/history/history.ts";
import type { GateContext } from "../job/turn.ts";
import { failure, usageError } from "../os/errors.ts";
import { factsOf, systemTempFolder } from "../os/platform/folders.ts";
import { MB, parseSize } from "../os/units.ts";
import { folderVariable, gateLimitMs, stateFolder, variable, wholeVariable } from "./variables.ts";

function defaultFolder(): string {
  const uid = process.geteuid?.();
  const shared = `${systemTempFolder()}/one-govern`;
  const folder = [shared, `${shared}-${uid}`].find((path) => (factsOf(path)?.uid ?? uid) === uid);
  if (folder) return folder;
  throw failure(`${shared} and ${shared}-${uid} both belong to other users`, "point GOVERN_DIR at a folder of yours");
}

function defaultPriceMb(): number {
  const gbPerCycle = /^(?=\.?\d)(\d*)\.?\d*$/.exec(variable("GOVERN_GB_PER_CYCLE") ?? "")?.[1];
  return modelPriceMb({
    gbPerCycle: gbPerCycle === undefined ? undefined : Number(gbPerCycle),
    lanes: wholeVariable("GOVERN_TEST_LANES") ?? 2,
    forks: wholeVariable("VITEST_MAX_FORKS") ?? 8,
    driverMb: wholeVariable("GOVERN_MB_PER_DRIVER") ?? 300,
    forkMb: wholeVariable("GOVERN_MB_PER_FORK") ?? 200,
    typeCheckMb: wholeVariable("GOVERN_MB_TSC") ?? 400,
    overheadMb: wholeVariable("GOVERN_MB_OVERHEAD") ?? 300,
  });
}

function budgetMb(): number | undefined {
  const text = variable("DROVER_MEMORY");
  if (text === undefined) return undefined;
  const bytes = parseSize(text);
  if (bytes === undefined) throw usageError(`DROVER_MEMORY needs a size with its unit, such as 8G, not "${text}"`);
  return Math.floor(bytes / MB);
}

export function governorSettings(): Governor {
  const folder = folderVariable("GOVERN_DIR") ?? defaultFolder();
  return {
    folder,
    claimsFolder: folderVariable("GOVERN_CLAIMS_DIR") ?? `${folder}/claims`,
    limits: {
      maxGates: Math.max(wholeVariable("GOVERN_MAX_GATES") ?? 2, 1),
      reserveMb: (wholeVariable("GOVERN_RESERVE_GB") ?? 2) * 1024,
      budgetMb: budgetMb(),
    },
    defaultPriceMb: defaultPriceMb(),
    claimTtlSeconds: wholeVariable("GOVERN_CLAIM_TTL_SECS") ?? 5400,
    warn: say,
    debug: (message) => variable("GOVERN_DEBUG") && writeError(`[govern] ${plain(message)}\n`),
  };
}

/** Under `govern`, a shim may say itself which pids are alive. */
export function shimSettings(): Governor {
  const listed = (variable("GOVERN_ALIVE_PIDS") ?? "").split(",").map((pid) => pid.trim());
  return { ...governorSettings(), alivePids: variable("GOVERN_ALIVE_SET") === "1" ? new Set(listed) : undefined };
}

/** The owner of what a shim takes. */
export function shimOwnerPid(): number {
  return wholeVariable("GOVERN_OWNER_PID") ?? process.ppid;
}

/** The owner of a native claim, unless --owner names one. */
export function claimOwnerPid(): number {
  return (
    wholeVariable("GOVERN_CLAIM_PID") ??
    wholeVariable("GOVERN_OWNER_PID") ??
    wholeVariable("CLAUDE_PID") ??
    process.ppid
  );
}

export function historySettings(): History {
  return { path: `${stateFolder()}/history.sqlite`, warn: say };
}

export function gateSettings(): GateContext {
  return {
    governor: governorSettings(),
    history: historySettings(),
    disabled: variable("GOVERN_DISABLE") === "1",
    claimsGate: variable("GOVERN_IN_GATE") === "1",
    defaultTimeoutMs: gateLimitMs("GOVERN_GATE_TIMEOUT"),
    defaultWaitMs: gateLimitMs("GOVERN_QUEUE_WAIT"),
  };
}
