// What the reader looks at. All of it is in the URL's fragment, so that every view can be shared.
import { type Cell, Failure, type Range } from "./api";
import { UNIT_SECONDS, utc } from "./format";

export interface Place {
  view: string;
  subject?: string;
  since?: string;
  until?: string; // Without it, the view is live.
  by?: string;
  direction?: string;
  finding?: string; // Its evidence stands above the view.
  focus?: string; // "SINCE..UNTIL": the incident that it was opened for.
  where: string[];
}

export const DEFAULT_SINCE = "10m";

// The newest seconds are still on their way from the agents, and would be drawn as a fall in traffic.
const SETTLE_SECONDS = 3;
const LEAST_CONTEXT_SECONDS = 60;

export function currentPlace(): Place {
  const [, view, search] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  const given = new URLSearchParams(search);
  const optional = (name: string) => given.get(name) || undefined;
  return {
    view: view || "overview",
    subject: optional("subject"),
    since: optional("since"),
    until: optional("until"),
    by: optional("by"),
    direction: optional("direction"),
    finding: optional("finding"),
    focus: optional("focus"),
    where: given.getAll("where"),
  };
}

export function href({ view, where, ...rest }: Place): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(rest)) {
    if (value !== undefined) {
      search.set(name, String(value));
    }
  }
  where.forEach((text) => search.append("where", text));
  // Colons are legal here, and links and times are easier to read with them.
  return `#/${view}?${search}`.replaceAll("%3A", ":").replace(/\?$/, "");
}

export function go(place: Place): void {
  location.hash = href(place);
}

// Another view of the same time, under the same filters.
export function elsewhere(place: Place, view: string, more: Partial<Place> = {}): Place {
  return { view, since: place.since, until: place.until, where: place.where, ...more };
}

export function during(place: Place, range: Range): Place {
  return { ...place, since: utc(Math.floor(range.since)), until: utc(Math.ceil(range.until)) };
}

// Some time before and after an event shows what was usual.
export function around(place: Place, { since, until }: Range): Place {
  const context = Math.max((until - since) / 2, LEAST_CONTEXT_SECONDS);
  return during({ ...place, focus: `${since}..${until}` }, { since: since - context, until: until + context });
}

// The incident, as far as the range shows it. Without an end, it still goes on.
export function focusOf(place: Place, shown: Range): Range | undefined {
  const [since = NaN, until] = (place.focus ?? "x").split("..").map(Number);
  const focus = { since: Math.max(since, shown.since), until: Math.min(until || Infinity, shown.until) };
  return focus.since < focus.until ? focus : undefined;
}

// `=` would read some names as a glob, a job's number or an address prefix.
export function condition(field: string, cell: Cell | undefined): string {
  const text = String(cell ?? "");
  const needsCare = /[*?]|^[\d.:a-f]+\/\d+$/.test(text) || (field === "job" && /^\d/.test(text));
  return `${field}${needsCare ? ":=" : "="}${text}`;
}

export const fieldOf = (text: string) => text.replace(/[!:]?=.*/s, "");
export const valueIn = (text: string) => text.slice(text.indexOf("=") + 1);
export const chooses = (text: string, field: string) => text.startsWith(`${field}=`) || text.startsWith(`${field}:=`);

// The field's value, if the filters name exactly one.
export function chosen(where: string[], field: string): string | undefined {
  const values = where.filter((text) => chooses(text, field)).map(valueIn);
  return values.length === 1 ? values[0] : undefined;
}

// Columns whose names have a page of their own, and the field that each is a value of.
const NAMED: Record<string, string> = {
  ...Object.fromEntries(
    ["user", "team", "account", "job", "job_name", "program", "host", "peer", "tenant", "server", "file", "link"].map(
      (field) => [field, field],
    ),
  ),
  largest_user: "user",
  unwatched_peer: "peer",
  source: "peer",
  destination: "peer",
};

export function pageOf(place: Place, column: string, cell: Cell | undefined): Place | undefined {
  const field = NAMED[column];
  if (field === undefined || typeof cell !== "string" || /^\(.*\)$/.test(cell)) {
    return undefined;
  }
  return field === "link"
    ? elsewhere(place, "link", { subject: cell })
    : elsewhere(place, "about", { where: [condition(field, cell)] });
}

function parseTime(text: string, now: number): number {
  const ago = /^(\d+)([dhms])$/.exec(text);
  const isUnix = /^(0|\d{9,11})$/.test(text);
  let seconds = /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) / 1000 : isUnix ? Number(text) : NaN;
  if (ago) {
    seconds = now - Number(ago[1]) * UNIT_SECONDS[ago[2] as keyof typeof UNIT_SECONDS];
  }
  if (!(seconds >= 0 && seconds < 253402300800)) {
    throw new Failure(`'${text}' is not a time`, "write 10m, 2h, 2026-12-25T09:14:00Z or Unix seconds");
  }
  return Math.floor(seconds);
}

// `now` is the server's: the reader's clock may be wrong.
export function rangeOf(place: Place, now: number): Range {
  const until = place.until ? parseTime(place.until, now) : now - SETTLE_SECONDS;
  const since = parseTime(place.since ?? DEFAULT_SINCE, place.until && place.since ? now : until);
  if (since >= until) {
    throw new Failure("the range ends before it begins", "choose another range above");
  }
  return { since, until };
}
