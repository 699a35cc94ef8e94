// Any answer as a table, from its own description of its columns.
import type { Cell, Column, Gap, Row, Table } from "./api";
import { type Child, h } from "./dom";
import { cellText, heading, isNumeric, localRange, toSeconds } from "./format";

export interface TableSpec {
  columns?: string[]; // Default: those that the terminal shows.
  first?: string[]; // Those of the default columns that a narrow screen must show.
  link?(row: Row, column: string): string | undefined;
  bar?: string; // A column to draw as a bar too: against the largest value or, if it is a share, against 100%.
}

const MOST_GAPS = 2;

// The exact value stays in the element, for a tooltip and for scripts.
function valueOf(column: Column, cell: Cell | undefined): HTMLElement {
  const exact = typeof cell === "object" ? undefined : String(cell);
  const title = isNumeric(column.kind) ? exact : undefined;
  return h("data", { value: exact, title, "data-name": column.name }, cellText(column.kind, cell));
}

export function dataTable(table: Table, spec: TableSpec = {}): HTMLElement {
  const usual = table.columns.filter((column) => !column.detail).map((column) => column.name);
  const names = spec.columns ?? [...new Set([...(spec.first ?? []), ...usual])];
  const columns = names.flatMap((name) => table.columns.filter((column) => column.name === name));
  const sizeOf = (row: Row) => Math.max(Number(row[spec.bar ?? ""] ?? 0), 0);
  const largest = table.rows.reduce((most, row) => Math.max(most, sizeOf(row)), 0);
  const kindOf = (column: Column) => (isNumeric(column.kind) ? "number" : column.kind);

  const cell = (row: Row, column: Column) => {
    const value = valueOf(column, row[column.name]);
    const href = spec.link?.(row, column.name);
    const part = Math.min(sizeOf(row) / (column.kind === "share" ? 1 : largest || 1), 1);
    return h(
      "td",
      { class: kindOf(column) },
      column.name === spec.bar && h("i", { class: "bar", style: `--part: ${part * 100}%` }),
      href ? h("a", { href, "data-key": href }, value) : value,
    );
  };
  const titles = columns.map((column) => h("th", { scope: "col", class: kindOf(column) }, heading(column.name)));
  const rows = table.rows.map((row) => h("tr", {}, ...columns.map((column) => cell(row, column))));
  const element = h("table", {}, h("thead", {}, h("tr", {}, ...titles)), h("tbody", {}, ...rows));
  return h("div", { class: "scroll" }, element);
}

export function figures(table: Table, names?: string[]): Child {
  const columns = (table.summary_columns ?? []).filter((column) =>
    names ? names.includes(column.name) : !column.detail && column.kind !== "time",
  );
  const figure = (column: Column) =>
    h("div", {}, h("dt", {}, heading(column.name)), h("dd", {}, valueOf(column, table.summary?.[column.name])));
  return columns.length > 0 && h("dl", { class: "figures" }, ...columns.map(figure));
}

function gapText({ source, host, since, until, reason }: Gap): string {
  const interval = localRange(toSeconds(since), toSeconds(until));
  return `Gap in ${source}${host ? ` on ${host}` : ""}, ${interval}: ${reason}`;
}

// What is missing from an answer, and its notes. Many gaps fold into one line.
export function caveats(table: Table): Child {
  const gaps = table.gaps.map((gap) => h("li", { class: "gap" }, gapText(gap)));
  const notes = table.notes.map((note) => h("li", {}, note));
  const hosts = new Set(table.gaps.map((gap) => gap.host).filter(Boolean)).size;
  const where = hosts > 1 ? ` on ${hosts} hosts` : "";
  const summary = h("summary", { "data-key": "gaps" }, `Data is missing: ${gaps.length} gaps${where}`);
  const shown =
    gaps.length > MOST_GAPS ? [h("li", { class: "gap" }, h("details", {}, summary, h("ul", {}, ...gaps)))] : gaps;
  return gaps.length + notes.length > 0 && h("ul", { class: "caveats" }, ...shown, ...notes);
}
