// usage: node bundle.js OUTPUT.html
// Bundles the page into one file, whose policy lets no other script or style run and no other origin be asked.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const inDirectory = (path) => fileURLToPath(new URL(path, import.meta.url));
const digest = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

// A browser hashes a script after it has dropped carriage returns.
const licence = readFileSync(inDirectory("node_modules/uplot/LICENSE"), "utf8").replaceAll("\r", "");
const { outputFiles } = buildSync({
  entryPoints: [inDirectory("src/main.ts")],
  bundle: true,
  minify: true,
  target: "es2022",
  outdir: "unused",
  write: false,
  banner: { js: `/* Includes uPlot.\n${licence}*/` },
});
const output = (extension) => outputFiles.find((file) => file.path.endsWith(extension)).text;

const parts = { SCRIPT: output(".js"), STYLE: output(".css") };
parts.POLICY = [
  "default-src 'none'",
  `script-src ${digest(parts.SCRIPT)}`,
  `style-src ${digest(parts.STYLE)}`,
  "connect-src 'self'",
  "img-src data:",
  "base-uri 'none'",
  "form-action 'none'",
].join("; ");
const template = readFileSync(inDirectory("index.html"), "utf8");
writeFileSync(
  process.argv[2],
  template.replace(/@([A-Z]+)@/g, (_, name) => parts[name]),
);
