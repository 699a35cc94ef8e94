// Takes the pictures that screenshots.py lists in $SETTING.
import { launch } from "./chromium.mjs";

const browser = await launch();
for (const { url, path, width, colorScheme, through, token } of JSON.parse(process.env.SETTING).shots) {
  const viewport = { width, height: 900 };
  const page = await browser.newPage({ viewport, colorScheme, timezoneId: "UTC" });
  await page.goto(url);
  if (token) {
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
  }
  await page.waitForFunction(
    () =>
      document.querySelector("[data-panel]") &&
      !document.querySelector("[aria-busy], .panel:not([hidden]) .plot:empty"),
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
