// The objectives: as lines in the charts of storage, and as a table whose breaches open at their time.
import type { Query, Row, Setup, Sla } from "../api";
import type { Limit } from "../chart";
import { toSeconds } from "../format";
import type { PanelSpec } from "../panel";
import { around, chosen, condition, elsewhere, fieldOf, pageOf, type Place } from "../place";
import { linkTo, tablePanel } from "./view";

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
    sla.link === null &&
    (tenant === undefined
      ? place.where.length === 0
      : (sla.tenants?.some((glob) => globMatches(glob, tenant)) ?? true));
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

// A limited reader is not told the rules.
export const hasSlas = (setup: Setup, link: string | null) =>
  setup.slas.some((sla) => sla.link === link) || (setup.reader !== null && link === null);

// Of a link, or with null those of storage.
export function slaQuery(place: Place, link: string | null): Query {
  const subjects = place.where.filter((text) => fieldOf(text) === (link === null ? "tenant" : "service"));
  return { command: "sla", where: [condition("link", link), ...subjects] };
}

// No panels if there are no SLAs.
export function slaPanels(place: Place, setup: Setup, link: string | null, more: Partial<PanelSpec> = {}): PanelSpec[] {
  const open = (row: Row, column: string) => {
    const own = link === null ? elsewhere(place, "storage", { where: [condition("tenant", row.subject)] }) : place;
    if (column === "since") {
      return linkTo(
        around({ ...own, finding: undefined }, { since: toSeconds(row.since), until: toSeconds(row.until) }),
      );
    }
    const page = column === "subject" && link === null && pageOf(place, "tenant", row.subject);
    return page ? linkTo(page) : undefined;
  };
  const query = slaQuery(place, link);
  const panels = [
    tablePanel(
      {
        id: "sla",
        title: "SLAs",
        query,
        empty: "No SLA applies to anyone here.",
        withoutGaps: true,
        ownFilter: true,
        hiddenIfEmpty: setup.reader !== null,
        ...more,
      },
      { link: open },
    ),
    tablePanel(
      { id: "breaches", title: "Breaches", query, section: "breaches", withoutGaps: true, ...more },
      { link: open },
    ),
  ];
  return hasSlas(setup, link) ? panels : [];
}
