// Small things that every section is made of.
import { type Child, h } from "../src/dom";
import { milliseconds } from "../src/format";

export const byId = <Kind extends HTMLElement>(id: string) => document.getElementById(id) as Kind;
export const count = (value: number) => value.toLocaleString("en-US");
export const counted = (value: number, noun: string) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export function time(ns: number): string {
  return ns === 0 ? "–" : ns < 999.5 ? `${Math.round(ns)} ns` : milliseconds(ns / 1e6);
}

export function table(heads: Child[], rows: Child[][]): HTMLTableElement {
  return h(
    "table",
    {},
    heads.length > 0 &&
      h("tr", {}, ...heads.map((head) => (head instanceof HTMLTableCellElement ? head : h("th", {}, head)))),
    ...rows.map((cells) => h("tr", {}, ...cells.map((cell) => h("td", {}, cell)))),
  );
}

// Whoever draws something about the chosen function listens for this.
export function choose(name: string): void {
  document.dispatchEvent(new CustomEvent("choose", { detail: name }));
}

export function onChoice(listener: (name: string) => void): void {
  document.addEventListener("choose", (event) => listener((event as CustomEvent<string>).detail));
}

export const link = (name: string) => h("button", { class: "name", onclick: () => choose(name) }, name);
