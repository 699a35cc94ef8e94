// One link's ledger: its users stacked, the switch's count on top, and the unexplained gap in grey.
import { type Query, type Row, section, type Setup, type Table } from "../api";
import { chart, type Trace } from "../chart";
import { SERIES_COLOURS } from "../colours";
import { type Child, h } from "../dom";
import { bitRate, inLocalTime, share } from "../format";
import { applicable, type PanelSpec } from "../panel";
import { condition, elsewhere, fieldOf, focusOf, type Place } from "../place";
import { Steps } from "../series";
import { figures } from "../table";
import { breachMarks, findingMarks } from "./marks";
import { hasSlas, slaPanels, slaQuery } from "./slas";
import { withTeam } from "./traffic";
import { choices, Drill, filterChips, tablePanel, tracesBy, type View, zoomFrom } from "./view";

const FIELDS = ["user", "job", "program", "host", "peer", "service", "port", "dscp", "class"];
const OWNER = ["user", "job", "program", "host", "basis", "unwatched_peer"];
const SECTIONS = {
  hurt: "Who was hurt",
  members: "Members of the bundle",
  unwatched: "Pairs without agents",
  uncounted: "While the switch gave no count",
  changes: "What changed",
  subscribers: "Multicast",
};
const SUM = [
  "switch_bytes",
  "attributed_bytes",
  "framing_bytes",
  "unexplained_bytes",
  "uncertainty_bytes",
  "use",
  "explained",
  "peak_use",
  "loss",
  "rtt_ms",
];
const NO_LINKS = "No link is configured. Add [sites] and a [[link]] to the configuration to see who fills it.";
const NO_TRAFFIC = "No agent saw such traffic on this link. Choose a longer range, or check the link's sites.";
const MOST_TABS = 8;
const HEIGHT = 320;

const isFiltered = ({ where }: Place) => Boolean(applicable({ command: "explain", where }).where?.length);

export const linksPanel = (): PanelSpec =>
  tablePanel(
    { id: "links", title: "Links", query: { command: "links", sort: "use" }, empty: NO_LINKS },
    { first: ["link", "use", "peak_use", "loss", "explained", "largest_user", "bits_per_second"], bar: "use" },
  );

function ledgerChart(table: Table, place: Place, drill: Drill, height: number): Child {
  const capacity = Number(table.summary?.capacity_bits_per_second);
  const steps = new Steps(table);
  const totals = section(table, "steps")?.rows ?? [];

  // The ledger counts only the seconds that the switch counted, so those are what a step's bytes were sent in.
  const seconds = steps.samples(totals, "seconds");
  const rates = (bytes: (number | null)[]) =>
    bytes.map((value, index) => (value === null || !seconds[index] ? null : (value * 8) / seconds[index]));
  const total = (name: string, colour: string): Trace[] => {
    const values = rates(steps.samples(totals, `${name}_bytes`));
    return values.some((value) => value !== null) ? [{ name, colour, values }] : [];
  };
  const weight = (row: Row) => Number(row.bytes);
  const values = (rows: Row[]) => rates(steps.sums(rows, weight));
  const bands = tracesBy(table, { field: drill.by, weight, values, link: drill.link });

  // Under a filter, what lies between the stack and the switch's line is mostly other people's traffic.
  if (!isFiltered(place)) {
    bands.push(...total("framing", "framing"), ...total("unexplained", "unexplained"));
  }
  return chart({
    label: `Use of the link by ${drill.by}`,
    steps,
    bands,
    lines: total("switch", "ink"),
    limits: capacity ? [{ name: "capacity", value: capacity }] : [],
    height,
    format: bitRate,
    onRange: zoomFrom(place),
  });
}

function seriesQuery({ subject, where }: Place, by: string): Query {
  return { command: "explain", subject, where, by, limit: SERIES_COLOURS, series: true };
}

// A link's chart inside another view. Its legend opens the link's own.
export function linkGlance(place: Place, subject: string, height: number, where = place.where): PanelSpec {
  const target = elsewhere(place, "link", { subject, where });
  const drill = new Drill(target, FIELDS);
  return {
    id: `glance-${subject}`,
    title: `Who fills ${subject}`,
    query: seriesQuery(target, drill.by),
    withoutCaveats: true,
    draw: (table) => [ledgerChart(table, place, drill, height)],
  };
}

function healthPanel(place: Place): PanelSpec {
  const lines = { use: "series-0", peak_use: "series-1", member_use: "series-3", loss: "limit" };
  return {
    id: "health",
    title: "Use, its busiest second, and loss",
    query: { command: "links", where: [condition("link", place.subject)], series: true },
    withoutCaveats: true,
    draw: (table) => {
      const steps = new Steps(table);
      const traces = Object.entries(lines)
        .map(([name, colour]) => ({ name: name.replace("_", " "), colour, values: steps.samples(table.rows, name) }))
        .filter(({ values }) => values.some((value) => value !== null));
      return [
        chart({ label: "Use and loss", steps, lines: traces, height: 140, format: share, onRange: zoomFrom(place) }),
      ];
    },
  };
}

// The sentences and the sum are about the whole link, so a filter would make them mislead.
function ledgerPanel(place: Place, drill: Drill): PanelSpec {
  const filtered = "The bands show only what the filter chooses. The line is the whole link.";
  return {
    id: "ledger",
    title: `Who fills it, by ${drill.by}`,
    query: seriesQuery(place, drill.by),
    controls: drill.switcher(),
    csvParts: isFiltered(place) ? ["steps"] : ["steps", "summary"],
    withoutCaveats: true,
    draw: (table) => [
      isFiltered(place)
        ? h("p", { class: "headline" }, filtered)
        : !place.focus && h("p", { class: "headline" }, inLocalTime(table.title ?? "")),
      !isFiltered(place) && figures(table, SUM),
      ledgerChart(table, place, drill, HEIGHT),
    ],
  };
}

// The range may hold other incidents than the one that the view was opened for.
const incidentPanel = (place: Place): PanelSpec => ({
  id: "incident",
  title: "In the bracketed time",
  query: { command: "explain", subject: place.subject, by: "user" },
  range: (shown) => focusOf(place, shown) ?? shown,
  csvParts: ["summary"],
  withoutCaveats: true,
  draw: (table) => [h("p", { class: "headline" }, inLocalTime(table.title ?? ""))],
});

function tablePanels(place: Place, drill: Drill): PanelSpec[] {
  const { subject, where } = place;
  const totals = { command: "explain", subject, where };
  const rows = { ...totals, by: OWNER.join() };
  const shown = (...keys: string[]) => ({
    columns: [...keys, "bytes", "offered_bytes", "lost_bytes", "peak_bits_per_second", "rtt_ms", "retransmits"],
    link: drill.link,
    bar: "bytes",
  });
  const hasServices = drill.by !== "service" && !where.some((text) => fieldOf(text) === "service");
  const services = {
    id: "services",
    title: "Services",
    query: { ...totals, by: "service", where: [...where, "service!="] },
    hiddenIfEmpty: true,
    withoutCaveats: true,
  };
  return [
    tablePanel(
      { id: "explain", title: `Totals by ${drill.by}`, query: { ...totals, by: drill.by }, empty: NO_TRAFFIC },
      shown(drill.by),
    ),
    ...(hasServices ? [tablePanel(services, shown("service"))] : []),
    tablePanel(
      { id: "rows", title: "By user, job, program and host", query: rows, empty: NO_TRAFFIC, withoutCaveats: true },
      { ...shown(), columns: [...OWNER.slice(0, 4), "bytes", ...OWNER.slice(4), ...shown().columns.slice(1)] },
    ),
    ...Object.entries(SECTIONS).map(([name, title]) =>
      tablePanel({ id: name, title, query: rows, section: name }, { link: drill.link }),
    ),
  ];
}

export function linkView(place: Place, setup: Setup): View {
  const names = setup.links;
  const subject = place.subject ?? (names.length === 1 ? names[0] : undefined);
  if (subject === undefined) {
    return { title: "Links", above: filterChips(place), panels: [linksPanel()] };
  }
  const here = { ...place, subject };
  const drill = new Drill(here, withTeam(FIELDS, setup));
  const others = (name: string) => ({ ...here, subject: name });
  return {
    title: `Link ${subject}`,
    above: [names.length > 1 && names.length <= MOST_TABS && choices("Link", names, subject, others), ...drill.chips()],
    panels: [
      ...(place.focus ? [incidentPanel(here)] : []),
      ledgerPanel(here, drill),
      healthPanel(here),
      ...tablePanels(here, drill),
      ...slaPanels(here, setup, subject),
    ],
    marks: [
      findingMarks([condition("link", subject)]),
      ...(hasSlas(setup, subject) ? [breachMarks(slaQuery(here, subject))] : []),
    ],
  };
}
