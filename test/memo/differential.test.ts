import { expect, test } from "bun:test";
import { HOLES } from "../../scripts/differential/holes.ts";
import { runSequences } from "../../scripts/differential/sequences.ts";
import { buildBroken } from "../../scripts/trials/soak/sabotage.ts";
import { DROVER, useSandboxes } from "../support/sandbox.ts";
import { CAN_TRACE } from "./support.ts";

const sandbox = useSandboxes();

test.skipIf(!CAN_TRACE)("every hit of a random program equals a real run", () => {
  const { wrong, hitsAfterEdits, hitsInOtherTrees } = runSequences(DROVER, sandbox().work, { seed: "1", count: 40 });
  expect(wrong).toEqual([]);
  expect(Math.min(hitsAfterEdits, hitsInOtherTrees)).toBeGreaterThan(15);
});

test.skipIf(!CAN_TRACE)("the comparison finds a hole that is planted in the tracer", () => {
  const box = sandbox();
  const broken = buildBroken(HOLES.absences, box.path("../broken"));
  expect(runSequences(broken, box.work, { seed: "1", count: 200, stopsAtWrong: true }).wrong).not.toEqual([]);
});
