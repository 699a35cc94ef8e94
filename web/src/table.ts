// Any answer as a table, from its own description of its columns.
import { type Cell, type Column, type Gap, recording, type Row, type Table } from "./api";
import { type Child, h } from "./dom";
import { cellText, heading, inLocalTime, isNumeric, localRange, noName, toSeconds } from "./format";
import { currentPlace, href, pageOf } from "./place";

// How the server has sorted a table, and how to ask for another order.
export interface Order {
  sort: string | undefined;
  choose(sort: string): void;
}

export interface TableSpec {
  columns?: string[]; // Default: those that the terminal shows.
  first?: string[]; // Those of the default columns that a narrow screen must show.
  // For a name without a page of its own, this is its link. One with a page gets it beside, to narrow the view.
  link?(row: Row, column: string): string | undefined;
  order?: Order;
  bar?: string; // A column to draw as a bar too: against the largest value or, if it is a share, against 100%.
}

const MOST_GAPS = 2;

// The exact value stays in the element, for a tooltip and for scripts.
function valueOf(column: Column, cell: Cell | undefined): HTMLElement {
  const exact = typeof cell === "object" ? undefined : String(cell);
  const title = isNumeric(column.kind) ? exact : undefined;
  const text = cell === null && column.name === "service" ? noName(column.name) : cellText(column.kind, cell);
  return h("data", { value: exact, title, "data-name": column.name }, text);
}

export function pageLink(column: string, cell: Cell | undefined, from = currentPlace()): string | undefined {
  const place = !recording && pageOf(from, column, cell);
  return place ? href(place) : undefined;
}

// A name as a link to its page, if it has one.
export function nameLink(field: string, name: string, from = currentPlace()): Child {
  const target = pageLink(field, name, from);
  return target ? h("a", { href: target }, name) : name;
}

function columnHeading(column: Column, kind: string, order: Order | undefined): HTMLElement {
  const [sorted, direction] = order?.sort?.split(",")[0]?.split(":") ?? [];
  const fallsFirst = column.kind !== "text" && column.kind !== "json";
  const falls = direction ? direction === "desc" : fallsFirst;
  const isSorted = sorted === column.name;
  const onclick = () => order?.choose(`${column.name}:${(isSorted ? !falls : fallsFirst) ? "desc" : "asc"}`);
  return h(
    "th",
    { scope: "col", class: kind, "aria-sort": order && (isSorted ? (falls ? "descending" : "ascending") : "none") },
    order ? h("button", { onclick, "data-key": `sort ${column.name}` }, heading(column.name)) : heading(column.name),
  );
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
    const [page, own] = [pageLink(column.name, row[column.name]), spec.link?.(row, column.name)];
    const target = page ?? own;
    const label = `Only ${row[column.name]}`;
    const part = Math.min(sizeOf(row) / (column.kind === "share" ? 1 : largest || 1), 1);
    return h(
      "td",
      { class: kindOf(column) },
      column.name === spec.bar && h("i", { class: "bar", style: `--part: ${part * 100}%` }),
      target ? h("a", { href: target, "data-key": target }, value) : value,
      page &&
        own &&
        page !== own &&
        h("a", { class: "narrow", href: own, "data-key": own, "aria-label": label, title: label }, "›"),
    );
  };
  const titles = columns.map((column) => columnHeading(column, kindOf(column), spec.order));
  const rows = table.rows.map((row) => h("tr", {}, ...columns.map((column) => cell(row, column))));
  const element = h("table", {}, h("thead", {}, h("tr", {}, ...titles)), h("tbody", {}, ...rows));
  return h("div", { class: "scroll", tabindex: "0" }, element);
}

export function figures(table: Table, names?: string[]): Child {
  const columns = (table.summary_columns ?? []).filter((column) =>
    names ? names.includes(column.name) : !column.detail && column.kind !== "time" && column.name !== "rows",
  );
  const figure = (column: Column) =>
    h("div", {}, h("dt", {}, heading(column.name)), h("dd", {}, valueOf(column, table.summary?.[column.name])));
  return columns.length > 0 && h("dl", { class: "figures" }, ...columns.map(figure));
}

function gapText({ source, host, since, until, reason }: Gap): string {
  const interval = localRange(toSeconds(since), toSeconds(until));
  return `Gap in ${source}${host ? ` on ${host}` : ""}, ${interval}: ${inLocalTime(reason)}`;
}

// What is missing from an answer, and its notes. Many gaps fold into one line.
export function caveats(table: Table): Child {
  const gaps = table.gaps.map((gap) => h("li", { class: "gap" }, gapText(gap)));
  const notes = table.notes.map((note) => h("li", {}, inLocalTime(note)));
  const hosts = new Set(table.gaps.map((gap) => gap.host).filter(Boolean)).size;
  const where = hosts > 1 ? ` on ${hosts} hosts` : "";
  const summary = h("summary", { "data-key": "gaps" }, `Data is missing: ${gaps.length} gaps${where}`);
  const shown =
    gaps.length > MOST_GAPS ? [h("li", { class: "gap" }, h("details", {}, summary, h("ul", {}, ...gaps)))] : gaps;
  return gaps.length + notes.length > 0 && h("ul", { class: "caveats" }, ...shown, ...notes);
}
