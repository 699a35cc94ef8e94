// Checks the report of a trace of delayed NFS reads. tests/vm/test_trace.py makes that trace, and runs this on it.
// usage: node trace_report.mjs DIRECTORY SLOW_FUNCTION
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { launch } from "./chromium.mjs";

const [directory, waitsIn] = process.argv.slice(2);
const summary = JSON.parse(readFileSync(join(directory, "summary.json"), "utf8"));
const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1440, height: 1200 } });
const steps = () => page.locator(".step").allTextContents();
const trouble = [];
page.on("pageerror", (error) => trouble.push(error.message));
page.on("request", (request) => request.url().endsWith("/report.html") || trouble.push(request.url()));
page.setDefaultTimeout(120_000);

const checks = {
  async "the command's name stays text"() {
    assert.equal(summary.target, "busybox<!--<script><img>");
    assert.ok((await page.textContent("h1")).endsWith(summary.target));
    assert.equal(await page.locator("img").count(), 0);
  },

  async "the first view shows the way of a read, from the top down"() {
    const shown = await steps();
    const way = ["read()", "nfs_file_read", "nfs_file_direct_read", "(RPC task)", "__rpc_execute"];
    const places = way.map((name) => shown.indexOf(name, shown.indexOf(way[0])));
    assert.ok(!places.includes(-1), shown.join(" "));
    assert.deepEqual(places, [...places].sort((one, other) => one - other));
    assert.ok(shown.length <= 50);
    assert.ok(await page.locator(".edge.async").count());
    const heads = await page.locator(".head").allTextContents();
    assert.ok(["program", "vfs", "nfs", "sunrpc"].every((name) => heads.includes(name)), heads.join(" "));
  },

  async "slow calls are named, and marked in the graph and the histogram"() {
    assert.match(await page.textContent("#slow"), new RegExp(`3 calls of ${waitsIn} waited .* for the RPC server`));
    await page.locator(".step.slow", { hasText: waitsIn }).click();
    assert.equal(await page.textContent("#details h2"), waitsIn);
    assert.ok(await page.locator("#details .bucket.slow").count());
    assert.ok(await page.locator("#details .bucket:not(.slow)").count());
  },

  async "it opens with the account of the time, which adds up"() {
    assert.match(await page.textContent("#headline"), /took .* waiting for the RPC server 10\.9\.2\.1/);
    const widths = await page.$$eval("#account .bar span", (all) => all.map((part) => parseFloat(part.style.width)));
    assert.ok(Math.abs(widths.reduce((sum, width) => sum + width) - 100) < 0.01);
    assert.match(await page.textContent("#subsystems"), /sunrpc/);
  },

  async "a slow call opens beside a usual one, with its thread and time"() {
    const group = page.locator(".group", { hasText: new RegExp(`3 calls of ${waitsIn} waited \\d\\d\\.`) });
    await group.locator("summary").click();
    await group.locator(".timeline").first().waitFor();
    const [slow, usual] = await group.locator(".timeline h3").allTextContents();
    assert.match(slow, /This call, by .*\/\d+ at \d+\.\d+ s: \d\d\.\d ms/);
    assert.match(usual, /A usual call: .* µs/);
    assert.match(await group.textContent(), /It differs in \d\d\.\d ms waiting for the RPC server/);
    await group.getByText("Show in the workflow").click();
    assert.equal(await page.evaluate(() => document.activeElement.textContent), waitsIn);
  },

  async "a filter narrows the flame graph, and a search says what it hides"() {
    await page.selectOption("#entry", { label: "execve()" });
    assert.equal(await page.locator(".flame", { hasText: /^read\(\)$/ }).count(), 0);
    assert.match(await page.textContent("#legend"), /vfs/);
    await page.fill("#search", "nfs_*_direct_rea?");
    assert.match(await page.textContent("#shown"), /It was called, but not under execve/);
    await page.selectOption("#entry", "");
    assert.deepEqual([...new Set(await page.locator(".step.found").allTextContents())], ["nfs_file_direct_read"]);
    await page.fill("#search", "");
  },

  async "the table sorts"() {
    await page.locator("#table th", { hasText: /^calls/ }).getByRole("button").click();
    const most = Math.max(...summary.functions.map((one) => one.calls));
    assert.equal(await page.textContent("#table td:nth-child(3)"), most.toLocaleString("en-US"));
  },

  async "a folded step opens"() {
    const before = (await steps()).length;
    await page.locator(".more").first().click();
    assert.ok((await steps()).length > before);
  },

  async "a search reveals even the lightest function"() {
    const { name } = summary.functions.at(-1);
    await page.fill("#search", name);
    assert.ok((await page.locator(".step.found").allTextContents()).includes(name));
    await page.fill("#search", "no such function");
    assert.match(await page.textContent("#shown"), /No traced function/);
    await page.fill("#search", "");
  },

  async "the flame graph zooms, and every function has a histogram"() {
    const flame = page.locator(".flame", { hasText: /^__rpc_execute$/ }).first();
    const withWaiting = (await flame.boundingBox()).width;
    await page.check("#awake");
    const before = (await flame.boundingBox()).width;
    assert.ok(before > withWaiting);
    await flame.click();
    assert.ok((await flame.boundingBox()).width > before);
    await page.getByText(/^Show all/).click();
    const timed = summary.functions.filter((one) => one.longest_ns);
    assert.equal(await page.locator("#table .histogram").count(), timed.length);
  },

  async "with 500 functions no box meets another, and each holds its name"() {
    await page.selectOption("#detail", { label: "All steps" });
    assert.ok(new Set(await steps()).size >= 500);
    const boxes = await page.$$eval(".step", (all) =>
      all.map((step) => [...step.children].map((part) => part.getBoundingClientRect().toJSON())));
    boxes.forEach(([box, text], place) => {
      assert.ok(text.right <= box.right && text.height >= 11);
      assert.ok(place === 0 || box.top >= boxes[place - 1][0].bottom);
    });
  },

  async "nothing failed, and nothing was fetched"() {
    assert.deepEqual(trouble, []);
  },
};

try {
  await page.goto(pathToFileURL(join(directory, "report.html")).href);
  await page.screenshot({ path: join(directory, "report.png") });
  for (const [name, check] of Object.entries(checks)) {
    console.log(name);
    await check();
  }
} finally {
  await browser.close();
}
