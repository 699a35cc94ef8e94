// Each team's month, when links will be full, and work that should move.
import type { Range, Setup, Table } from "../api";
import { h } from "../dom";
import { localTime, utc } from "../format";
import type { PanelSpec } from "../panel";
import type { Place } from "../place";
import { dataTable } from "../table";
import { choices, Drill, filterChips, tablePanel, type View } from "./view";

const MONTHS_OFFERED = 4;
const NO_LINKS = "No link is configured.";

function monthStart(now: number, monthsAgo: number): number {
  const today = new Date(now * 1000);
  return new Date(today.getFullYear(), today.getMonth() - monthsAgo, 1).getTime() / 1000;
}

const month = (place: Place, now: number, ago: number): Place => ({
  ...place,
  since: utc(monthStart(now, ago)),
  until: ago > 0 ? utc(monthStart(now, ago - 1)) : undefined,
});

export const thisMonth = (place: Place, now: number) => month(place, now, 0);

export function usageView(place: Place, setup: Setup): View {
  const drill = new Drill(place, [...(setup.has_teams ? ["team"] : []), "user", "account", "job_name", "program"]);
  const months = Array.from({ length: MONTHS_OFFERED }, (_, ago) => localTime(monthStart(setup.now, ago)).slice(0, 7));
  const at = (name: string) => month(place, setup.now, months.indexOf(name));
  const current = months.find((name) => at(name).since === place.since && at(name).until === place.until);
  const query = { command: "usage", by: drill.by, where: place.where };
  return {
    title: "Usage",
    above: [choices("Month", months, current ?? "", at), drill.switcher(), ...drill.chips()],
    panels: [
      tablePanel(
        {
          id: "usage",
          title: `Each link by ${drill.by}`,
          query,
          empty: setup.links.length > 0 ? "Nothing crossed a link in this range." : NO_LINKS,
        },
        { link: drill.link, bar: "share" },
      ),
      tablePanel({ id: "usage-links", title: "Each link's sum", query, section: "links", withoutCaveats: true }),
    ],
  };
}

const lastDays = (days: number) => (_shown: Range, now: number) => ({
  since: Math.floor(now / 3600) * 3600 - days * 86400,
  until: now,
});

// They are days, and those of the sentences are in UTC.
const withPlainDates = (table: Table): Table => ({
  ...table,
  columns: table.columns.map((column) => (column.kind === "time" ? { ...column, kind: "day" } : column)),
});

export function planningView(place: Place): View {
  const forecast = { query: { command: "forecast", where: place.where }, range: lastDays(365), isSlow: true };
  const placement = { query: { command: "placement", where: place.where }, range: lastDays(7), isSlow: true };
  const told = (panel: Omit<PanelSpec, "draw">): PanelSpec => ({
    ...panel,
    paged: true,
    draw: (table, { order }) => [
      h("p", { class: "headline" }, table.title),
      table.rows.length > 0 && dataTable(withPlainDates(table), { order }),
    ],
  });
  return {
    title: "Planning",
    above: filterChips(place),
    hasOwnRange: true,
    panels: [
      told({ ...forecast, id: "forecast", title: "When links will be full, from the last year" }),
      tablePanel({ ...forecast, id: "growth", title: "Who grew", section: "growth", withoutGaps: true }),
      told({ ...placement, id: "placement", title: "Work that ran far from its data, in the last seven days" }),
      ...["directories", "files"].map((name) =>
        tablePanel({ ...placement, id: name, title: `Worth a copy: ${name}`, section: name, withoutGaps: true }),
      ),
    ],
  };
}
