// Times the page for page.py, and prints the seconds of each round as JSON.
import { launch } from "../tests/browser/chromium.mjs";

const { url, token, now, rounds } = JSON.parse(process.argv[2]);
const RANGES = { "an hour": 3600, "30 days": 30 * 86400 };
const VIEWS = {
  overview: "overview?",
  traffic: "traffic?",
  "a link": "link?",
  storage: "storage?",
  findings: "findings?",
  usage: "usage?",
  "a user": "about?where=user%3Duser77&",
  "a tenant": "about?where=tenant%3Dvm:t421&",
};
const samples = {};
const record = (what, ms) => (samples[what] ??= []).push(ms / 1000);

// Runs in the page.
async function timeUntilShown({ hash, text }) {
  const [left, began] = [document.querySelector(hash ? ".view" : "[role=option]"), performance.now()];
  if (hash) {
    location.hash = hash;
  } else {
    const box = document.querySelector("[role=combobox]");
    box.focus();
    box.value = text;
    box.dispatchEvent(new Event("input"));
  }
  const isShown = () =>
    hash
      ? document.querySelector("[data-panel]") &&
        !document.querySelector("[aria-busy], .panel:not([hidden]) .plot:empty")
      : document.querySelector("[role=option]");
  while (left?.isConnected || !isShown()) {
    await new Promise(requestAnimationFrame);
  }
  if (document.querySelector(".failure")) {
    throw new Error(document.querySelector(".failure").textContent);
  }
  return performance.now() - began;
}

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
const began = performance.now();
await page.request.get(`${url}/api/v1/search?subject=x`, { headers: { Authorization: `Bearer ${token}` } });
record("first search", performance.now() - began);
await page.goto(`${url}/#/hosts`);
await page.getByLabel("Token").fill(token);
await page.keyboard.press("Enter");
await page.locator("table").first().waitFor();
for (let round = 0; round < rounds; round++) {
  for (const text of ["s", `10${round}4`, `t4${round}/disk`]) {
    record("a suggestion", await page.evaluate(timeUntilShown, { text }));
  }
  const until = now - round * 60;
  for (const [period, seconds] of Object.entries(RANGES)) {
    for (const [name, view] of Object.entries(VIEWS)) {
      const hash = `#/${view}since=${until - seconds}&until=${until}`;
      record(`${name}, ${period}`, await page.evaluate(timeUntilShown, { hash }));
    }
  }
  record("planning", await page.evaluate(timeUntilShown, { hash: "#/planning" }));
}
await browser.close();
console.log(JSON.stringify(samples));
