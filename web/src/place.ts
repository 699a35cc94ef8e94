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
  where: string[];
  limit?: number;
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
    where: given.getAll("where"),
    limit: Number(given.get("limit")) || undefined,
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

// Another view of the same time.
export function elsewhere(place: Place, view: string, more: Partial<Place> = {}): Place {
  return { view, since: place.since, until: place.until, where: [], ...more };
}

export function during(place: Place, range: Range): Place {
  return { ...place, since: utc(Math.floor(range.since)), until: utc(Math.ceil(range.until)) };
}

// Some time before and after an event shows what was usual.
export function around(place: Place, { since, until }: Range): Place {
  const context = Math.max((until - since) / 2, LEAST_CONTEXT_SECONDS);
  return during(place, { since: since - context, until: until + context });
}

// A condition's value is a glob with no escapes; `?` is the narrowest that matches a star.
export function condition(field: string, cell: Cell | undefined): string {
  return `${field}=${String(cell ?? "").replaceAll("*", "?")}`;
}

export const fieldOf = (text: string) => text.replace(/!?=.*/s, "");

export const chosen = (where: string[], field: string) =>
  where.find((text) => text.startsWith(`${field}=`))?.slice(field.length + 1);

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
