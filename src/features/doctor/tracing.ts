import { whyNoTracing } from "../../memo/trace/availability.ts";
import { isTraced } from "../../os/platform/tracing.ts";
import type { Health } from "./diagnosis.ts";

export function checkTracing(): Health {
  if (isTraced()) return { status: "ok", detail: "an outer drover is tracing, so memoised calls in here just run" };
  const obstacle = whyNoTracing();
  if (!obstacle) return { status: "ok", detail: "--trace works" };
  return {
    status: "warn",
    detail: `--trace cannot work here: ${obstacle}. Such calls run, and store nothing`,
    fix: "add --memo (in a check, memo = true) to use the ordinary key here",
  };
}
