// Storage: who asks how much, how long it takes, and where that time goes.
import type { Query, Range, Row, Setup, Table } from "../api";
import { type Canvas, chart, type Limit } from "../chart";
import { resolved, SERIES_COLOURS } from "../colours";
import { type Child, h } from "../dom";
import { bitRate, count, inLocalTime, milliseconds } from "../format";
import type { PanelSpec } from "../panel";
import { chosen, fieldOf, focusOf, type Place } from "../place";
import { Steps } from "../series";
import { dataTable } from "../table";
import { breachMarks, findingMarks, requestMarks } from "./marks";
import { hasSlas, type SlaLines, slaLines, slaPanels, slaQuery } from "./slas";
import { withTeam } from "./traffic";
import { Drill, tablePanel, tracesBy, type View, zoomFrom } from "./view";

export const STORAGE_FIELDS = [
  "tenant",
  "file",
  "folder",
  "op",
  "error",
  "server",
  "mount",
  "protocol",
  "user",
  "job",
  "program",
  "host",
];
const ENDS = ["host", "server"];
const NO_REQUESTS = "No storage requests in this range. If there should be some, run inquest doctor on the client.";
const HEIGHT = 200;

// In src/web/report.cpp too. A chart names the heaviest, after those in trouble.
const BY_TROUBLE = "stuck_ms,failed";
export const BY_HARM = `${BY_TROUBLE},p99_ms`;

const sumsQuery = ({ where }: Place): Query => ({ command: "io", by: "none", where, series: true });

// Whole powers of ten around the values, so that the axis has labels at both ends.
function decades(values: number[]): [number, number] {
  const exponents = values.filter((value) => value > 0).map(Math.log10);
  const low = exponents.length > 0 ? Math.floor(Math.min(...exponents)) : 0;
  return [10 ** low, 10 ** Math.max(Math.ceil(Math.max(...exponents) + 0.05), low + 1)];
}

function heatMap(table: Table, limits: Limit[], place: Place): Child {
  const steps = new Steps(table);
  const most = table.rows.reduce((largest, row) => Math.max(largest, Number(row.ops)), 1);
  const paint = ({ context, x, y }: Canvas) => {
    const hue = resolved("heat");
    for (const row of table.rows) {
      const { since, until } = steps.interval(steps.indexOf(row));
      const [bottom, top] = [y(Number(row.from_ms)), y(Number(row.to_ms))];
      // The few slow requests are the ones that matter, so counts shade by their logarithm.
      context.fillStyle = `rgb(${hue} / ${0.12 + (0.88 * Math.log(Number(row.ops))) / Math.log(most + 1)})`;
      context.fillRect(x(since), top, x(until) - x(since), bottom - top);
    }
  };
  const edges = table.rows.flatMap((row) => [Number(row.from_ms), Number(row.to_ms)]);
  return chart({
    label: "Heat map of latency",
    steps,
    paint,
    limits,
    key: h("span", { class: "heat" }, "1", h("i", { class: "swatch" }), `${count(most)} requests in a cell`),
    logRange: decades([...new Set(edges), ...limits.map((limit) => limit.value)]),
    height: HEIGHT,
    format: milliseconds,
    onRange: zoomFrom(place),
  });
}

export function storageCharts(place: Place, drill: Drill, slas: SlaLines, zoomed = place): PanelSpec[] {
  const { where } = place;
  const series = { command: "io", by: drill.by, where, limit: SERIES_COLOURS, sort: BY_TROUBLE, series: true };
  const hasProtocol = where.some((text) => fieldOf(text) === "protocol");
  const common = { height: HEIGHT, onRange: zoomFrom(zoomed) };
  const rules = { field: drill.by, weight: (row: Row) => Number(row.ops), link: drill.link };
  const panels: PanelSpec[] = [
    {
      id: "iops",
      title: `IOps by ${drill.by}`,
      query: series,
      draw: (table) => {
        const steps = new Steps(table);
        const bands = tracesBy(table, { ...rules, values: (rows) => steps.sums(rows, (row) => Number(row.iops)) });
        return [chart({ ...common, label: "IOps", steps, bands, limits: slas.iops, format: count })];
      },
    },
    {
      id: "throughput",
      title: `Throughput by ${drill.by}`,
      query: series,
      draw: (table) => {
        const steps = new Steps(table);
        const values = (rows: Row[]) => steps.bitRates(steps.sums(rows, (row) => Number(row.bytes)));
        return [
          chart({
            ...common,
            label: "Throughput",
            steps,
            bands: tracesBy(table, { ...rules, values }),
            format: bitRate,
          }),
        ];
      },
    },
    {
      id: "p99",
      title: `Latency by ${drill.by}: the 99th percentile, or a hung request's age`,
      query: series,
      draw: (table) => {
        const steps = new Steps(table);
        const worst = table.rows.map((row) => ({
          ...row,
          worst: Math.max(Number(row.p99_ms), Number(row.stuck_ms)) || null,
        }));
        const lines = tracesBy({ ...table, rows: worst }, { ...rules, values: (rows) => steps.samples(rows, "worst") });
        const limits = slas.p99;
        const logRange = decades([...worst.map((row) => Number(row.worst)), ...limits.map(({ value }) => value)]);
        return [chart({ ...common, label: "Latency", steps, lines, limits, logRange, format: milliseconds })];
      },
    },
    {
      id: "heat",
      title: "Latency of every request that ended",
      empty: undefined,
      query: { command: "latency", where: hasProtocol ? where : [...where, "protocol=*"], series: true },
      draw: (table) => [heatMap(table, slas.latencies, place)],
    },
    {
      id: "parts",
      title: "Where a mean request's time goes",
      query: sumsQuery(place),
      draw: (table) => {
        const steps = new Steps(table);
        const bands = Object.entries({ queue: 3, network: 4, server: 5, device: 6 })
          .map(([name, slot]) => ({
            name,
            colour: `series-${slot}`,
            values: steps.samples(table.rows, `${name}_ms`),
          }))
          .filter(({ name }) => table.rows.some((row) => row[`${name}_ms`] !== null));
        const lines = [{ name: "mean", colour: "ink", values: steps.samples(table.rows, "mean_ms") }];
        return [
          chart({
            ...common,
            label: "Parts of the latency",
            steps,
            bands,
            lines,
            cutsSpikes: true,
            format: milliseconds,
          }),
        ];
      },
    },
  ];
  return panels.map((panel) => ({ half: panel.id !== "parts", withoutCaveats: true, empty: NO_REQUESTS, ...panel }));
}

// The verdict for the chosen file, tenant, job or user, in the incident that the view was opened for.
export function whyPanels(place: Place): PanelSpec[] {
  const { where } = place;
  const subject = ["file", "tenant", "job", "user"].map((field) => chosen(where, field)).find(Boolean);
  const common = {
    query: { command: "why", subject, where },
    range: (shown: Range) => focusOf(place, shown) ?? shown,
    withoutCaveats: true,
  };
  const panels: PanelSpec[] = [
    {
      ...common,
      id: "why",
      title: place.focus ? "Network or server, in the bracketed time?" : "Network or server?",
      paged: true,
      csvParts: ["summary"],
      draw: (table, { order }) => [
        h("p", { class: "headline" }, inLocalTime(table.title ?? "")),
        table.rows.length > 0 && h("h3", { class: "further" }, "Who shares the way"),
        table.rows.length > 0 && dataTable(table, { order }),
      ],
    },
    tablePanel({ ...common, id: "episodes", title: "Episodes", section: "episodes" }),
    tablePanel({ ...common, id: "folders", title: "Folders", section: "folders" }),
  ];
  return subject ? panels : [];
}

// A connection is shared, so only a filter on one of its ends applies.
export function connectionsPanel(place: Place, drill: Drill): PanelSpec {
  const where = place.where.filter((text) => ENDS.includes(fieldOf(text)));
  const columns = [
    ...ENDS,
    "state",
    "trouble_seconds",
    "seconds",
    "calls",
    "queue_ms",
    "network_ms",
    "server_ms",
    "retransmits",
  ];
  return tablePanel(
    {
      id: "rpc",
      title: "Connections, and how long each was in a state",
      query: { command: "rpc", by: [...ENDS, "state"].join(), where, sort: "trouble_seconds" },
      empty: "No connection to a server was used in this range.",
      withoutCaveats: true,
    },
    { columns, link: drill.link },
  );
}

// What says whether it suffers comes first, where a phone shows it.
export const requestsPanel = ({ where }: Place, drill: Drill, by: string): PanelSpec =>
  tablePanel(
    {
      id: `nfs-by-${by}`,
      title: `Storage by ${by}, the worst first`,
      query: { command: "io", by, where, sort: BY_HARM },
      empty: NO_REQUESTS,
      withoutCaveats: by !== drill.by,
    },
    {
      columns: [
        by,
        "stuck_ms",
        "failed",
        "p99_ms",
        "mean_ms",
        "p50_ms",
        "iops",
        "ops",
        "bytes",
        "errors",
        "queue_ms",
        "network_ms",
        "server_ms",
        "device_ms",
      ],
      link: drill.link,
    },
  );

export const storageMarks = (place: Place, setup: Setup) => [
  findingMarks([...place.where, "server!="]),
  requestMarks(sumsQuery(place)),
  ...(hasSlas(setup, null) ? [breachMarks(slaQuery(place, null))] : []),
];

export function storageView(place: Place, setup: Setup): View {
  const drill = new Drill(place, withTeam(STORAGE_FIELDS, setup));
  const further = ["server", "file"].filter(
    (by) => by !== drill.by && !place.where.some((text) => fieldOf(text) === by),
  );
  return {
    title: "Storage",
    above: [drill.switcher(), ...drill.chips()],
    panels: [
      ...whyPanels(place),
      ...storageCharts(place, drill, slaLines(place, setup)),
      ...[drill.by, ...further].map((by) => requestsPanel(place, drill, by)),
      ...(setup.reader ? [] : [connectionsPanel(place, drill)]),
      ...slaPanels(place, setup, null),
    ],
    marks: storageMarks(place, setup),
  };
}
