// The search box: an ARIA combobox whose suggestions open the page of what they name.
import { askNames, Failure, type Row } from "./api";
import { fill, h } from "./dom";
import { toSeconds } from "./format";
import { currentPlace, during, go, pageOf, type Place, rangeOf } from "./place";

const MOST_SUGGESTIONS = 12;
const DAY = 86400;
const KINDS: Record<string, string> = { peer: "address", job_name: "job name" };

// The name must have rows in the range that opens. Of its time, only the days or hours are known.
function placeOf(row: Row, now: number): Place {
  const here = currentPlace();
  const target = pageOf(here, String(row.kind), row.name);
  if (!target) {
    return { view: "finding", subject: String(row.name), where: [] };
  }
  const seen = { since: toSeconds(row.since), until: toSeconds(row.until) };
  const last = { since: Math.max(seen.since, seen.until - (row.kind === "job" ? Infinity : DAY)), until: seen.until };
  let shown = { since: now, until: now };
  try {
    shown = rangeOf(here, now);
  } catch {
    // A range that cannot be read is replaced.
  }
  // The reader is looking into an incident. A job is so short that it may have run at another time of that day.
  const isInIncident = here.until && row.kind !== "job" && shown.since < seen.until && seen.since < shown.until;
  if (
    row.kind === "link" ||
    isInIncident ||
    (shown.since <= last.since && shown.until >= Math.min(last.until, now - 60))
  ) {
    return target;
  }
  return seen.until > now
    ? { ...target, since: `${Math.ceil((now - last.since) / 3600)}h`, until: undefined }
    : during(target, last);
}

export function searchBox(serverTime: () => number): { element: HTMLElement; prepare(): void } {
  const list = h("ul", { id: "suggestions", role: "listbox", "aria-label": "Suggestions", hidden: true });
  const status = h("p", { role: "status" });
  let rows: Row[] = [];
  let active = 0;
  let asking = new AbortController();
  let pending = Promise.resolve();

  const show = (isOpen: boolean) => {
    const option = (row: Row, place: number) =>
      h(
        "li",
        {
          id: `suggestion-${place}`,
          role: "option",
          "aria-selected": String(place === active),
          // The box must not lose the focus, and close, before the click.
          onmousedown: (event) => event.preventDefault(),
          onclick: () => open(row),
        },
        h("span", { class: "name" }, String(row.about ?? row.name)),
        h("span", { class: "kind" }, KINDS[String(row.kind)] ?? String(row.kind)),
      );
    fill(list, ...rows.map(option));
    list.hidden = !isOpen || rows.length === 0;
    input.setAttribute("aria-expanded", String(!list.hidden));
    input.setAttribute("aria-activedescendant", list.hidden ? "" : `suggestion-${active}`);
    if (!isOpen) {
      fill(status);
    }
  };
  const open = (row: Row | undefined) => {
    if (row) {
      input.value = "";
      rows = [];
      show(false);
      go(placeOf(row, serverTime()));
    }
  };
  const suggest = async () => {
    asking.abort();
    const { signal } = (asking = new AbortController());
    const text = input.value.trim();
    try {
      const answer = text ? await askNames(text, MOST_SUGGESTIONS, signal) : undefined;
      const more = Number(answer?.summary?.names ?? 0) - MOST_SUGGESTIONS;
      [rows, active] = [answer?.rows ?? [], 0];
      fill(
        status,
        text && rows.length === 0
          ? "No name of the last 30 days has that in it."
          : more > 0 && `${more} more: type on.`,
      );
    } catch (error) {
      if (signal.aborted) {
        return;
      }
      rows = [];
      fill(status, error instanceof Failure ? error.message : String(error));
    }
    show(document.activeElement === input);
  };
  const onkeydown = (event: Event) => {
    const { key } = event as KeyboardEvent;
    if (rows.length > 0 && (key === "ArrowDown" || key === "ArrowUp")) {
      event.preventDefault();
      active = list.hidden ? active : (active + (key === "ArrowDown" ? 1 : rows.length - 1)) % rows.length;
      show(true);
    } else if (key === "Enter") {
      void pending.then(() => open(rows[active]));
    } else if (key === "Escape") {
      asking.abort();
      rows = [];
      show(false);
    }
  };
  const input = h("input", {
    type: "text",
    role: "combobox",
    "aria-label": "Search",
    "aria-autocomplete": "list",
    "aria-controls": "suggestions",
    "aria-expanded": "false",
    "aria-keyshortcuts": "/",
    placeholder: "Search users, jobs, hosts, files…  ( / )",
    autocomplete: "off",
    spellcheck: "false",
    oninput: () => (pending = suggest()),
    onblur: () => show(false),
    onkeydown,
  });
  addEventListener("keydown", (event) => {
    if (event.key === "/" && !(event.target instanceof HTMLInputElement) && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      input.focus();
    }
  });
  // The server reads a month of names for its first search, so that one is made before anybody types.
  const prepare = () => void askNames("\u2205", 1, new AbortController().signal).catch(() => undefined);
  return {
    element: h("div", { class: "search", role: "search" }, input, h("div", { class: "popup" }, list, status)),
    prepare,
  };
}
