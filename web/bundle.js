// usage: node bundle.js DIRECTORY OUTPUT.html
// Bundles a page into one file, whose policy lets no other script or style run and no other origin be asked.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const [directory, page] = process.argv.slice(2);
const isReport = directory === "trace";
const inDirectory = (path) => fileURLToPath(new URL(path, import.meta.url));
const digest = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

// A browser hashes a script after it has dropped carriage returns.
const licence = readFileSync(inDirectory("node_modules/uplot/LICENSE"), "utf8").replaceAll("\r", "");
const { outputFiles } = buildSync({
  entryPoints: [inDirectory(`${directory}/main.ts`)],
  bundle: true,
  minify: true,
  target: "es2022",
  outdir: "unused",
  write: false,
  banner: { js: isReport ? "" : `/* Includes uPlot.\n${licence}*/` },
});
const output = (extension) => outputFiles.find((file) => file.path.endsWith(extension)).text;

const parts = { SCRIPT: output(".js"), STYLE: output(".css") };
parts.POLICY = [
  "default-src 'none'",
  `script-src ${digest(parts.SCRIPT)}`,
  `style-src ${digest(parts.STYLE)}`,
  `connect-src ${isReport ? "'none'" : "'self'"}`,
  "img-src data:",
  "base-uri 'none'",
  "form-action 'none'",
].join("; ");
const template = readFileSync(inDirectory(`${directory}/index.html`), "utf8");
// inquest fills in the marks that are left.
writeFileSync(
  page,
  template.replace(/@([A-Z]+)@/g, (mark, name) => parts[name] ?? mark),
);
