// Findings on a timeline. Each opens the view of its subject at its time, under its evidence.
import { type Column, type Kind, recording, type Row, type Table } from "../api";
import { markInCharts } from "../chart";
import { type Child, h } from "../dom";
import { cellText, duration, heading, localTime, toSeconds } from "../format";
import type { PanelSpec } from "../panel";
import { around, condition, type Place } from "../place";
import { dataTable } from "../table";
import { choices, filterChips, linkTo, type View } from "./view";

const MOST_FINDINGS = 200;

const evidenceOf = (row: Row) => (typeof row.evidence === "object" ? row.evidence : null) ?? {};

function placeOf(row: Row): Place {
  const { tenants, cause, parts } = evidenceOf(row);
  let target: Place = { view: "overview", where: [] };
  if (row.link) {
    target = { view: "link", subject: String(row.link), where: [] };
  } else if (row.server || tenants || cause || parts) {
    // No filter on the tenant: the neighbour who caused it should be in the picture.
    target = { view: "storage", where: row.server ? [condition("server", row.server)] : [] };
  } else if (row.host) {
    target = { view: "traffic", where: [condition("host", row.host)] };
  }
  const lasted = { since: toSeconds(row.started_at), until: toSeconds(row.ended_at ?? row.detected_at) };
  const place = around({ ...target, finding: String(row.id) }, lasted);
  return row.ended_at ? place : { ...place, until: undefined };
}

function kindOf(name: string, value: unknown): Kind {
  const units: [string, Kind][] = [
    ["_ms", "milliseconds"],
    ["bits_per_second", "bits_per_second"],
    ["bytes", "bytes"],
  ];
  return units.find(([suffix]) => name.endsWith(suffix))?.[1] ?? (typeof value === "number" ? "count" : "text");
}

// Evidence differs by the kind of finding, so it is drawn by its shape: records as a table, the rest as text.
function drawn(name: string, value: unknown): Child {
  if (typeof value !== "object" || value === null) {
    return cellText(kindOf(name, value), value as Row[string]);
  }
  if (Object.values(value).some((item) => typeof item !== "object" || item === null)) {
    const items = Object.entries(value).map(([key, item]) => [
      Array.isArray(value) ? "" : heading(key),
      drawn(key, item),
    ]);
    return items.map((words) => words.join(" ").trim()).join(", ");
  }
  const rows: Row[] = Array.isArray(value) ? value : Object.entries(value).map(([part, item]) => ({ part, ...item }));
  const columns: Column[] = Object.entries(Object.assign({}, ...rows)).map(([key, item]) => ({
    name: key,
    kind: kindOf(key, item),
  }));
  return dataTable({ rows, columns, gaps: [], notes: [] });
}

// Without what the finding's description has said already.
function evidenceList(row: Row): Child {
  const evidence = evidenceOf(row);
  const inSubject = (value: unknown) =>
    Array.isArray(value) && value.every((name) => typeof name === "string" && String(row.subject).includes(name));
  const term = (name: string, content: Child) => [h("dt", {}, heading(name)), h("dd", {}, content)];
  const terms = Object.entries(evidence)
    .filter(([name, value]) => name !== "text" && name !== "command" && !inSubject(value))
    .flatMap(([name, value]) => term(name, drawn(name, value)));
  const command = evidence.command ? term("command", h("code", {}, String(evidence.command))) : [];
  return h("dl", { class: "evidence" }, ...terms, ...command);
}

function description(row: Row, opens: boolean): HTMLElement {
  const started = toSeconds(row.started_at);
  const lasted = row.ended_at ? `for ${duration(toSeconds(row.ended_at) - started)}` : "still open";
  const title = `${row.kind}: ${row.subject}`;
  const href = opens ? linkTo(placeOf(row)) : undefined;
  return h(
    "div",
    {},
    h("span", { class: `severity ${row.severity}` }, String(row.severity)),
    href ? h("a", { href, "data-key": String(row.id) }, title) : h("b", {}, title),
    h("p", {}, String(evidenceOf(row).text ?? "")),
    h("p", { class: "when" }, `${localTime(started)}, ${lasted}. Noticed at ${cellText("time", row.detected_at)}.`),
  );
}

function timeline(table: Table): Child {
  const [since, until] = [toSeconds(table.since), toSeconds(table.until)];
  const percent = (time: number) => (100 * (Math.min(Math.max(time, since), until) - since)) / (until - since);
  const item = (row: Row) => {
    const left = percent(toSeconds(row.started_at));
    const width = percent(row.ended_at ? toSeconds(row.ended_at) : until) - left;
    const bar = h("i", { class: String(row.severity), style: `left: ${left}%; width: ${width}%` });
    const evidence = recording && evidenceList(row);
    return h("li", {}, description(row, true), h("div", { class: "track" }, bar), evidence);
  };
  const scale = h("div", {}, h("span", {}, localTime(since)), h("span", {}, localTime(until)));
  return h("ul", { class: "findings" }, h("li", { class: "scale" }, scale), ...table.rows.map(item));
}

export function openFindingsPanel(): PanelSpec {
  return {
    id: "open-findings",
    title: "Open findings",
    query: { command: "findings", where: ["state=open"] },
    empty: "None is open.",
    ownFilter: true,
    draw: (table) => [
      h("ul", { class: "findings plain" }, ...table.rows.map((row) => h("li", {}, description(row, true)))),
    ],
  };
}

// Stands above the view that a finding was opened into.
export function evidencePanel(id: string): PanelSpec {
  return {
    id: "evidence",
    title: "Finding, bracketed in the charts below",
    query: { command: "findings", where: [condition("id", id)] },
    empty: "The finding lies outside this range.",
    withoutCaveats: true,
    draw: (table) =>
      table.rows.flatMap((row) => {
        markInCharts({ since: toSeconds(row.started_at), until: toSeconds(row.ended_at ?? table.until) });
        return [description(row, false), evidenceList(row)];
      }),
  };
}

export function findingsView(place: Place): View {
  const filters: Record<string, string[]> = { all: [], open: ["state=open"], pages: ["severity=page"] };
  const current = Object.keys(filters).find((name) => filters[name]?.join() === place.where.join());
  const switcher = choices("Show", Object.keys(filters), current ?? "", (name) => ({
    ...place,
    where: filters[name] ?? [],
  }));
  return {
    title: "Findings",
    above: [switcher, ...(current ? [] : filterChips(place))],
    panels: [
      {
        id: "findings",
        title: "Timeline",
        query: { command: "findings", where: place.where, limit: place.limit ?? MOST_FINDINGS },
        empty: "Nothing was noticed in this range. Choose a longer one to see earlier findings.",
        ownFilter: current !== undefined,
        draw: (table) => [timeline(table)],
      },
    ],
  };
}
