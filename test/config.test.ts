import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { parseToml } from "../src/config/toml.ts";
import { useSandboxes } from "./support/sandbox.ts";

const sandbox = useSandboxes();

test.each([
  ["a duration without quotes", "timeout = 10m", /drover\.toml:7 is not valid TOML/],
  ["a key that is there twice", 'run = "again"', /drover\.toml:7 is not valid TOML/],
  ["a wrong value", 'timeout = "soon"', /drover\.toml:7: checks\.b\.timeout needs a duration/],
  ["an unknown key", "timeuot = 1", /drover\.toml:7: checks\.b has the unknown key "timeuot"/],
  ["a check with no command", "[checks.c]", /drover\.toml:7: checks\.c\.run needs a command/],
])("%s is named with its line", async (_, line, message) => {
  const box = sandbox();
  const text = `[checks.a]\nrun = "true"\ntimeout = 1\n\n[checks.b]\nrun = "timeout 1 true"\n${line}\n\n[hook]\n`;
  box.write("drover.toml", `\ufeff${text.replaceAll("\n", "\r\n")}`);
  expect(await box.drover(["check"])).toMatchObject({ code: 64, stderr: expect.stringMatching(message) });
});

test("the line of a key or a fault is found among values that span lines", async () => {
  const value = fc.constantFrom("1", '"wanted"', '"""\nwanted = 1\n"""', "[\n1, # wanted\n2,\n]");
  const entries = (prefix) =>
    fc.array(value).map((values) => values.map((text, index) => `${prefix}${index} = ${text}\n`).join(""));
  await fc.assert(
    fc.property(entries("a"), entries("b"), value, (above, below, own) => {
      const place = `f:${above.split("\n").length}`;
      expect(parseToml(`${above}wanted = ${own}\n${below}`, "f").placeOf(["wanted"])).toBe(place);
      expect(() => parseToml(`${above}wanted = 10m\n${below}`, "f")).toThrow(`${place} is not valid`);
    }),
    { seed: 1 },
  );
});
