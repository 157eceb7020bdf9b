import type { SharedSettings } from "../memo/shared/backends.ts";
import { machineConfig, machineConfigPath } from "./machine.ts";
import { badKey, readTable, SWITCH, TEXT } from "./table.ts";
import { homeFolder } from "./variables.ts";

/** `[cache]` in config.toml. Undefined if no store is shared. */
export function sharedSettings(): SharedSettings | undefined {
  const document = machineConfig();
  if (!document) return undefined;
  const { shared, write = false } = readTable(document, ["cache"], { shared: TEXT, write: SWITCH });
  if (shared === undefined && write) throw badKey(document, ["cache"], "has write, but no shared store to write to");
  if (shared === undefined) return undefined;
  const [, bucket, prefix = ""] = /^s3:\/\/([^/]+)\/*(.*?)\/*$/i.exec(shared) ?? [];
  if (bucket) return { shown: shared, bucket, path: prefix, write };
  if (/^\w+:\/\//.test(shared)) {
    const hint = "the address of an S3 server goes in the variable S3_ENDPOINT";
    throw badKey(document, ["cache", "shared"], 'needs "s3://BUCKET/PREFIX" or a folder', hint);
  }
  const from = shared.startsWith("~/") ? `${homeFolder()}/` : machineConfigPath().replace(/[^/]*$/, "");
  return { shown: shared, path: shared.startsWith("/") ? shared : from + shared.replace(/^~\//, ""), write };
}
