import { expect, test } from "bun:test";
import { statSync } from "node:fs";
import * as fc from "fast-check";
import { fileAddress, html, renderPage } from "../../src/cli/pages/page.ts";
import { openResultFolder } from "../../src/cli/result-folder.ts";
import { formatInterval, wilsonInterval } from "../../src/os/interval.ts";
import { useSandboxes } from "../support/sandbox.ts";

const sandbox = useSandboxes();

test("no value can open a tag or close an attribute", async () => {
  const text = fc.string({ unit: fc.constantFrom(..."<>\"'&a \x1b\0\u202e") });
  await fc.assert(
    fc.property(text, (value) => {
      const inside = /^<b title="(.*)">(.*)<\/b>$/.exec(html`<b title="${value}">${[value, [value]]}</b>`.source);
      expect(inside[1] + inside[2]).not.toMatch(/[<>"'\p{Cc}\u202e]/u);
    }),
    { seed: 1 },
  );
});

test("markup nests, zero shows, and absent values leave nothing", () => {
  expect(html`<p>${[html`<i>${"a&b"}</i>`, 0, false, null, undefined]}</p>`.source).toBe("<p><i>a&amp;b</i>0</p>");
  expect(renderPage({ title: "</title>", body: "x" })).toContain("<title>&lt;/title&gt;</title>");
});

test("a file's address stays in the page's folder", () => {
  expect(fileAddress("javascript:x/a b#?.log")).toBe("./javascript%3Ax/a%20b%23%3F.log");
});

test.each([
  [0, 5, "0–43%"],
  [5, 5, "57–100%"],
  [3, 5, "23–88%"],
  [81, 263, "26–37%"],
  [0, 1000, "0–0.4%"],
  [1, 1000, "0.1–0.6%"],
  [1000, 1000, "99.6–100%"],
  [0, 0, "0–100%"],
])("%d of %d is %s", (hits, trials, text) => {
  expect(formatInterval(wilsonInterval(hits, trials))).toBe(text);
});

test("a result folder is private, ignored by git, and has one writer at a time", () => {
  const box = sandbox();
  box.repository({ a: "a" });
  const first = openResultFolder("judge", box.path("out"), box.root);
  expect(statSync(first.path).mode & 0o777).toBe(0o700);
  expect(box.git(["status", "--porcelain"])).toBe("");
  expect(() => openResultFolder("judge", box.path("out"), box.root)).toThrow("another drover is writing");
  first.release();
  openResultFolder("judge", box.path("out"), box.root).release();
  expect(() => openResultFolder("judge", box.path("a"), box.root)).toThrow("it is a file");
});

test("without --out each call gets a new folder", () => {
  const box = sandbox();
  const folders = [1, 2].map(() => openResultFolder("judge", undefined, box.path("results")));
  for (const folder of folders) folder.release();
  expect(folders[0].path).toMatch(/\/results\/judge-\d{8}-\d{6}-\w+$/);
  expect(folders[1].path).not.toBe(folders[0].path);
});
