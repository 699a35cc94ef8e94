// Each host's own traffic, as `who` counts it. It needs no link in the configuration.
import type { Row } from "../api";
import { chart } from "../chart";
import { SERIES_COLOURS } from "../colours";
import { bitRate } from "../format";
import type { PanelSpec } from "../panel";
import type { Place } from "../place";
import { Steps } from "../series";
import { dataTable, figures } from "../table";
import { choices, Drill, TABLE_ROWS, tracesBy, type View, zoomFrom } from "./view";

export const TRAFFIC_FIELDS = ["user", "job", "program", "host", "peer", "site", "port"];
export const NO_TRAFFIC = "No traffic in this range. Choose a longer one, or check that inquest agent runs.";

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
    controls: choices("Direction", ["both", "sent", "received"], place.direction ?? "both", direction),
    query: { command: "who", by: drill.by, where: place.where, limit: SERIES_COLOURS, series: true },
    empty: NO_TRAFFIC,
    withoutCaveats: true,
    draw: (table) => {
      const steps = new Steps(table);
      const values = (rows: Row[]) => steps.bitRates(steps.sums(rows, weight));
      const bands = tracesBy(table, { field: drill.by, weight, values, link: drill.link });
      return [chart({ label: title, steps, bands, height, format: bitRate, onRange: zoomFrom(place) })];
    },
  };
}

export function trafficView(place: Place): View {
  const drill = new Drill(place, TRAFFIC_FIELDS);
  return {
    title: "Traffic",
    above: [drill.switcher(), ...drill.chips()],
    panels: [
      trafficChart(place, drill),
      {
        id: "who",
        title: `Totals by ${drill.by}`,
        query: { command: "who", by: drill.by, where: place.where, limit: place.limit ?? TABLE_ROWS },
        empty: NO_TRAFFIC,
        draw: (table) => [figures(table), dataTable(table, { link: drill.link, bar: "sent_bytes" })],
      },
    ],
  };
}
