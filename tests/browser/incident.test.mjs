// The page of a hub off loopback, to which real agents and a real switch have reported the lab's incident.
import assert from "node:assert/strict";
import { assertEqualsJson, follow, loaded, panel, rowsOn, runCommandOf, setting, show, visit } from "./visit.mjs";

const signedIn = { token: setting.readToken };

visit(
  "three clicks lead from the overview to the culprit's job",
  async (page) => {
    await show(page, "overview");
    await follow(page, () => panel(page, "links").getByRole("link", { name: "ny:chi" }).click());
    assert.ok((await assertEqualsJson(page)) > 40);
    const heaviest = () => panel(page, "explain").getByRole("link", { name: /^Only/ }).first().click();
    await follow(page, heaviest);
    await follow(page, heaviest);

    assert.deepEqual(await page.locator(".chip").allTextContents(), ["user=mallory ×", "job=slurm:4242 ×"]);
    assert.deepEqual(
      (await rowsOn(panel(page, "explain"))).map((row) => row.program),
      ["blast.py"],
    );
  },
  signedIn,
);

visit(
  "a real program with a hostile name stays text, and opens into its user",
  async (page) => {
    await show(page, "traffic", "&by=program");
    const who = panel(page, "who");
    assert.ok((await runCommandOf(who, "--csv")).includes(`\n"'=<script>`));
    assert.ok((await runCommandOf(who, "")).includes(setting.hostile));
    await follow(page, () => who.getByRole("link", { name: `Only ${setting.hostile}`, exact: true }).click());
    assert.deepEqual(
      (await rowsOn(who)).map((row) => row.user),
      ["frank"],
    );
  },
  signedIn,
);

visit(
  "a live view asks again by itself",
  async (page) => {
    await page.goto(`${setting.url}/#/traffic?since=5m`);
    await loaded(page);
    const command = panel(page, "who").locator(".command code");
    const first = await command.textContent();
    await page.waitForFunction(([code, text]) => code.textContent !== text, [await command.elementHandle(), first]);
  },
  signedIn,
);

visit(
  "an agent's token opens no data",
  async (page) => {
    for (const path of ["/api/v1/setup", "/api/v1/who", "/metrics"]) {
      const headers = { Authorization: `Bearer ${setting.agentToken}` };
      assert.equal((await page.request.get(setting.url + path, { headers })).status(), 401, path);
    }
    await page.goto(setting.url);
    await page.getByText("That token was refused.").waitFor();
  },
  { token: setting.agentToken, allowErrors: true },
);

visit("a reader's token cannot write", async (page) => {
  const push = (token) =>
    page.request.post(`${setting.url}/api/v1/push`, { headers: { Authorization: `Bearer ${token}` } });
  assert.equal((await push(setting.readToken)).status(), 401);
  assert.equal((await push(setting.agentToken)).status(), 200);
});
