// Sites on a ring, and an arrow for each link, coloured by its use and loss.
import { recording, type Row, type Setup } from "../api";
import { type Child, h, svg } from "../dom";
import { share } from "../format";
import { elsewhere, type Place } from "../place";
import { linkTo } from "./view";

// As in src/links/ledger/ledger.h and src/links/query/link_series.h.
const FULL = 0.85;
const NOTABLE_LOSS = 0.01;
const BUSY = 0.6;

const MOST_LABELLED = 12;
const [WIDTH, SITE_RADIUS] = [420, 24];
const STATES = { calm: "has room", busy: "busy", full: "full", losing: "loses packets", unknown: "unknown" };

// Without a switch, the use is only what agents saw.
const isLowerBound = (row: Row) => row.switch_bytes === null && Number(row.agents_reporting) < Number(row.agents);

export function stateOf(row: Row | undefined): keyof typeof STATES {
  const use = Math.max(Number(row?.use), Number(row?.member_use ?? 0));
  if (Number(row?.loss) >= NOTABLE_LOSS && !(use >= FULL)) {
    return "losing";
  }
  const isKnown = typeof row?.use === "number" && !isLowerBound(row);
  return use >= FULL ? "full" : !isKnown ? "unknown" : use >= BUSY ? "busy" : "calm";
}

export function linkMap(rows: Row[], setup: Setup, place: Place): Child {
  const sites = [...new Set(setup.ends.flatMap(([, from, to]) => [from, to]))].sort();
  const height = sites.length > 2 ? 300 : 150;
  const position = (site: string) => {
    const angle = Math.PI * (1 + (2 * sites.indexOf(site)) / sites.length);
    return { x: WIDTH / 2 + (WIDTH / 2 - 40) * Math.cos(angle), y: height / 2 + (height / 2 - 30) * Math.sin(angle) };
  };
  const arrow = ([name, from, to]: Setup["ends"][number], index: number) => {
    const row = rows.find((each) => each.link === name);
    const state = stateOf(row);
    const [a, b] = [position(from), position(to)];
    const length = Math.hypot(b.x - a.x, b.y - a.y) || 1;
    const along = { x: (b.x - a.x) / length, y: (b.y - a.y) / length };
    // Each direction keeps to its own side, and links side by side bend ever further.
    const bend = 36 * (1 + setup.ends.slice(0, index).filter((other) => other[1] === from && other[2] === to).length);
    const at = (distance: number, aside: number) =>
      [a.x + along.x * distance + along.y * aside, a.y + along.y * distance - along.x * aside] as const;
    const tip = length - SITE_RADIUS - 2;
    const [x, y] = at(length / 2, bend / 2 + 16 + 14 * Math.abs(along.y));
    const loss = Number(row?.loss) >= NOTABLE_LOSS ? `, ${share(Number(row?.loss))} lost` : "";
    const member = Number(row?.member_use) >= FULL ? `, a member ${share(Number(row?.member_use))}` : "";
    const use = typeof row?.use === "number" ? (isLowerBound(row) ? "≥ " : "") + share(row.use) : "?";
    const figures = use + member + loss;
    const label = `${name}: ${STATES[state]}, ${figures}`;
    return svg(
      recording ? "g" : "a",
      {
        class: state,
        href: linkTo(elsewhere(place, "link", { subject: name })),
        "aria-label": label,
        "data-key": `map ${name}`,
      },
      svg("title", {}, label),
      svg("path", { class: "line", d: `M${at(SITE_RADIUS, 8)} Q${at(length / 2, bend)} ${at(tip - 10, 10)}` }),
      svg("path", { class: "tip", d: `M${at(tip, 8)} L${at(tip - 14, 17)} L${at(tip - 15, 3)}Z` }),
      (setup.ends.length <= MOST_LABELLED || state === "full" || state === "losing") &&
        svg("text", { x: String(x), y: String(y) }, figures),
    );
  };
  const node = (site: string) => {
    const [x, y] = [String(position(site).x), String(position(site).y)];
    return svg("g", {}, svg("circle", { cx: x, cy: y, r: String(SITE_RADIUS) }), svg("text", { x, y }, site));
  };
  const key = Object.entries(STATES).map(([state, words]) =>
    h("li", { class: state }, h("i", { class: "swatch" }), words),
  );
  return h(
    "figure",
    { class: "map" },
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${height}`, role: "group", "aria-label": "Sites and links" },
      ...setup.ends.map(arrow),
      ...sites.map(node),
    ),
    h("figcaption", { class: "legend" }, h("ul", {}, ...key)),
  );
}
