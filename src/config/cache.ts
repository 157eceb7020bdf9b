import type { Cache } from "../memo/cache.ts";
import { MB } from "../os/units.ts";
import { cacheFolder, sizeVariable } from "./variables.ts";

const STORE_BYTES = 5 * 1024 * MB;

export function cacheSettings(warn: Cache["warn"]): Cache {
  return { folder: cacheFolder(), maxBytes: sizeVariable("DROVER_CACHE_SIZE") ?? STORE_BYTES, warn };
}
