// visit.mjs CHROMIUM URL: opens the app as the persona that drover names, records a HAR in the run's folder,
// and reports in TAP whether the page loaded.
import { chromium } from "playwright-core";

const [executablePath, url] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });
const context = await browser.newContext({
  storageState: process.env.DROVER_STORAGE_STATE,
  recordHar: { path: `${process.env.DROVER_RUN_DIR}/visit.har`, content: "omit" },
});
const page = await context.newPage();
const response = await page.goto(url);
const shown = await page.locator("output").textContent();
console.log(`1..1\n${response.ok() ? "ok" : "not ok"} 1 - the page loads\n# ${shown}`);
// Playwright writes the HAR when the context closes.
await context.close();
await browser.close();
