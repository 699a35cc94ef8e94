// Checks that the report of a tar is readable and usable. tests/vm/test_trace.py makes it, and runs this on it.
// usage: node trace_layout.mjs DIRECTORY
import assert from "node:assert/strict";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import axe from "axe-core";
import { launch } from "./chromium.mjs";

const [directory] = process.argv.slice(2);

async function check(page) {
  const steps = await page.locator(".step").allTextContents();
  const places = ["openat()", "read()", "write()"].map((name) => steps.indexOf(name));
  assert.ok(!places.includes(-1), steps.join(" "));
  assert.deepEqual(places, places.toSorted((one, other) => one - other));
  for (const selector of ["html", "#graph"]) {
    assert.ok(await page.$eval(selector, (one) => one.scrollWidth <= one.clientWidth), `${selector} is too wide`);
  }

  await page.locator(".step", { hasText: /^write\(\)$/ }).focus();
  await page.keyboard.press("Enter");
  const heading = await page.locator("#details h2").boundingBox();
  assert.equal(await page.textContent("#details h2"), "write()");
  assert.ok(heading.y > 0 && heading.y < page.viewportSize().height);

  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  assert.deepEqual(serious.map(({ id, nodes }) => `${id}: ${nodes[0].html}: ${nodes[0].failureSummary}`), []);

  await page.selectOption("#detail", { label: "All steps" });
  await page.$eval("#graph", (graph) => graph.scrollTo(10_000, 0));
  const [graph, times] = await Promise.all(["#graph", ".times"].map((part) => page.locator(part).boundingBox()));
  assert.ok(Math.abs(times.x - graph.x) <= 2, "scrolling has lost the times");

  await page.fill("#search", "*_write_*");
  const found = await page.locator(".step.found").evaluateAll((all) => all.map((one) => one.getBoundingClientRect().y));
  assert.ok(found.some((y) => y > 0 && y < page.viewportSize().height), "the search has not gone to a hit");
}

const browser = await launch();
try {
  for (const [width, colorScheme] of [[900, "dark"], [1440, "light"]]) {
    const page = await browser.newPage({ viewport: { width, height: 900 }, colorScheme });
    page.setDefaultTimeout(120_000);
    await page.goto(pathToFileURL(join(directory, "report.html")).href);
    await page.screenshot({ path: join(directory, `report-${width}.png`), fullPage: true });
    await check(page);
  }
} finally {
  await browser.close();
}
