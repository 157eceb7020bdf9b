import { say } from "../cli/output.ts";
import { readValue } from "../cli/values.ts";
import type { Cache } from "../memo/cache.ts";
import { cacheFolder, variable } from "./variables.ts";

const STORE_SIZE = { kind: "size", description: "The bound on the memo's store", default: "5G" } as const;

export function cacheSettings(): Cache {
  const maxBytes = readValue("DROVER_CACHE_SIZE", STORE_SIZE, variable("DROVER_CACHE_SIZE") ?? STORE_SIZE.default);
  return { folder: cacheFolder(), maxBytes: Number(maxBytes), warn: say };
}
