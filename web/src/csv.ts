// The answer that a panel has drawn, as CSV. Asking again could give other figures.
import { type Cell, type Column, type Row, section, type Table } from "./api";

// As in src/format/table/csv.cpp: a spreadsheet must not run a name.
function field(cell: Cell | undefined): string {
  if (typeof cell !== "string" && (typeof cell !== "object" || cell === null)) {
    return String(cell ?? "");
  }
  const text = typeof cell === "string" ? cell : JSON.stringify(cell);
  const inert = /^\s*[=+@-]/.test(text) ? `'${text}` : text;
  return /[,;"]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

const block = (columns: Column[], rows: Row[]) =>
  [columns.map(({ name }) => field(name)), ...rows.map((row) => columns.map(({ name }) => field(row[name])))]
    .map((fields) => `${fields.join(",")}\n`)
    .join("");

// Its rows and then, each after an empty line, these other parts: "summary", or sections.
export function csvOf(table: Table, parts: string[] = []): string {
  const more = parts.flatMap((name) => {
    const part =
      name === "summary" ? { columns: table.summary_columns ?? [], rows: [table.summary ?? {}] } : section(table, name);
    return part ? [block(part.columns, part.rows)] : [];
  });
  return [block(table.columns, table.rows), ...more].join("\n");
}
