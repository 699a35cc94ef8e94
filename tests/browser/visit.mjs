// What the tests of the page share. test_page.py starts the servers, and describes them in $SETTING.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { dirname } from "node:path";
import { after, test } from "node:test";
import { launch } from "./chromium.mjs";

export const setting = JSON.parse(process.env.SETTING);
const browser = await launch();

// Runs `body` in a fresh tab. A console error, a dialog or a request to another origin fails the test.
export function visit(name, body, { origin = setting.url, allowErrors = false, token, ...options } = {}) {
  return test(name, async () => {
    const context = await browser.newContext({ viewport: { width: 1280, height: 900 }, timezoneId: "UTC", ...options });
    context.setDefaultTimeout(60_000);
    if (token) {
      await context.addInitScript((text) => location.host && sessionStorage.setItem("inquest-token", text), token);
    }
    const page = await context.newPage();
    const complaints = [];
    page.on("console", (message) => {
      return (
        message.type() === "error" && !allowErrors && complaints.push(`${message.text()} ${message.location().url}`)
      );
    });
    page.on("pageerror", (error) => complaints.push(String(error)));
    page.on("dialog", (dialog) => complaints.push(dialog.message()) && dialog.dismiss());
    page.on("request", (request) => {
      const own = [`${origin}/`, setting.report, "data:", "blob:"].some((start) => request.url().startsWith(start));
      return own || allowErrors || complaints.push(`asked ${request.url()}`);
    });
    try {
      await body(page);
      assert.deepEqual(complaints, []);
    } finally {
      await context.close();
    }
  });
}

after(() => browser.close());

export const panel = (page, id) => page.locator(`[data-panel="${id}"]`).first();

export async function loaded(page) {
  await page.waitForFunction(
    () =>
      document.querySelector("[data-panel]") &&
      !document.querySelector("[aria-busy], .panel:not([hidden]) .plot:empty"),
  );
  assert.deepEqual(await page.locator(".failure").allTextContents(), []);
}

export async function show(page, view, more = "") {
  await page.goto("about:blank");
  await page.goto(`${setting.url}/#/${view}?since=${setting.since}&until=${setting.until}${more}`);
  await loaded(page);
}

// Does something that leads to another view, and waits for that view.
export async function follow(page, action) {
  const left = await page.locator(".view").elementHandle();
  await action();
  await page.waitForFunction((view) => !view.isConnected, left);
  await loaded(page);
}

// Does something that makes a panel ask again, and waits for its answer.
export async function settled(page, action) {
  await action();
  await loaded(page);
}

// The exact values behind the cells of a panel's first table.
export function rowsOn(locator) {
  return locator
    .locator("table")
    .first()
    .locator("tbody tr")
    .evaluateAll((rows) =>
      rows.map((row) =>
        Object.fromEntries([...row.querySelectorAll("data")].map((cell) => [cell.dataset.name, cell.value])),
      ),
    );
}

// All that a chart says as the keyboard steps through it.
export function readoutsOf(locator) {
  return locator.locator(".plot").evaluate(async (plot) => {
    const said = new Set();
    for (const key of ["Home", ...Array(150).fill("ArrowRight")]) {
      plot.dispatchEvent(new KeyboardEvent("keydown", { key }));
      await Promise.resolve();
      said.add(plot.parentElement.textContent);
    }
    return [...said].join("\n");
  });
}

// Runs the command that a panel offers, as a user would paste it into a shell.
export const runCommandOf = async (locator, flags) => run(await locator.locator(".command code").textContent(), flags);

function run(command, flags) {
  const env = { ...process.env, PATH: `${dirname(process.env.INQUEST)}:${process.env.PATH}` };
  const config = setting.config ? `--config ${setting.config}` : "";
  return execFileSync("sh", ["-c", `${command} ${flags} ${config}`], { env, encoding: "utf8", stdio: "pipe" });
}

// Compares every table and figure of the view with its command's --json, and returns how many values that was.
export async function assertEqualsJson(page) {
  let compared = 0;
  const same = (shown, truth) => {
    for (const [name, value] of Object.entries(shown)) {
      assert.equal(value, String(truth[name] ?? ""), name);
      compared++;
    }
  };
  // All in one step, because a live view may be refreshed at any moment.
  const panels = await page.locator(".panel:visible:has(data):not(:has(.evidence))").evaluateAll((all) => {
    const values = (cells) => Object.fromEntries([...cells].map((cell) => [cell.dataset.name, cell.value]));
    return all.map((each) => {
      const table = each.querySelector("table");
      return {
        id: each.dataset.panel,
        command: each.querySelector(".command code").textContent,
        figures: values(each.querySelectorAll(".figures data")),
        rows: table && [...table.querySelectorAll("tbody tr")].map((row) => values(row.querySelectorAll("data"))),
      };
    });
  });
  for (const { id, command, figures, rows } of panels) {
    const answer = JSON.parse(run(command, "--json"));
    same(figures, answer.summary);
    if (rows) {
      // A report's command prints the whole answer, of which a panel may show one section.
      const truth = (answer.sections?.includes(id) ? answer[id] : answer).rows;
      assert.equal(rows.length, truth.length, id);
      rows.forEach((row, index) => same(row, truth[index]));
    }
  }
  return compared;
}
