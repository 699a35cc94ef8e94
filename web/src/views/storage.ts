// Storage: who asks how much, how long it takes, and where that time goes.
import { type Row, section, type Setup, type Table } from "../api";
import { type Canvas, chart, type Limit } from "../chart";
import { resolved, SERIES_COLOURS } from "../colours";
import { type Child, h } from "../dom";
import { count, milliseconds } from "../format";
import type { PanelSpec } from "../panel";
import { chosen, fieldOf, type Place } from "../place";
import { Steps } from "../series";
import { dataTable } from "../table";
import { type SlaLines, slaLines, slaPanels } from "./slas";
import { Drill, TABLE_ROWS, tracesBy, type View, zoomFrom } from "./view";

const FIELDS = ["tenant", "file", "folder", "op", "error", "server", "protocol", "user", "job", "program", "host"];
const ENDS = ["host", "server"];
const NO_REQUESTS = "No storage requests in this range. If there should be some, run inquest doctor on the client.";
const HEIGHT = 200;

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

function charts(place: Place, drill: Drill, slas: SlaLines): PanelSpec[] {
  const { where } = place;
  const series = { command: "io", by: drill.by, where, limit: SERIES_COLOURS, series: true };
  const hasProtocol = where.some((text) => fieldOf(text) === "protocol");
  const common = { height: HEIGHT, onRange: zoomFrom(place) };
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
      id: "p99",
      title: `Latency by ${drill.by}, 99th percentile`,
      query: series,
      draw: (table) => {
        const steps = new Steps(table);
        const lines = tracesBy(table, { ...rules, values: (rows) => steps.samples(rows, "p99_ms") });
        const limits = slas.p99;
        const logRange = decades([...table.rows.map((row) => Number(row.p99_ms)), ...limits.map(({ value }) => value)]);
        return [chart({ ...common, label: "Latency", steps, lines, limits, logRange, format: milliseconds })];
      },
    },
    {
      id: "heat",
      title: "Latency of every request",
      query: { command: "latency", where: hasProtocol ? where : [...where, "protocol=*"], series: true },
      draw: (table) => [heatMap(table, slas.latencies, place)],
    },
    {
      id: "parts",
      title: "Where a mean request's time goes",
      query: { command: "io", by: "none", where, series: true },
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
        return [chart({ ...common, label: "Parts of the latency", steps, bands, lines, format: milliseconds })];
      },
    },
  ];
  return panels.map((panel) => ({ ...panel, half: true, withoutCaveats: true, empty: NO_REQUESTS }));
}

// The verdict for the chosen file or, failing that, the chosen tenant.
function whyPanels({ where }: Place): PanelSpec[] {
  const subject = chosen(where, "file") ?? chosen(where, "tenant");
  const panel: PanelSpec = {
    id: "why",
    title: "Network or server?",
    query: { command: "why", subject, where },
    withoutCaveats: true,
    draw: (table) => [
      h("p", { class: "headline" }, table.title),
      table.rows.length > 0 && h("h2", { class: "further" }, "Who shares the way"),
      table.rows.length > 0 && dataTable(table),
      ...[section(table, "episodes"), section(table, "folders")].flatMap((part) =>
        part?.rows.length ? [h("h2", { class: "further" }, part.title), dataTable(part)] : [],
      ),
    ],
  };
  return subject ? [panel] : [];
}

// A connection is shared, so only a filter on one of its ends applies.
function connectionsPanel(place: Place, drill: Drill): PanelSpec {
  const where = place.where.filter((text) => ENDS.includes(fieldOf(text)));
  const columns = [...ENDS, "state", "seconds", "calls", "queue_ms", "network_ms", "server_ms", "retransmits"];
  return {
    id: "rpc",
    title: "Connections, and how long each was in a state",
    query: { command: "rpc", by: [...ENDS, "state"].join(), where, limit: place.limit ?? TABLE_ROWS },
    empty: "No connection to a server was used in this range.",
    withoutCaveats: true,
    draw: (table) => [dataTable(table, { columns, link: drill.link })],
  };
}

export function storageView(place: Place, setup: Setup): View {
  const drill = new Drill(place, FIELDS);
  const { where } = place;
  const totals = (by: string): PanelSpec => ({
    id: `nfs-by-${by}`,
    title: `Totals by ${by}`,
    query: { command: "io", by, where, limit: place.limit ?? TABLE_ROWS },
    empty: NO_REQUESTS,
    withoutCaveats: by !== drill.by,
    draw: (table) => [dataTable(table, { link: drill.link })],
  });
  const further = ["server", "file"].filter((by) => by !== drill.by && !where.some((text) => fieldOf(text) === by));
  return {
    title: "Storage",
    above: [drill.switcher(), ...drill.chips()],
    panels: [
      ...whyPanels(place),
      ...charts(place, drill, slaLines(place, setup)),
      ...[drill.by, ...further].map(totals),
      connectionsPanel(place, drill),
      ...slaPanels(place, setup, null),
    ],
  };
}
