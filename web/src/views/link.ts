// One link's ledger: its users stacked, the switch's count on top, and the unexplained gap in grey.
import { type Query, type Row, section, type Setup, type Table } from "../api";
import { chart, type Trace } from "../chart";
import { SERIES_COLOURS } from "../colours";
import { type Child, h } from "../dom";
import { bitRate } from "../format";
import type { PanelSpec } from "../panel";
import { elsewhere, fieldOf, type Place } from "../place";
import { Steps } from "../series";
import { dataTable, figures } from "../table";
import { slaPanels } from "./slas";
import { choices, Drill, linkTo, TABLE_ROWS, tracesBy, type View, zoomFrom } from "./view";

const FIELDS = ["user", "job", "program", "host", "peer", "service", "port", "dscp"];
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

export function linksPanel(place: Place): PanelSpec {
  const link = (row: Row, column: string) =>
    column === "link" ? linkTo(elsewhere(place, "link", { subject: String(row.link) })) : undefined;
  return {
    id: "links",
    title: "Links",
    query: { command: "links", limit: 0 },
    empty: NO_LINKS,
    draw: (table) => [
      dataTable(table, {
        first: ["link", "use", "peak_use", "loss", "explained", "largest_user", "bits_per_second"],
        link,
        bar: "use",
      }),
    ],
  };
}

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
  if (place.where.length === 0) {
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

// A section of the answer, such as who was hurt or what changed. One without a title has nothing to say.
function furtherTable(table: Table | undefined, drill: Drill): Child[] {
  return table?.title
    ? [h("h2", { class: "further" }, table.title), table.rows.length > 0 && dataTable(table, { link: drill.link })]
    : [];
}

function seriesQuery({ subject, where }: Place, by: string): Query {
  return { command: "explain", subject, where, by, limit: SERIES_COLOURS, series: true };
}

// A link's chart inside another view. Its legend opens the link's own.
export function linkGlance(place: Place, subject: string, height: number): PanelSpec {
  const target = elsewhere(place, "link", { subject });
  const drill = new Drill(target, FIELDS);
  return {
    id: `glance-${subject}`,
    title: `Who fills ${subject}`,
    query: seriesQuery(target, drill.by),
    withoutCaveats: true,
    draw: (table) => [ledgerChart(table, place, drill, height)],
  };
}

function ledgerPanels(place: Place, drill: Drill): PanelSpec[] {
  const { subject, where } = place;
  const totals = { command: "explain", subject, where, limit: place.limit ?? TABLE_ROWS };
  const columns = (...keys: string[]) => [...keys, "bytes", "offered_bytes", "lost_bytes", "retransmits"];
  const panels: PanelSpec[] = [
    {
      id: "ledger",
      title: `Who fills it, by ${drill.by}`,
      query: seriesQuery(place, drill.by),
      controls: drill.switcher(),
      withoutCaveats: true,
      draw: (table) => [
        h("p", { class: "headline" }, table.title),
        figures(table, SUM),
        ledgerChart(table, place, drill, HEIGHT),
      ],
    },
    {
      id: "explain",
      title: `Totals by ${drill.by}`,
      query: { ...totals, by: drill.by },
      empty: NO_TRAFFIC,
      half: true,
      draw: (table) => [dataTable(table, { columns: columns(drill.by), link: drill.link, bar: "bytes" })],
    },
    {
      id: "services",
      title: "Services, which open into their end users",
      query: { ...totals, by: "service", where: [...where, "service!="] },
      empty: "No configured [[service]] has bytes here.",
      half: true,
      withoutCaveats: true,
      draw: (table) => [dataTable(table, { columns: columns("service"), link: drill.link, bar: "bytes" })],
    },
    {
      id: "rows",
      title: "By user, job, program and host",
      query: { ...totals, by: "user,job,program,host" },
      empty: NO_TRAFFIC,
      withoutCaveats: true,
      draw: (table) => [
        dataTable(table, { columns: columns("user", "job", "program", "host"), link: drill.link, bar: "bytes" }),
        ...(table.sections ?? []).flatMap((name) => furtherTable(section(table, name), drill)),
      ],
    },
  ];
  if (drill.by === "service" || where.some((text) => fieldOf(text) === "service")) {
    return panels.filter((panel) => panel.id !== "services").map((panel) => ({ ...panel, half: false }));
  }
  return panels;
}

export function linkView(place: Place, setup: Setup): View {
  const names = setup.links;
  const subject = place.subject ?? (names.length === 1 ? names[0] : undefined);
  if (subject === undefined) {
    return { title: "Links", panels: [linksPanel(place)] };
  }
  const here = { ...place, subject };
  const drill = new Drill(here, FIELDS);
  const others = (name: string) => ({ ...here, subject: name });
  return {
    title: `Link ${subject}`,
    above: [names.length > 1 && names.length <= MOST_TABS && choices("Link", names, subject, others), ...drill.chips()],
    panels: [...ledgerPanels(here, drill), ...slaPanels(here, setup, subject)],
  };
}
