// Prints the seconds until a trace's report is drawn, for each of five new pages.
// usage: node trace_report.mjs FILE
import { pathToFileURL } from "node:url";
import { launch } from "../tests/browser/chromium.mjs";

const browser = await launch();
try {
  for (let round = 0; round < 5; round++) {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    const start = performance.now();
    await page.goto(pathToFileURL(process.argv[2]).href);
    await page.evaluate(() => new Promise((painted) => requestAnimationFrame(() => setTimeout(painted))));
    console.log((performance.now() - start) / 1000);
    await page.close();
  }
} finally {
  await browser.close();
}
