// The page of a client's history that was recorded against a real knfsd. The truth is what was injected.
import assert from "node:assert/strict";
import { assertEqualsJson, follow, loaded, panel, readoutsOf, rowsOn, setting, show, visit } from "./visit.mjs";

async function showIncident(page, name) {
  const [since, until] = setting.incidents[name];
  await page.goto(`${setting.url}/#/storage?since=${since}&until=${until}`);
  await loaded(page);
}

visit("a server that hangs does not look calm", async (page) => {
  await showIncident(page, "hang");
  const [first] = await rowsOn(panel(page, "nfs-by-tenant"));
  assert.ok(first.stuck_ms > 5000, first.stuck_ms);
  for (const chart of ["iops", "p99", "parts"]) {
    assert.match(await readoutsOf(panel(page, chart)), /no answer after/, chart);
  }
  assert.ok((await assertEqualsJson(page)) > 20);
});

visit("a search keeps the range of the incident, and draws no SLA for a server", async (page) => {
  await showIncident(page, "hang");
  const range = await page.locator(".range summary").textContent();
  const [{ server }] = await rowsOn(panel(page, "nfs-by-server"));
  await page.getByRole("combobox").fill(server);
  await follow(page, () => page.getByRole("option", { name: `${server} server`, exact: true }).click());
  assert.equal(await page.locator(".range summary").textContent(), range);
  assert.doesNotMatch(await panel(page, "p99").textContent(), /SLA gold/);
});

visit("writes that fail are marked, and rank their tenant first", async (page) => {
  await showIncident(page, "errors");
  const [first] = await rowsOn(panel(page, "nfs-by-tenant"));
  assert.ok(first.tenant === setting.victim && first.failed > 0, JSON.stringify(first));
  assert.match(await readoutsOf(panel(page, "iops")), /requests failed/);
});

visit("a breach opens on its own verdict, though other incidents are near", async (page) => {
  for (const [name, verdict] of [
    ["delay", /network/],
    ["disk", /the server \S+ is slow/],
  ]) {
    const [since, until] = setting.incidents[name];
    await show(page, "storage");
    const rows = await rowsOn(panel(page, "breaches"));
    const middle = ((since + until) / 2) * 1000;
    const place = rows.findIndex((row) => Date.parse(row.since) <= middle && middle < Date.parse(row.until));
    assert.ok(place >= 0, name);
    await follow(page, () => panel(page, "breaches").locator("[data-name=since]").nth(place).click());
    assert.match(await panel(page, "why").locator(".headline").textContent(), verdict);
    assert.match(await readoutsOf(panel(page, "p99")), /in breach of gold/);
    await assertEqualsJson(page);
  }
});

visit("the overview tells of trouble before any finding does, and links to the present", async (page) => {
  for (const [name, words] of [
    ["disk", /The SLA gold was just breached for 1001/],
    ["hang", /1001 had a request without an answer/],
  ]) {
    await page.route("**/api/v1/setup", async (route) => {
      const setup = await (await route.fetch()).json();
      await route.fulfill({ json: { ...setup, now: setting.incidents[name][1] } });
    });
    await show(page, "overview");
    assert.match(await panel(page, "now").textContent(), words);
    assert.doesNotMatch(await panel(page, "now").getByRole("link").first().getAttribute("href"), /until/);
    await page.unrouteAll({ behavior: "wait" });
  }
});
