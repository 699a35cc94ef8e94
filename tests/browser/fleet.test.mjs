// The page of a month of lab/data/fleet_month.py, behind a token.
import assert from "node:assert/strict";
import {
  assertEqualsJson,
  follow,
  loaded,
  panel,
  readoutsOf,
  rowsOn,
  setting,
  settled,
  show,
  visit,
} from "./visit.mjs";

const signedIn = { token: setting.readToken };
const title = (page) => page.locator("h1").textContent();

async function suggest(page, text) {
  const answered = page.waitForResponse((response) => new URL(response.url()).searchParams.get("subject") === text);
  await page.getByRole("combobox").fill(text);
  await answered;
}

visit(
  "one search and one click reach every kind of thing, in a range that has its rows",
  async (page) => {
    for (const [typed, option, opened, table] of [
      ["105432", "slurm:105432 job", "Job slurm:105432", "who"],
      ["USER77", "user77 user", "User user77", "who"],
      ["opti", "optics team", "Team optics", "who"],
      ["program17", "program17 program", "Program program17", "who"],
      ["ny-7", "ny-7 host", "Host ny-7", "who"],
      ["10.5.1.13", "10.5.1.13 address", "Address 10.5.1.13", "who"],
      ["ny:c", "ny:chi link", "Link ny:chi", "explain"],
      ["t321", "vm:t321 tenant", "Tenant vm:t321", "nfs-by-file"],
      ["1.200", "10.5.1.200 server", "Server 10.5.1.200", "nfs-by-tenant"],
      ["t77/disk9", "/vol/t77/disk9.img file", "File /vol/t77/disk9.img", "nfs-by-user"],
      ["novelty: user99 ", "novelty: user99 on ny:chi finding", "Link ny:chi", "evidence"],
    ]) {
      await page.goto(`${setting.url}/#/hosts`);
      await page.getByRole("heading", { name: "Hosts" }).waitFor();
      await suggest(page, typed.trim());
      await follow(page, () => page.getByRole("option", { name: option, exact: true }).first().click());
      assert.equal(await title(page), opened);
      assert.equal(await panel(page, table).locator("tbody tr, .evidence").first().count(), 1, page.url());
      await assertEqualsJson(page);
    }
  },
  signedIn,
);

visit(
  "the keyboard alone searches, and an odd name chooses only itself",
  async (page) => {
    await show(page, "overview");
    for (const name of setting.oddUsers) {
      await page.keyboard.press("/");
      await page.keyboard.type(name);
      await follow(page, () => page.keyboard.press("Enter"));
      assert.equal(await title(page), `User ${name}`);
      await follow(page, () => page.getByRole("link", { name: "Traffic", exact: true }).click());
      await follow(page, () => page.getByRole("link", { name: "user", exact: true }).click());
      assert.deepEqual(
        (await rowsOn(panel(page, "who"))).map((row) => row.user),
        [name],
      );
      await assertEqualsJson(page);
    }
  },
  signedIn,
);

visit(
  "tables sort, filter and page to the last row",
  async (page) => {
    await show(page, "traffic", "&by=job&where=job%3Dslurm:*");
    const who = panel(page, "who");
    const press = (name) => settled(page, () => who.getByRole("button", { name }).click());
    await press(/^job$/i);
    assert.equal(await who.locator("th").first().getAttribute("aria-sort"), "ascending");
    assert.equal((await rowsOn(who))[0].job, "slurm:100000");
    await press("Last page");
    assert.match(await who.getByRole("status").textContent(), new RegExp(`to ${setting.jobs} of ${setting.jobs}$`));
    assert.equal((await rowsOn(who)).at(-1).job, `slurm:${100000 + setting.jobs - 1}`);
    await assertEqualsJson(page);
    await who.getByRole("textbox").fill("10543");
    await who.getByText("slurm:105430").waitFor();
    assert.equal((await rowsOn(who)).length, 10);

    await show(page, "findings");
    await settled(page, () => page.getByRole("button", { name: "Last page" }).click());
    assert.match(await page.locator(".pages").first().textContent(), /to 250 of 250/);
  },
  signedIn,
);

visit(
  "the tenant that asks least, and is stuck, is the first of 500 and is marked in the charts",
  async (page) => {
    await show(page, "storage");
    const [first] = await rowsOn(panel(page, "nfs-by-tenant"));
    assert.deepEqual([first.tenant, Number(first.stuck_ms)], [setting.stuckTenant, 300_000]);
    assert.match(await panel(page, "nfs-by-tenant").getByRole("status").textContent(), /of 500$/);
    assert.match(await readoutsOf(panel(page, "iops")), /no answer after/);
  },
  signedIn,
);

visit(
  "a team signs in, gets every view without the others' names, and signs out",
  async (page) => {
    const signIn = async (token) => {
      await page.getByLabel("Token").fill(token);
      await page.keyboard.press("Enter");
    };
    await page.goto(`${setting.url}/#/traffic?since=${setting.since}&until=${setting.until}`);
    await signIn("a-wrong-guess");
    await page.getByText("That token was refused.").waitFor();
    await signIn(setting.teamToken);
    await loaded(page);
    assert.equal((await rowsOn(panel(page, "who"))).length, 11); // user10 to user19, and user1*
    for (const tab of await page.getByRole("navigation", { name: "Views" }).getByRole("link").allTextContents()) {
      await follow(page, () => page.getByRole("link", { name: tab, exact: true }).first().click());
      assert.doesNotMatch(await page.locator("body").textContent(), /user[2-9]|vm:t|qemu/, tab);
    }
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByLabel("Token").waitFor();
    assert.equal(await page.locator("data").count(), 0);
  },
  { allowErrors: true },
);
