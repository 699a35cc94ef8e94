// Starts the system's Chromium for a test: $CHROMIUM, or the one on PATH.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

export function launch() {
  const onPath = process.env.PATH.split(delimiter).map((directory) => join(directory, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));
  if (!executablePath) {
    throw new Error("chromium is not on PATH: run scripts/install-packages test");
  }
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
