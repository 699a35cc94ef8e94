import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  { ignores: ["build*/"] },
  js.configs.recommended,
  ...typescript.configs.strict.map((config) => ({ ...config, files: ["**/*.ts"] })),
  {
    rules: {
      eqeqeq: "error",
      "max-len": ["error", 120],
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Names and paths are users' text: build nodes, and set textContent.",
        })),
      ],
    },
  },
  { files: ["web/**"], languageOptions: { globals: globals.browser } },
  // Browser tests run in Node, and hand functions to the page.
  {
    files: ["tests/**", "bench/**", "lab/**", "web/*.js"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
