// The first look: links, findings, traffic, sites, and agents that are silent.
import { recording, type Setup } from "../api";
import type { PanelSpec } from "../panel";
import { elsewhere, type Place } from "../place";
import { dataTable } from "../table";
import { openFindingsPanel } from "./findings";
import { linkGlance, linksPanel } from "./link";
import { NO_TRAFFIC, TRAFFIC_FIELDS, trafficChart } from "./traffic";
import { Drill, type View } from "./view";

const HEIGHT = 200;
const MOST_LINKS_DRAWN = 2;

export function overview(place: Place, setup: Setup): View {
  const here = elsewhere(place, "overview", { direction: place.direction });
  const drill = (by: string) =>
    new Drill(elsewhere(place, "traffic", { by, direction: place.direction }), TRAFFIC_FIELDS);
  const totals = (by: string, title: string): PanelSpec => ({
    id: `who-by-${by}`,
    title,
    query: { command: "who", by, limit: 10 },
    empty: NO_TRAFFIC,
    half: true,
    withoutCaveats: by !== "user",
    draw: (table) => [dataTable(table, { columns: [by, "sent_bytes", "received_bytes"], link: drill(by).link })],
  });
  const silent: PanelSpec = {
    id: "silent",
    title: "Agents that are silent now",
    query: { command: "hosts", where: ["state=silent"] },
    empty: "No agent is silent.",
    half: true,
    withoutCaveats: true,
    draw: (table) => [dataTable(table, { columns: ["host", "last_report", "data_until"], link: drill("host").link })],
  };
  // A mean over the range hides trouble that has just begun. A report draws every link further down.
  const drawn = recording || setup.links.length > MOST_LINKS_DRAWN ? [] : setup.links;
  return {
    title: "Overview",
    panels: [
      ...(setup.links.length > 0 ? [linksPanel(here)] : []),
      ...drawn.map((link) => ({ ...linkGlance(here, link, HEIGHT), half: drawn.length > 1 })),
      ...(recording ? [] : [{ ...openFindingsPanel(), half: true }, silent]),
      ...["user", "program"].map((by) => ({ ...trafficChart(here, drill(by), HEIGHT), half: true })),
      totals("user", "Users"),
      totals("site", "Remote sites"),
    ],
  };
}
