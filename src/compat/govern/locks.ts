import { EXIT } from "../../cli/exit-codes.ts";
import { print, say } from "../../cli/output.ts";
import { readValue } from "../../cli/values.ts";
import { shimOwnerPid, shimSettings } from "../../config/governor.ts";
import type { Grant } from "../../governor/leases/grant.ts";
import { checkName } from "../../governor/leases/records.ts";
import type { TurnRequest } from "../../governor/queue/acquire.ts";

function readWait(text: string): number {
  // Scripts pass what is left of a deadline, which may have gone below zero.
  return /^-\d+$/.test(text) ? 0 : Number(readValue("WAIT", { kind: "duration", description: "" }, text));
}

/** Waits in silence, as the old script does. */
async function take(
  request: Pick<TurnRequest, "label" | "locks" | "wantsSlot" | "waitMs">,
): Promise<Grant | undefined> {
  const governor = shimSettings(say);
  const { acquire } = await import("../../governor/queue/acquire.ts");
  const outcome = await acquire(governor, {
    ...request,
    isGate: false,
    claimsGate: false,
    ownerPid: shimOwnerPid(),
    priceMb: request.wantsSlot ? governor.defaultPriceMb : 0,
  });
  if (outcome.kind === "granted") return outcome.grant;
  governor.debug(`busy ${request.locks[0] ?? "slot"}`);
  return undefined;
}

export async function lock([name = "", wait]: string[]): Promise<number> {
  checkName("lock name", name);
  const grant = await take({ label: "govern lock", locks: [name], wantsSlot: false, waitMs: readWait(wait || "0") });
  return grant ? EXIT.yes : EXIT.no;
}

export async function slot([wait]: string[]): Promise<number> {
  const grant = await take({ label: "govern slot", locks: [], wantsSlot: true, waitMs: readWait(wait || "900") });
  if (!grant?.slot) return EXIT.no;
  print(grant.slot);
  return EXIT.yes;
}

export async function unlockOne([name = ""]: string[]): Promise<number> {
  checkName("lock name", name);
  (await import("../../governor/queue/release.ts")).unlock(shimSettings(say), name, shimOwnerPid());
  return EXIT.yes;
}

export async function unlockEvery(): Promise<number> {
  (await import("../../governor/queue/release.ts")).unlockAll(shimSettings(say), shimOwnerPid());
  return EXIT.yes;
}

export async function sweepStale(): Promise<number> {
  print(String((await import("../../governor/queue/release.ts")).sweepLocks(shimSettings(say))));
  return EXIT.yes;
}
