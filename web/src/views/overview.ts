// The first look: what is wrong now, the links, and traffic.
import { recording, type Setup } from "../api";
import type { PanelSpec } from "../panel";
import { elsewhere, type Place } from "../place";
import { linkGlance, linksPanel } from "./link";
import { linkMap } from "./map";
import { findingMarks } from "./marks";
import { lastMinutes, nowPanel } from "./now";
import { NO_TRAFFIC, TRAFFIC_FIELDS, trafficChart } from "./traffic";
import { Drill, filterChips, tablePanel, type View } from "./view";

const HEIGHT = 200;
const MOST_LINKS_DRAWN = 2;

export function overview(place: Place, setup: Setup): View {
  const here = elsewhere(place, "overview", { direction: place.direction });
  const drill = (by: string) =>
    new Drill(elsewhere(place, "traffic", { by, direction: place.direction }), TRAFFIC_FIELDS);
  const totals = (by: string, title: string) =>
    tablePanel(
      {
        id: `who-by-${by}`,
        title,
        query: { command: "who", by, where: place.where, limit: 10 },
        empty: NO_TRAFFIC,
        half: true,
        withoutCaveats: by !== "user",
      },
      { columns: [by, "sent_bytes", "received_bytes"], link: drill(by).link },
    );
  const map: PanelSpec = {
    id: "map",
    title: place.until ? "Sites and links, in this range" : "Sites and links, in the last two minutes",
    query: { command: "links", limit: 0 },
    range: place.until ? undefined : lastMinutes,
    half: !recording,
    withoutCaveats: true,
    draw: (table) => [linkMap(table.rows, setup, here)],
  };
  const hasLinks = setup.links.length > 0;
  // A mean over the range hides trouble that has just begun. A report draws every link further down.
  const drawn = recording || setup.links.length > MOST_LINKS_DRAWN ? [] : setup.links;
  return {
    title: "Overview",
    above: filterChips(here),
    panels: [
      ...(recording ? [] : [{ ...nowPanel(setup), half: hasLinks }]),
      ...(hasLinks ? [map, linksPanel()] : []),
      ...drawn.map((link) => ({ ...linkGlance(here, link, HEIGHT), half: drawn.length > 1 })),
      ...["user", "program"].map((by) => ({ ...trafficChart(here, drill(by), HEIGHT), half: true })),
      totals("user", "Users"),
      totals("site", "Remote sites"),
    ],
    marks: [findingMarks([...place.where, "link!="])],
  };
}
