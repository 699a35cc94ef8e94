// The page of one user, team, job, program, host, address, tenant, server or file.
import { ask, lacksField, type Range, type Setup } from "../api";
import { h } from "../dom";
import { inLocalTime } from "../format";
import type { PanelSpec } from "../panel";
import { condition, elsewhere, fieldOf, type Place, valueIn } from "../place";
import { findingsPanel } from "./findings";
import { hostPanels } from "./hosts";
import { linkGlance } from "./link";
import { findingMarks } from "./marks";
import { slaLines, slaPanels } from "./slas";
import { connectionsPanel, requestsPanel, STORAGE_FIELDS, storageCharts, storageMarks, whyPanels } from "./storage";
import { TRAFFIC_FIELDS, trafficChart, trafficTable } from "./traffic";
import { Drill, tablePanel, type View } from "./view";

const HEIGHT = 200;
const MOST_LINKS_DRAWN = 2;
const MOST_TENANTS = 40;
const TITLES: Record<string, string> = { peer: "Address", job_name: "Jobs named" };

const jobPanel = (name: string, where: string[]): PanelSpec => ({
  id: "job",
  title: "In short",
  query: { command: "job", subject: name, where },
  csvParts: ["summary"],
  withoutCaveats: true,
  draw: (table) => [h("p", { class: "headline" }, inLocalTime(table.title ?? ""))],
});

// A server is an address to traffic, and an address may be a server.
function conditionsFor(command: string, field: string, name: string): string[] | undefined {
  const other = field === "server" ? "peer" : field === "peer" ? "server" : field;
  const known = [field, other].find((each) => !lacksField(command, each));
  return known ? [condition(known, name)] : undefined;
}

// SLAs and most findings about storage name tenants.
const tenantsOf = (where: string[]) => async (range: Range) => {
  const { rows } = await ask({ command: "io", by: "tenant", where, offset: 0, limit: MOST_TENANTS }, range);
  return rows.length > 0 ? rows.map((row) => `tenant:=${row.tenant}`) : undefined;
};

function trafficPanels(place: Place, setup: Setup, field: string, where: string[]): PanelSpec[] {
  const narrowed = { ...place, where };
  const drill = new Drill(elsewhere(narrowed, "traffic"), field === "job" ? TRAFFIC_FIELDS.slice(2) : TRAFFIC_FIELDS);
  const onLinks = lacksField("explain", fieldOf(where[0] ?? "")) ? [] : setup.links;
  const usage = { command: "usage", by: "none", where };
  return [
    // The controls and the zoom stay on this page.
    {
      ...trafficChart(place, drill, HEIGHT),
      query: trafficChart(narrowed, drill).query,
      half: true,
      hiddenIfEmpty: true,
    },
    { ...trafficTable(narrowed, drill), half: true },
    ...(onLinks.length <= MOST_LINKS_DRAWN
      ? onLinks.map((link) => ({
          ...linkGlance(place, link, HEIGHT, where),
          title: `Its part of ${link}`,
          hiddenIfEmpty: true,
        }))
      : lacksField("usage", field)
        ? []
        : [
            tablePanel({
              id: "usage",
              title: "Its part of each link",
              query: usage,
              hiddenIfEmpty: true,
              withoutCaveats: true,
            }),
          ]),
  ];
}

function storagePanels(place: Place, setup: Setup, field: string, where: string[]): PanelSpec[] {
  const narrowed = { ...place, where };
  const order = ["user", "job", "tenant"].includes(field)
    ? STORAGE_FIELDS.slice(1)
    : field === "file"
      ? ["user", ...STORAGE_FIELDS]
      : STORAGE_FIELDS;
  const drill = new Drill(elsewhere(narrowed, "storage"), order);
  const charts = storageCharts(narrowed, drill, slaLines(narrowed, setup), place).filter(
    ({ id }) => id === "iops" || id === "p99",
  );
  const hasEnd = ["host", "server"].includes(fieldOf(where[0] ?? "")) && !setup.reader;
  return [
    ...[...whyPanels(narrowed), ...charts].map((panel) => ({ ...panel, hiddenIfEmpty: true })),
    requestsPanel(narrowed, drill, drill.by),
    ...(hasEnd ? [{ ...connectionsPanel(narrowed, drill), hiddenIfEmpty: true }] : []),
    ...slaPanels(narrowed, setup, null, field === "tenant" ? {} : { narrow: tenantsOf(where), hiddenIfEmpty: true }),
  ];
}

export function aboutView(place: Place, setup: Setup): View {
  const [first = "user="] = place.where;
  const [field, name] = [fieldOf(first), valueIn(first)];
  const [traffic, storage, findings] = ["who", "io", "findings"].map((command) => conditionsFor(command, field, name));
  const ofTenants: PanelSpec[] =
    storage && ["user", "job", "file", "program"].includes(field)
      ? [
          {
            ...findingsPanel([], `Findings about the storage of its tenants, of the busiest ${MOST_TENANTS} at most`),
            id: "tenant-findings",
            narrow: tenantsOf(storage),
            hiddenIfEmpty: true,
            withoutCaveats: true,
          },
        ]
      : [];
  const title = ofTenants.length > 0 ? "Findings about its traffic" : "Findings that name it";
  const isOfStorage = ["tenant", "server", "file"].includes(field);
  const parts = [
    traffic ? trafficPanels(place, setup, field, traffic) : [],
    storage ? storagePanels(place, setup, field, storage) : [],
  ];
  return {
    title: `${TITLES[field] ?? field.charAt(0).toUpperCase() + field.slice(1)} ${name}`,
    panels: [
      ...(field === "job" ? [jobPanel(name, [first])] : []),
      ...(field === "host" && !setup.reader ? hostPanels(place) : []),
      ...(isOfStorage ? parts.reverse() : parts).flat().map((panel) => ({ ...panel, ownFilter: true })),
      ...(findings ? [{ ...findingsPanel(findings, title), withoutCaveats: true }] : []),
      ...ofTenants,
    ],
    marks: [
      ...(findings ? [findingMarks(findings)] : []),
      ...(storage
        ? storageMarks({ ...place, where: storage }, setup).slice(1, field === "tenant" ? undefined : 2)
        : []),
    ],
  };
}
