// The objectives: as lines in the charts of storage, and as a table whose breaches open at their time.
import { type Row, section, type Setup, type Sla } from "../api";
import type { Limit } from "../chart";
import { h } from "../dom";
import { toSeconds } from "../format";
import type { PanelSpec } from "../panel";
import { around, chosen, condition, fieldOf, type Place } from "../place";
import { dataTable } from "../table";
import { linkTo } from "./view";

export interface SlaLines {
  latencies: Limit[];
  p99: Limit[];
  iops: Limit[];
}

const MOST_SLAS_DRAWN = 3;

function globMatches(pattern: string, text: string): boolean {
  const source = pattern
    .replace(/[^\w*?]/g, "\\$&")
    .replaceAll("*", ".*")
    .replaceAll("?", ".");
  return new RegExp(`^${source}$`, "s").test(text);
}

// With one tenant chosen, only the SLAs that can be that tenant's. Their IOps mean nothing against a stack of tenants.
export function slaLines(place: Place, setup: Setup): SlaLines {
  const tenant = chosen(place.where, "tenant");
  const mayApply = (sla: Sla) =>
    sla.link === null && (tenant === undefined || (sla.tenants?.some((glob) => globMatches(glob, tenant)) ?? true));
  const slas = setup.slas.filter(mayApply);
  const lines = (objectives: (sla: Sla) => Record<string, number | null | undefined>): Limit[] =>
    (slas.length <= MOST_SLAS_DRAWN ? slas : []).flatMap((sla) =>
      Object.entries(objectives(sla)).flatMap(([what, value]) =>
        value ? [{ name: `SLA ${sla.name}, ${what}`, value }] : [],
      ),
    );
  return {
    latencies: lines((sla) => sla.latency_ms),
    p99: lines((sla) => ({ p99: sla.latency_ms.p99 })),
    iops: tenant === undefined ? [] : lines((sla) => ({ least: sla.min_iops, most: sla.max_iops })),
  };
}

// The SLAs of a link, or with null those of storage. No panel if there are none.
export function slaPanels(place: Place, setup: Setup, link: string | null): PanelSpec[] {
  const openBreach = (row: Row, column: string) =>
    column === "since"
      ? linkTo(around(place, { since: toSeconds(row.since), until: toSeconds(row.until) }))
      : undefined;
  const subjects = place.where.filter((text) => fieldOf(text) === (link === null ? "tenant" : "service"));
  const panel: PanelSpec = {
    id: "sla",
    title: "SLAs",
    query: { command: "sla", where: [condition("link", link), ...subjects] },
    empty: "No SLA applies to anyone here.",
    withoutGaps: true,
    ownFilter: subjects.length === 0,
    draw: (table) => {
      const breaches = section(table, "breaches");
      return [
        dataTable(table),
        breaches && h("h2", { class: "further" }, breaches.title),
        breaches && dataTable(breaches, { link: openBreach }),
        ...(breaches?.notes ?? []).map((note) => h("p", { class: "when" }, note)),
      ];
    },
  };
  return setup.slas.some((sla) => sla.link === link) ? [panel] : [];
}
