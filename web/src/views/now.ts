// What is wrong now, in sentences: open findings, and what has not lasted long enough to be one.
import { type Range, type Row, section, type Setup, type Table } from "../api";
import { type Child, h } from "../dom";
import { count, inLocalTime, milliseconds, share } from "../format";
import type { PanelSpec } from "../panel";
import { wasJustLost } from "../session";
import { caveats, nameLink } from "../table";
import { description } from "./findings";
import { stateOf } from "./map";
import { BY_HARM } from "./storage";

const MOST_LISTED = 5;

// An agent that sends minutes is up to one behind.
export const lastMinutes = (_shown: Range, now: number): Range => ({ since: now - 123, until: now - 3 });

// Whatever range the view shows, these sentences are about the present.
const liveLink = (field: string, name: string) => nameLink(field, name, { view: "overview", where: [] });

function breachSentence(row: Row, setup: Setup): Child[] {
  const link = setup.slas.find((sla) => sla.name === row.sla)?.link;
  const subject = link ? [`${row.subject} on `, liveLink("link", link)] : [liveLink("tenant", String(row.subject))];
  return [`The SLA ${row.sla} was just breached for `, ...subject, `: ${inLocalTime(String(row.reason))}.`];
}

function linkSentence(row: Row): Child[] {
  const state = stateOf(row);
  const loss = Number(row.loss) > 0 ? `loses ${share(Number(row.loss))} of its bytes` : "";
  const fullness =
    Number(row.member_use) > Number(row.use)
      ? `has a member that is ${share(Number(row.member_use))} full`
      : `is ${share(Number(row.use))} full`;
  const largest =
    typeof row.largest_user === "string" ? [" Its largest user is ", liveLink("user", row.largest_user), "."] : [];
  const words = state === "full" ? [fullness, loss].filter(Boolean).join(", and ") : loss;
  return state === "full" || state === "losing"
    ? ["The link ", liveLink("link", String(row.link)), ` ${words}.`, ...largest]
    : [];
}

function tenantSentence(row: Row): Child[] {
  const troubles = [
    ...(row.stuck_ms ? [`had a request without an answer for ${milliseconds(Number(row.stuck_ms))}`] : []),
    ...(row.failed ? [`had ${count(Number(row.failed))} requests fail`] : []),
  ];
  return troubles.length > 0
    ? ["On storage, ", liveLink("tenant", String(row.tenant)), ` ${troubles.join(", and ")}.`]
    : [];
}

function hostsSentence(hosts: Table | undefined): Child[] {
  const [total, shown] = [Number(hosts?.summary?.rows), hosts?.rows ?? []];
  if (shown.length === 0) {
    return [];
  }
  if (wasJustLost()) {
    return ["The hub has only just come back, so it is not yet known which agents report."];
  }
  const names = shown.flatMap((row, place) => [
    place > 0 && ", ",
    liveLink("host", String(row.host)),
    ` (${row.state})`,
  ]);
  return [
    total === 1 ? "One agent does not report: " : `${total} agents do not report: `,
    ...names,
    total > shown.length ? ", and others." : ".",
  ];
}

export function nowPanel(setup: Setup): PanelSpec {
  const first = { offset: 0, limit: MOST_LISTED };
  return {
    id: "now",
    title: "What is wrong now",
    query: { command: "findings", where: ["state=open"], sort: "severity:desc", limit: MOST_LISTED },
    also: [
      { command: "links", limit: 0 },
      { command: "io", by: "tenant", sort: BY_HARM, ...first },
      { command: "sla", ...first },
      ...(setup.reader ? [] : [{ command: "hosts", where: ["state!=reporting", "state!=retired"], ...first }]),
    ],
    range: lastMinutes,
    paged: true,
    withoutCaveats: true,
    draw: (findings, { also: [links, tenants, slas, hosts] }) => {
      const breaches = (slas && section(slas, "breaches")?.rows) ?? [];
      const hurt = (tenants?.rows ?? []).map(tenantSentence).filter((words) => words.length > 0);
      const mayBeMore = Math.max(hurt.length, breaches.length) === MOST_LISTED;
      const sentences = [
        ...(links?.rows ?? []).map(linkSentence),
        ...hurt,
        ...breaches.map((row) => breachSentence(row, setup)),
        mayBeMore ? ["There may be more like these: the view of storage lists them all."] : [],
        hostsSentence(hosts),
      ].filter((words) => words.length > 0);
      const gaps = [...findings.gaps, ...(links?.gaps ?? []).filter((gap) => gap.source.startsWith("switch:"))];
      const calm =
        gaps.length > 0
          ? "No trouble is known, but not everything was watched in the last two minutes."
          : "No finding is open, no link is full, no SLA is breached, and no request hangs or fails.";
      return [
        sentences.length + findings.rows.length === 0 &&
          h("p", { class: gaps.length > 0 ? "state gap" : "state" }, calm),
        sentences.length > 0 && h("ul", { class: "sentences" }, ...sentences.map((words) => h("li", {}, ...words))),
        h("ul", { class: "findings plain" }, ...findings.rows.map((row) => h("li", {}, description(row, true)))),
        caveats({ ...findings, gaps, notes: [] }),
      ];
    },
  };
}
