// The controls of the range.
import type { Range } from "./api";
import { fill, h } from "./dom";
import { localRange, localTime } from "./format";
import { DEFAULT_SINCE, during, go, href, type Place } from "./place";

const PRESETS = ["2m", "10m", "1h", "6h", "1d", "7d", "30d"];
export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

function rangeForm(place: Place, range: Range): HTMLElement {
  const field = (label: string, time: number) => {
    const input = h("input", {
      type: "datetime-local",
      step: "1",
      required: true,
      "aria-label": label,
      value: localTime(time),
      oninput: () => to.input.setCustomValidity(""),
    });
    // When the clocks go back, an hour's texts stand for two times. One that was not changed keeps its own.
    const read = () =>
      localTime(Date.parse(input.value) / 1000) === localTime(time) ? time : Date.parse(input.value) / 1000;
    return { input, read };
  };
  const from = field("From", range.since);
  const to: { input: HTMLInputElement; read(): number } = field("To", range.until);
  const onsubmit = (event: Event) => {
    event.preventDefault();
    if (from.read() < to.read()) {
      go(during(place, { since: from.read(), until: to.read() }));
    } else {
      to.input.setCustomValidity("To must be later than From.");
      to.input.reportValidity();
    }
  };
  const summary = h("summary", {}, `${localRange(range.since, range.until)} ${ZONE}`);
  return h("details", {}, summary, h("form", { onsubmit }, from.input, to.input, h("button", {}, "Show")));
}

export function showRange(bar: HTMLElement, place: Place, range?: Range): void {
  if (bar.querySelector("details[open], :focus, a:active")) {
    return;
  }
  const preset = (since: string) => {
    const current = !place.until && since === (place.since ?? DEFAULT_SINCE);
    return h("a", { href: href({ ...place, since, until: undefined }), "aria-current": current && "true" }, since);
  };
  const length = range ? range.until - range.since : 0;
  const control = (label: string, sign: string, target: Place) =>
    h("a", { href: href(target), "aria-label": label, title: label }, sign);
  const moved = (since: number, until: number) =>
    during(place, { since: Math.max((range?.since ?? 0) + since, 0), until: (range?.until ?? 0) + until });
  // A live range stays live.
  const zoomed = (factor: number) =>
    place.until
      ? moved((length * (1 - factor)) / 2, (length * (factor - 1)) / 2)
      : { ...place, since: `${Math.min(Math.ceil(length * factor), range?.until ?? 0)}s` };
  fill(
    bar,
    h("nav", { class: "choices", "aria-label": "Live ranges" }, ...PRESETS.map(preset)),
    range &&
      h(
        "nav",
        { class: "choices", "aria-label": "Move the range" },
        control("Earlier", "‹", moved(-length / 2, -length / 2)),
        length > 2 && control("Zoom in", "+", zoomed(0.5)),
        control("Zoom out", "−", zoomed(2)),
        place.until && control("Later", "›", moved(length / 2, length / 2)),
      ),
    range && rangeForm(place, range),
    range && !place.until && h("a", { class: "live", href: href(during(place, range)), title: "Pause" }, "Live"),
  );
}
