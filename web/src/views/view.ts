// What the views share: drilling down, and stacking a series by one field.
import { type Range, recording, type Row, type Table } from "../api";
import type { Mark, Trace } from "../chart";
import { colourOf } from "../colours";
import { type Child, h } from "../dom";
import { noName } from "../format";
import type { PanelSpec } from "../panel";
import { chooses, condition, during, fieldOf, go, href, type Place, valueIn } from "../place";
import { grouped, OTHER, type Values } from "../series";
import { dataTable, pageLink, type TableSpec } from "../table";

export interface View {
  title: string;
  above?: Child[];
  panels: PanelSpec[];
  marks?: ((range: Range) => Promise<Mark[]>)[];
  hasOwnRange?: boolean;
}

// A panel that is one table.
export const tablePanel = (panel: Omit<PanelSpec, "draw">, table: TableSpec = {}): PanelSpec => ({
  paged: true,
  ...panel,
  draw: (answer, { order }) => [answer.rows.length > 0 && dataTable(answer, { ...table, order })],
});

// A report has no server to ask for another view.
export const linkTo = (place: Place) => (recording ? undefined : href(place));
export const zoomFrom = (place: Place) => (recording ? undefined : (range: Range) => go(during(place, range)));

export function choices(label: string, names: string[], current: string, target: (name: string) => Place): Child {
  const choice = (name: string) =>
    h("a", { href: href(target(name)), "aria-current": name === current && "true" }, name);
  return !recording && h("nav", { class: "choices", "aria-label": label }, ...names.map(choice));
}

// Rows that make a sum whole. No filter chooses them.
const NOT_TRAFFIC = ["(framing)", "(unexplained)", "(unwatched time)"];

// Opening a row keeps only that row's value, and groups by the next field that is still free.
export class Drill {
  readonly by: string;

  constructor(
    private readonly place: Place,
    private readonly order: string[],
  ) {
    this.by = place.by ?? this.next(place.where);
  }

  private next(where: string[]): string {
    return this.order.find((field) => !where.some((text) => fieldOf(text) === field)) ?? this.order[0] ?? "";
  }

  into(row: Row, field: string): string | undefined {
    const added = condition(field, row[field]);
    if ([OTHER, ...NOT_TRAFFIC].includes(String(row[field]))) {
      return undefined;
    }
    // Beside other values of its field, the row's would be one more alternative.
    const where = [...this.place.where.filter((text) => !chooses(text, field)), added];
    return linkTo({ ...this.place, where, by: undefined });
  }

  // The links of a table's key columns.
  readonly link = (row: Row, column: string) =>
    this.order.includes(column) || column === this.by ? this.into(row, column) : undefined;

  switcher(): Child {
    return choices("Group by", this.order, this.by, (by) => ({ ...this.place, by }));
  }

  chips(): Child[] {
    return filterChips(this.place);
  }
}

export function filterChips(place: Place): Child[] {
  return place.where.map((text) => {
    const without = { ...place, by: undefined, where: place.where.filter((other) => other !== text) };
    return h(
      "a",
      { class: "chip", href: href(without), title: "Remove this filter" },
      `${text}${valueIn(text) ? "" : noName(fieldOf(text))} ×`,
    );
  });
}

export interface TraceRules {
  field: string;
  weight(row: Row): number;
  values(rows: Row[]): Values;
  link(row: Row, field: string): string | undefined;
}

export function tracesBy(table: Table, { field, weight, values, link }: TraceRules): Trace[] {
  const groups = grouped(table.rows, field, weight);
  return groups.map(([name, rows]) => ({
    name,
    colour: colourOf(field, name),
    values: values(rows),
    href: pageLink(field, rows[0]?.[field]) ?? link(rows[0] ?? {}, field),
  }));
}
