// Each host's own traffic, as `who` counts it. It needs no link in the configuration.
import type { Row, Setup } from "../api";
import { chart } from "../chart";
import { SERIES_COLOURS } from "../colours";
import { bitRate } from "../format";
import type { PanelSpec } from "../panel";
import type { Place } from "../place";
import { Steps } from "../series";
import { dataTable, figures } from "../table";
import { findingMarks } from "./marks";
import { choices, Drill, tracesBy, type View, zoomFrom } from "./view";

export const TRAFFIC_FIELDS = ["user", "job", "program", "host", "peer", "site", "port"];
export const NO_TRAFFIC = "No traffic in this range. Choose a longer one.";

export const withTeam = (fields: string[], setup: Setup) => (setup.has_teams ? [...fields, "team"] : fields);

const sortFor = ({ direction }: Place) =>
  direction === "sent" || direction === "received" ? `${direction}_bytes` : undefined;

// Legend entries open in `drill`; dragging changes the range of `place`.
export function trafficChart(place: Place, drill: Drill, height?: number): PanelSpec {
  const directions = ["sent", "received"].filter((name) => name === place.direction);
  const counted = directions.length > 0 ? directions : ["sent", "received"];
  const weight = (row: Row) => counted.reduce((sum, name) => sum + Number(row[`${name}_bytes`]), 0);
  const title = `Hosts ${counted.join(" and ")}, by ${drill.by}`;
  const direction = (name: string) => ({ ...place, direction: name === "both" ? undefined : name });
  return {
    id: `traffic-by-${drill.by}`,
    title,
    controls: choices(
      `Direction of traffic by ${drill.by}`,
      ["both", "sent", "received"],
      place.direction ?? "both",
      direction,
    ),
    query: {
      command: "who",
      by: drill.by,
      where: place.where,
      limit: SERIES_COLOURS,
      sort: sortFor(place),
      series: true,
    },
    empty: NO_TRAFFIC,
    withoutCaveats: true,
    draw: (table) => {
      const steps = new Steps(table);
      const values = (rows: Row[]) => steps.bitRates(steps.sums(rows, weight));
      const moving = { ...table, rows: table.rows.filter((row) => weight(row) > 0) };
      const bands = tracesBy(moving, { field: drill.by, weight, values, link: drill.link });
      return [chart({ label: title, steps, bands, height, format: bitRate, onRange: zoomFrom(place) })];
    },
  };
}

export const trafficTable = (place: Place, drill: Drill): PanelSpec => ({
  id: "who",
  title: `Traffic by ${drill.by}`,
  query: { command: "who", by: drill.by, where: place.where, sort: sortFor(place) },
  empty: NO_TRAFFIC,
  paged: true,
  draw: (table, { order }) => [
    figures(table),
    dataTable(table, { link: drill.link, bar: sortFor(place) ?? "sent_bytes", order }),
  ],
});

export function trafficView(place: Place, setup: Setup): View {
  const drill = new Drill(place, withTeam(TRAFFIC_FIELDS, setup));
  return {
    title: "Traffic",
    above: [drill.switcher(), ...drill.chips()],
    panels: [trafficChart(place, drill), trafficTable(place, drill)],
    marks: [findingMarks([...place.where, "link!="])],
  };
}
