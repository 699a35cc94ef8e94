// Findings on a timeline. Each opens the view of its subject at its time, under its evidence.
import { ask, type Column, Failure, type Kind, recording, type Row, type Setup, type Table, withSource } from "../api";
import { type Child, h } from "../dom";
import { cellText, duration, heading, inLocalTime, localTime, toSeconds } from "../format";
import type { PanelSpec } from "../panel";
import { around, condition, fieldOf, type Place } from "../place";
import { dataTable, nameLink, type Order } from "../table";
import { choices, filterChips, linkTo, type View } from "./view";

const MOST_TENANTS_CHOSEN = 7;
const MOST_NAMES = 8;

// The lists of names in the evidence, and their fields.
const NAMES = {
  cause_users: "user",
  cause_jobs: "job",
  cause_hosts: "host",
  tenants: "tenant",
  users: "user",
  servers: "server",
  links: "link",
  hosts: "host",
};

const evidenceOf = (row: Row) => (typeof row.evidence === "object" ? row.evidence : null) ?? {};

function namesIn(row: Row, list: string): string[] {
  const names = evidenceOf(row)[list];
  return Array.isArray(names) ? names.map(String) : [];
}

function placeOf(row: Row): Place {
  const tenants = namesIn(row, "tenants");
  let target: Place = { view: "overview", where: [] };
  if (row.link) {
    target = { view: "link", subject: String(row.link), where: [] };
  } else if (row.server || tenants.length > 0) {
    // Among hundreds, the charts would not name them.
    const chosen = tenants.length <= MOST_TENANTS_CHOSEN ? tenants : [];
    const where = [
      ...(row.server ? [condition("server", row.server)] : []),
      ...chosen.map((name) => (chosen.length > 1 ? `tenant:=${name}` : condition("tenant", name))),
    ];
    target = { view: "storage", by: "tenant", where };
  } else if (row.host) {
    target = { view: "traffic", where: [condition("host", row.host)] };
  }
  const lasted = {
    since: toSeconds(row.started_at),
    until: Math.max(toSeconds(row.ended_at ?? row.detected_at), toSeconds(row.started_at) + 1),
  };
  const place = around({ ...target, finding: String(row.id) }, lasted);
  return row.ended_at ? place : { ...place, until: undefined, focus: `${lasted.since}..` };
}

export async function placeOfFinding(id: string, now: number): Promise<Place> {
  const [row] = (await ask({ command: "findings", where: [condition("id", id)] }, { since: 0, until: now + 1 })).rows;
  if (!row) {
    throw new Failure(`there is no finding '${id}'`, "choose one under Findings");
  }
  return placeOf(row);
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
    return inLocalTime(cellText(kindOf(name, value), value as Row[string]));
  }
  if (name === "caused_by") {
    return drawn("", [value]);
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
function evidenceList(row: Row, setup: Setup): Child {
  const evidence = evidenceOf(row);
  const isSaid = (name: string, value: unknown) =>
    ["text", "story", "command"].includes(name) || name in NAMES || value === null || String(value) === "";
  const term = (name: string, content: Child) => [h("dt", {}, heading(name)), h("dd", {}, content)];
  const terms = Object.entries(evidence)
    .filter(([name, value]) => !isSaid(name, value))
    .flatMap(([name, value]) =>
      term(name, name === "diagnosed" ? nameLink("tenant", String(value)) : drawn(name, value)),
    );
  const command = evidence.command ? term("command", h("code", {}, withSource(String(evidence.command), setup))) : [];
  return h("dl", { class: "evidence" }, ...terms, ...command);
}

export function description(row: Row, opens: boolean): HTMLElement {
  const started = toSeconds(row.started_at);
  const lasted = row.ended_at ? `for ${duration(toSeconds(row.ended_at) - started)}` : "still open";
  const title = `${row.kind}: ${row.subject}`;
  const href = opens ? linkTo(placeOf(row)) : undefined;
  const names = Object.entries(NAMES).flatMap(([list, field]) =>
    namesIn(row, list).map((name) => nameLink(field, name)),
  );
  const shown = opens && !recording ? names.slice(0, MOST_NAMES) : names;
  return h(
    "div",
    {},
    h("span", { class: `severity ${row.severity}` }, String(row.severity)),
    href ? h("a", { class: "title", href, "data-key": String(row.id) }, title) : h("b", {}, title),
    h("p", {}, inLocalTime(String(evidenceOf(row).text ?? ""))),
    h("p", { class: "when" }, `${localTime(started)}, ${lasted}. Noticed at ${cellText("time", row.detected_at)}.`),
    h(
      "p",
      { class: "names" },
      ...shown.map((name) => h("span", {}, name)),
      shown.length < names.length && `and ${names.length - shown.length} more`,
    ),
  );
}

function sortChoices(order: Order): Child {
  const sorts = {
    newest: "started_at:desc",
    oldest: "started_at:asc",
    severity: "severity:desc",
    kind: "kind:asc",
    subject: "subject:asc",
  };
  const button = ([label, sort]: [string, string]) =>
    h(
      "button",
      { onclick: () => order.choose(sort), "aria-pressed": String(order.sort === sort), "data-key": label },
      label,
    );
  return h(
    "div",
    { class: "sorts", role: "group", "aria-label": "Sort by" },
    "Sort by",
    ...Object.entries(sorts).map(button),
  );
}

function timeline(table: Table, setup: Setup): Child {
  const [since, until] = [toSeconds(table.since), toSeconds(table.until)];
  const percent = (time: number) => (100 * (Math.min(Math.max(time, since), until) - since)) / (until - since);
  const item = (row: Row) => {
    const left = percent(toSeconds(row.started_at));
    const width = percent(row.ended_at ? toSeconds(row.ended_at) : until) - left;
    const bar = h("i", { class: String(row.severity), style: `left: ${left}%; width: ${width}%` });
    const evidence = recording && evidenceList(row, setup);
    return h("li", {}, description(row, true), h("div", { class: "track" }, bar), evidence);
  };
  const scale = h("div", {}, h("span", {}, localTime(since)), h("span", {}, localTime(until)));
  return h("ul", { class: "findings" }, h("li", { class: "scale" }, scale), ...table.rows.map(item));
}

// Stands above the view that a finding was opened into.
export function evidencePanel(id: string): PanelSpec {
  return {
    id: "evidence",
    title: "Finding",
    query: { command: "findings", where: [condition("id", id)] },
    empty: "The finding lies outside this range.",
    withoutCaveats: true,
    draw: (table, { setup }) => table.rows.flatMap((row) => [description(row, false), evidenceList(row, setup)]),
  };
}

export const findingsPanel = (where: string[], title: string): PanelSpec => ({
  id: "findings",
  title,
  query: { command: "findings", where },
  empty: "Nothing was noticed in this range. Choose a longer one to see earlier findings.",
  paged: true,
  ownFilter: true,
  draw: (table, { order, setup }) => [
    order && Number(table.summary?.rows) > 1 && sortChoices(order),
    timeline(table, setup),
  ],
});

export function findingsView(place: Place): View {
  const filters: Record<string, string[]> = { all: [], open: ["state=open"], pages: ["severity=page"] };
  const isOwn = (text: string) => ["state", "severity"].includes(fieldOf(text));
  const current = Object.keys(filters).find((name) => filters[name]?.join() === place.where.filter(isOwn).join());
  const others = place.where.filter((text) => !isOwn(text));
  const switcher = choices("Show", Object.keys(filters), current ?? "", (name) => ({
    ...place,
    where: [...others, ...(filters[name] ?? [])],
  }));
  return {
    title: "Findings",
    above: [switcher, ...filterChips(place)],
    panels: [findingsPanel(place.where, "Timeline")],
  };
}
