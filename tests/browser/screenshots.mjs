// Takes the pictures that screenshots.py lists in $SETTING.
import { launch } from "./chromium.mjs";

const browser = await launch();
for (const { url, path, width, colorScheme, through, token } of JSON.parse(process.env.SETTING).shots) {
  const httpCredentials = token && { username: "reader", password: token };
  const viewport = { width, height: 900 };
  const page = await browser.newPage({ viewport, colorScheme, httpCredentials, timezoneId: "UTC" });
  await page.goto(url);
  await page.waitForFunction(
    () => document.querySelector(".panel") && !document.querySelector("[aria-busy], .plot:empty"),
    null,
    { timeout: 120_000 },
  );
  const last = through && (await page.locator(`[data-panel="${through}"]`).boundingBox());
  await page.screenshot({
    path,
    fullPage: true,
    clip: last && { x: 0, y: 0, width, height: last.y + last.height + 8 },
  });
  await page.close();
}
await browser.close();
