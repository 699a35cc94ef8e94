// The page of a hub that holds story.py's ten minutes.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createServer, get } from "node:http";
import axe from "axe-core";
import { assertEqualsJson, follow, loaded, panel, rowsOn, runCommandOf, setting, show, visit } from "./visit.mjs";

const VIEWS = ["overview", "traffic", "link", "storage", "findings", "usage", "planning", "hosts"];
const only = (locator, name) => locator.getByRole("link", { name: `Only ${name}`, exact: true }).click();
const legendOf = (locator) =>
  locator
    .locator(".legend li")
    .evaluateAll((items) =>
      Object.fromEntries(
        items.map((li) => [li.querySelector(".name")?.textContent, li.querySelector(".value")?.textContent]),
      ),
    );

// Where in the window a second of the story is drawn.
async function pointAt(locator, second) {
  await locator.locator(".u-over").scrollIntoViewIfNeeded();
  const box = await locator.locator(".u-over").boundingBox();
  return [box.x + (box.width * second) / (setting.until - setting.since), box.y + box.height / 2];
}

visit(
  "the numbers of every view equal those of its commands, and no view is wider than a phone",
  async (page) => {
    for (const view of VIEWS) {
      await show(page, view);
      assert.ok((await assertEqualsJson(page)) > 5 || ["findings", "planning"].includes(view), view);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375, view);
    }
  },
  { viewport: { width: 375, height: 700 } },
);

visit("the chart reads out the story's rates, and a gap as unknown", async (page) => {
  await show(page, "link");
  const ledger = panel(page, "ledger");
  await page.mouse.move(...(await pointAt(ledger, 402)));
  const during = await legendOf(ledger);
  // 4200 packets of 1500 bytes a second, within 2%; and 700 frames of 1518 that no agent saw.
  assert.match(during.mallory, /^(49|50|51)\.\d Mbit\/s$/);
  assert.equal(during.unexplained, "8.50 Mbit/s");
  assert.equal(during.capacity, "80.0 Mbit/s");

  await page.mouse.move(...(await pointAt(ledger, 52)));
  assert.equal((await legendOf(ledger)).mallory, "0 bit/s");
  await page.mouse.move(...(await pointAt(ledger, 142)));
  assert.equal((await legendOf(ledger)).mallory, "unknown");
  assert.match(await panel(page, "explain").locator(".caveats").textContent(), /Gap in traffic on ny-1/);
});

visit("dragging chooses a range, whose URL shows the same to someone else", async (page) => {
  await show(page, "link");
  await page.mouse.move(...(await pointAt(panel(page, "ledger"), 350)));
  await page.mouse.down();
  await page.mouse.move(...(await pointAt(panel(page, "ledger"), 450)), { steps: 4 });
  await follow(page, () => page.mouse.up());

  const since = Date.parse(new URLSearchParams(page.url().split("?")[1]).get("since")) / 1000;
  assert.ok(Math.abs(since - setting.since - 350) <= 2, page.url());
  const rows = await rowsOn(panel(page, "explain"));
  assert.equal(rows[0].user, "mallory");
  await page.reload();
  await loaded(page);
  assert.deepEqual(await rowsOn(panel(page, "explain")), rows);
});

visit("a user opens into job, program, host and peer, and a service into its end users", async (page) => {
  await show(page, "link");
  for (const name of ["mallory", "slurm:4242", "rsync", "ny-1"]) {
    await follow(page, () => only(panel(page, "explain"), name));
  }
  assert.deepEqual(
    (await rowsOn(panel(page, "explain"))).map((row) => row.peer),
    ["10.5.1.10"],
  );

  await show(page, "link");
  await follow(page, () => panel(page, "services").getByRole("link", { name: "replicator" }).click());
  assert.deepEqual(
    (await rowsOn(panel(page, "explain"))).slice(0, 2).map((row) => row.user),
    ["alice", "bob"],
  );
});

visit("the keyboard alone marks a range and opens a user", async (page) => {
  const tabTo = async (locator) => {
    for (let presses = 0; !(await locator.evaluate((element) => element === document.activeElement)); presses++) {
      assert.ok(presses < 60, "Tab never gets there");
      await page.keyboard.press("Tab");
    }
  };
  await show(page, "link");
  await tabTo(panel(page, "ledger").locator(".plot"));
  for (const key of ["Home", "Shift+ArrowRight", "Shift+ArrowRight"]) {
    await page.keyboard.press(key);
  }
  await follow(page, () => page.keyboard.press("Enter"));
  assert.ok(page.url().includes(new Date((setting.since + 15) * 1000).toISOString().slice(0, 19)), page.url());
  await tabTo(panel(page, "ledger").getByRole("link", { name: "carol" }));
  await follow(page, () => page.keyboard.press("Enter"));
  assert.equal(await page.locator("h1").textContent(), "User carol");
  assert.equal((await rowsOn(panel(page, "who")))[0].job, "slurm:77");
});

visit("hostile names stay text in the page, in its links, in its commands and in its CSV", async (page) => {
  await show(page, "traffic", "&by=program");
  const who = panel(page, "who");
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    who.getByRole("button", { name: "CSV" }).click(),
  ]);
  const csv = readFileSync(await download.path(), "utf8");
  assert.equal(csv, await runCommandOf(who, "--csv"));
  assert.ok(csv.includes("\n'=cmd") && !csv.includes("\x1b"), csv);

  for (const name of setting.hostile) {
    await follow(page, () => only(who, name));
    assert.deepEqual(
      (await rowsOn(who)).map((row) => row.user),
      [name],
    );
    assert.equal(JSON.parse(await runCommandOf(who, "--json")).rows[0].user, name);
    assert.equal(await page.locator("body img, main script").count(), 0);
    await follow(page, () => page.goBack());
  }
});

visit("a finding opens at its time and subject, under its evidence", async (page) => {
  await show(page, "findings");
  const first = page.locator(".findings li", { hasText: "latency: vm:acme" });
  const text = await first.locator("p").first().textContent();
  await follow(page, () => first.getByRole("link").first().click());
  assert.equal(await page.locator("h1").textContent(), "Storage");
  assert.ok((await panel(page, "evidence").textContent()).includes(text));
  assert.equal((await rowsOn(panel(page, "nfs-by-tenant")))[0].tenant, "vm:acme");
  assert.equal((await legendOf(panel(page, "p99")))["SLA gold, p99"], "10.0 ms");
});

visit("the hub's own finding about the full link names who grew, and opens the ledger of that time", async (page) => {
  await show(page, "findings");
  await follow(page, () => page.getByRole("link", { name: /^congestion/ }).click());
  assert.equal(await page.locator("h1").textContent(), "Link ny:chi");
  assert.equal((await rowsOn(panel(page, "evidence")))[0].user, "mallory");
  assert.equal((await rowsOn(panel(page, "explain")))[0].user, "mallory");
});

visit("a tenant opens under the verdict on its storage", async (page) => {
  await show(page, "storage");
  assert.equal((await rowsOn(panel(page, "rpc"))).find((row) => row.state === "server-slow").seconds, "170");
  await follow(page, () => panel(page, "nfs-by-tenant").getByRole("link", { name: "vm:acme", exact: true }).click());
  assert.match(await panel(page, "why").textContent(), /For vm:acme on chi-1, the server 10.5.1.20 is slow/);
  assert.ok((await assertEqualsJson(page)) > 40);
});

visit("the overview leads to open findings and silent agents, and a breach opens at its time", async (page) => {
  await show(page, "overview");
  assert.match(await panel(page, "now").textContent(), /2 agents do not report: chi-1 \(silent\), ny-1 \(silent\)/);
  assert.ok("mallory" in (await legendOf(panel(page, "glance-ny:chi"))));
  assert.equal(await panel(page, "now").getByText("vm:acme").count(), 0);
  await follow(page, () => panel(page, "now").getByRole("link", { name: "unexplained: ny:chi" }).click());
  assert.equal(await page.locator("h1").textContent(), "Link ny:chi");
  assert.equal(await page.locator(".live").count(), 1);

  await show(page, "storage");
  await follow(page, () => panel(page, "breaches").locator("[data-name=since]").click());
  // The breach is the four minutes from the fifth on, and half as much is shown before it.
  assert.ok(page.url().includes(`since=${new Date((setting.since + 180) * 1000).toISOString().slice(0, 19)}`));
});

visit(
  "without any configuration, one store's page still shows traffic by user and program",
  async (page) => {
    await page.goto(`${setting.urlWithoutLinks}/#/?since=${setting.since}&until=${setting.until}`);
    await loaded(page);
    assert.ok("mallory" in (await legendOf(panel(page, "traffic-by-user"))));
    assert.ok("rsync" in (await legendOf(panel(page, "traffic-by-program"))));
    assert.ok((await assertEqualsJson(page)) > 20);
    await follow(page, () => page.getByRole("link", { name: "Links" }).click());
    assert.match(await panel(page, "links").textContent(), /Add \[sites\] and a \[\[link\]\]/);
  },
  { origin: setting.urlWithoutLinks },
);

visit("a first visit to any view moves less than 300 KB", async (page) => {
  for (const view of VIEWS) {
    await show(page, view);
    const sizes = await page.evaluate(() => performance.getEntries().flatMap((entry) => entry.transferSize ?? []));
    const total = sizes.reduce((sum, size) => sum + size);
    console.log(`${view}: ${total} bytes in ${sizes.length} requests`);
    assert.ok(total > 20_000 && total < 300_000, `${view}: ${total}`);
  }
});

for (const colorScheme of ["light", "dark"]) {
  visit(
    `axe-core finds nothing serious in any ${colorScheme} view on a phone`,
    async (page) => {
      for (const [view, more] of [...VIEWS.map((name) => [name, ""]), ["about", "&where=tenant%3Dvm:acme"]]) {
        await show(page, view, more);
        if (view === "about") {
          await page.getByRole("combobox").fill("a");
          await page.getByRole("option").first().waitFor();
        }
        await page.evaluate(axe.source);
        const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
        const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
        assert.deepEqual(
          serious.map(({ id, nodes }) => `${view}: ${id}: ${nodes[0].html}: ${nodes[0].failureSummary}`),
          [],
        );
      }
    },
    { colorScheme, viewport: { width: 390, height: 800 } },
  );
}

visit("a filter survives a change of view, and a user keeps one colour", async (page) => {
  const colour = (id) =>
    panel(page, id).locator(".legend li", { hasText: "carol" }).locator(".swatch").getAttribute("style");
  await show(page, "traffic");
  const first = await colour("traffic-by-user");
  await follow(page, () => only(panel(page, "who"), "carol"));
  await follow(page, () => page.getByRole("link", { name: "Links", exact: true }).click());
  await follow(page, () => page.getByRole("link", { name: "user", exact: true }).click());
  assert.equal(await colour("ledger"), first);
  assert.doesNotMatch(await panel(page, "ledger").textContent(), /mallory|repl/);
});

visit("unwatched time is not called quiet", async (page) => {
  await page.goto(`${setting.url}/#/traffic?since=${setting.since + 125}&until=${setting.since + 165}`);
  await loaded(page);
  assert.match(await panel(page, "who").textContent(), /not all of this range was watched/);
});

visit(
  "sentences are in the zone of the charts",
  async (page) => {
    await show(page, "findings");
    assert.doesNotMatch(await page.locator(".findings").first().innerText(), /\d\dZ|UTC/);
    await show(page, "link");
    const local = new Date((setting.since + 120) * 1000).toLocaleTimeString("en-GB", { timeZone: "Asia/Kolkata" });
    assert.ok((await panel(page, "explain").locator(".caveats").textContent()).includes(local), local);
  },
  { timezoneId: "Asia/Kolkata" },
);

visit(
  "a hub that hangs is reported without a query, and Live is withdrawn",
  async (page) => {
    await page.goto(`${setting.url}/#/traffic?since=30d`);
    await loaded(page);
    await page.route("**/api/**", () => undefined);
    await page.getByRole("alert").getByText("does not answer").waitFor();
    assert.equal(await page.locator(".live:visible").count(), 0);
  },
  { allowErrors: true },
);

// Playwright's routes hold a request before it takes one of the browser's connections, so this needs a real proxy.
const SLOW_PROXY = "http://127.0.0.1:9555";

visit(
  "a hub that is only slow is not called lost",
  async (page) => {
    const held = [];
    let heartbeats = 0;
    const proxy = createServer((request, response) => {
      const pass = () =>
        get(setting.url + request.url, (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
      heartbeats += request.url.endsWith("/setup");
      if (request.url.includes("?")) {
        held.push(pass);
      } else {
        pass();
      }
      if (heartbeats > 3) {
        held.splice(0).forEach((each) => each());
      }
    }).listen(new URL(SLOW_PROXY).port, "127.0.0.1");
    try {
      await page.goto(`${SLOW_PROXY}/#/overview?since=${setting.since}&until=${setting.until}`);
      await loaded(page);
      assert.ok(heartbeats > 3);
    } finally {
      proxy.close();
    }
  },
  { origin: SLOW_PROXY },
);

visit(
  "dark follows the system, and the button overrules it",
  async (page) => {
    const ground = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]);
    await show(page, "traffic");
    assert.ok((await ground()) < 50);
    await page.getByRole("button", { name: "light and dark" }).click();
    await show(page, "traffic");
    assert.ok((await ground()) > 200);
  },
  { colorScheme: "dark" },
);

visit(
  "empty and failed views say what to do, and a live one recovers",
  async (page) => {
    await page.goto(`${setting.url}/#/storage?since=2001-01-01T00:00:00Z&until=2001-01-02T00:00:00Z`);
    await panel(page, "iops").getByText("run inquest doctor").waitFor();
    await page.goto(`${setting.url}/#/traffic?since=soon`);
    await page.getByText("'soon' is not a time").waitFor();
    await page.goto(`${setting.url}/#/traffic?by=usr`);
    await panel(page, "who").getByText("did you mean 'user'").waitFor();

    await page.clock.install();
    await page.goto("about:blank");
    await page.goto(`${setting.url}/#/traffic?since=1h`);
    await loaded(page);
    const pollUntil = async (holds) => {
      while (!(await holds())) {
        await page.clock.fastForward(25_000);
      }
    };
    await page.route("**/api/**", (route) => route.abort());
    await pollUntil(() => page.getByText("does not answer").first().isVisible());
    assert.ok((await rowsOn(panel(page, "who"))).length > 0, "the last answer stays");
    await page.unroute("**/api/**");
    await pollUntil(async () => (await page.locator(".failure").count()) === 0);
  },
  { allowErrors: true },
);

visit(
  "a page of another origin gets no answer from a hub on loopback, but may link to it",
  async (page) => {
    const other = createServer((_, response) =>
      response.setHeader("Content-Type", "text/html").end(`<a href="${setting.url}/#/traffic">shared</a>`),
    );
    await new Promise((resolve) => other.listen(0, "127.0.0.1", resolve));
    try {
      for (const name of ["127.0.0.1", "localhost"]) {
        await page.goto(`http://${name}:${other.address().port}/`);
        for (const path of ["/api/v1/who", "/api/v1/setup", "/metrics"]) {
          const url = setting.url + path;
          const [answer] = await Promise.all([
            page.waitForResponse(url),
            page.evaluate(
              (address) =>
                fetch(address, { mode: "no-cors" }).then(
                  () => null,
                  () => null,
                ),
              url,
            ),
          ]);
          assert.equal(answer.status(), 403, url);
          assert.equal(
            await page.evaluate(
              (address) =>
                fetch(address).then(
                  () => "read",
                  () => "refused",
                ),
              url,
            ),
            "refused",
          );
        }
      }
      await page.getByRole("link", { name: "shared" }).click();
      await loaded(page);
    } finally {
      other.close();
      other.closeAllConnections();
    }
  },
  { allowErrors: true },
);

visit(
  "the report shows every view from its one file, with the commands' numbers",
  async (page) => {
    await page.goto(setting.report);
    await loaded(page);
    assert.deepEqual(await page.locator("h1").allTextContents(), ["Findings", "Overview", "Link ny:chi", "Storage"]);
    assert.equal(await page.title(), setting.hostile[0]);
    assert.equal(await page.locator("canvas").count(), 9);
    assert.equal(await page.locator("body img, main script, main a").count(), 0);
    const users = (await rowsOn(panel(page, "explain"))).map((row) => row.user);
    assert.ok(
      setting.hostile.every((name) => users.includes(name)),
      users.join(),
    );
    assert.ok((await assertEqualsJson(page)) > 200);
  },
  { offline: true },
);
