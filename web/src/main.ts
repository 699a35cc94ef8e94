// The frame of the page: navigation, the range, the theme, and refreshing.
import "uplot/dist/uPlot.min.css";
import "./style.css";
import { askSetup, Failure, type Range, type Recording, recording, type Setup } from "./api";
import { dropDetachedCharts, markInCharts, redrawCharts } from "./chart";
import { fill, h } from "./dom";
import { localRange, localTime } from "./format";
import { failureNotice, Panel } from "./panel";
import { currentPlace, DEFAULT_SINCE, during, elsewhere, go, href, type Place, rangeOf } from "./place";
import { evidencePanel, findingsView } from "./views/findings";
import { linkView } from "./views/link";
import { overview } from "./views/overview";
import { storageView } from "./views/storage";
import { trafficView } from "./views/traffic";
import type { View } from "./views/view";

const VIEWS = new Map<string, (place: Place, setup: Setup) => View>([
  ["overview", overview],
  ["traffic", trafficView],
  ["link", linkView],
  ["storage", storageView],
  ["findings", findingsView],
]);
const TABS = { overview: "Overview", traffic: "Traffic", link: "Links", storage: "Storage", findings: "Findings" };
const PRESETS = ["2m", "10m", "1h", "6h", "1d", "7d", "30d"];
const THEME_KEY = "inquest-theme";
const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

const tabs = h("nav", { "aria-label": "Views" });
const rangeBar = h("div", { class: "range" });
const trouble = h("div");
const main = h("main", { tabindex: "-1" });

// Counts navigations, so that the refreshing of a view ends once the reader has left it.
let visit = 0;

function themeButton(): HTMLElement {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    root.dataset.theme = localStorage.getItem(THEME_KEY) ?? (system.matches ? "dark" : "light");
    redrawCharts();
  };
  system.addEventListener("change", apply);
  apply();
  const onclick = () => {
    const wanted = root.dataset.theme === "dark" ? "light" : "dark";
    if ((wanted === "dark") === system.matches) {
      localStorage.removeItem(THEME_KEY);
    } else {
      localStorage.setItem(THEME_KEY, wanted);
    }
    apply();
  };
  return h("button", { class: "theme", onclick, "aria-label": "Switch between light and dark" }, "◐");
}

function rangeForm(place: Place, range: Range): HTMLElement {
  const field = (label: string, time: number) =>
    h("input", { type: "datetime-local", step: "1", required: true, "aria-label": label, value: localTime(time) });
  const [from, to] = [field("From", range.since), field("To", range.until)];
  const onsubmit = (event: Event) => {
    event.preventDefault();
    go(during(place, { since: Date.parse(from.value) / 1000, until: Date.parse(to.value) / 1000 }));
  };
  const summary = h("summary", {}, `${localRange(range.since, range.until)} ${ZONE}`);
  return h("details", {}, summary, h("form", { onsubmit }, from, to, h("button", {}, "Show")));
}

function showRange(place: Place, range?: Range): void {
  if (rangeBar.querySelector("details[open], :focus, a:active")) {
    return;
  }
  const preset = (since: string) => {
    const current = !place.until && since === (place.since ?? DEFAULT_SINCE);
    return h("a", { href: href({ ...place, since, until: undefined }), "aria-current": current && "true" }, since);
  };
  const half = range ? (range.until - range.since) / 2 : 0;
  const moved = (label: string, sign: string, since: number, until: number) =>
    range &&
    h(
      "a",
      {
        href: href(during(place, { since: Math.max(range.since + since, 0), until: range.until + until })),
        "aria-label": label,
        title: label,
      },
      sign,
    );
  fill(
    rangeBar,
    h("nav", { class: "choices", "aria-label": "Live ranges" }, ...PRESETS.map(preset)),
    h(
      "nav",
      { class: "choices", "aria-label": "Move the range" },
      moved("Earlier", "‹", -half, -half),
      half > 1 && moved("Zoom in", "+", place.until ? half / 2 : half, place.until ? -half / 2 : 0),
      moved("Zoom out", "−", -half, place.until ? half : 0),
      place.until && moved("Later", "›", half, half),
    ),
    range && rangeForm(place, range),
    range && !place.until && h("a", { class: "live", href: href(during(place, range)), title: "Pause" }, "Live"),
  );
}

function build(view: View, setup: Setup): { element: HTMLElement; panels: Panel[] } {
  const panels = view.panels.map((spec) => new Panel(spec, setup));
  const head = h("div", { class: "head" }, h("h1", {}, view.title), ...(view.above ?? []));
  return { element: h("div", { class: "view" }, head, ...panels.map((panel) => panel.element)), panels };
}

// A live view is asked again as often as its picture can change, and never more often than every 3 s.
const pauseMs = (range?: Range) => Math.min(Math.max(range ? (range.until - range.since) / 150 : 0, 3), 300) * 1000;

async function rest(ms: number): Promise<void> {
  await new Promise((resolve) => setTimeout(resolve, ms));
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

async function open(): Promise<void> {
  const mine = ++visit;
  const place = currentPlace();
  const tab = ([view, label]: [string, string]) =>
    h("a", { href: href(elsewhere(place, view)), "aria-current": view === place.view && "page" }, label);
  fill(tabs, ...Object.entries(TABS).map(tab));
  fill(rangeBar);
  showRange(place);
  fill(main, h("p", { class: "state" }, "Loading…"));
  dropDetachedCharts();
  markInCharts(null);

  let panels: Panel[] | undefined;
  while (mine === visit) {
    let range: Range | undefined;
    try {
      const setup = await askSetup();
      if (mine !== visit) {
        return;
      }
      const shown = (range = rangeOf(place, setup.now));
      showRange(place, shown);
      if (!panels) {
        const make = VIEWS.get(place.view);
        if (!make) {
          throw new Failure(`there is no view '${place.view}'`, "choose one above");
        }
        const view = make(place, setup);
        if (place.finding) {
          view.panels.unshift(evidencePanel(place.finding));
        }
        const built = build(view, setup);
        document.title = `${view.title} · inquest`;
        fill(main, built.element);
        panels = built.panels;
      }
      fill(trouble);
      main.classList.remove("stale");
      await Promise.all(panels.map((panel) => panel.refresh(shown)));
      if (place.until && shown.until < setup.now && !main.querySelector(".failure")) {
        return;
      }
    } catch (error) {
      if (mine !== visit) {
        return;
      }
      fill(trouble, failureNotice(error));
      if (panels) {
        main.classList.add("stale");
      } else {
        fill(main);
      }
      range = undefined;
    }
    await rest(pauseMs(range));
  }
}

// A report is its views, one below the other.
function showReport(report: Recording): void {
  const place = (view: string, subject?: string) => during({ view, subject, where: [] }, report);
  const { setup } = report;
  const views = [
    findingsView(place("findings")),
    ...(report.overview ? [overview(place("overview"), setup)] : []),
    ...setup.links.map((link) => linkView(place("link", link), setup)),
    ...(report.storage ? [storageView(place("storage"), setup)] : []),
  ].map((view) => build(view, setup));
  document.title = report.title;
  fill(tabs, h("span", {}, report.title));
  fill(rangeBar, `${localRange(report.since, report.until)} ${ZONE}. Written by inquest ${setup.version}.`);
  fill(main, ...views.map((view) => view.element));
  views.flatMap((view) => view.panels).forEach((panel) => void panel.refresh(report));
}

fill(document.body, h("header", { class: "top" }, h("b", {}, "inquest"), tabs, themeButton()), rangeBar, trouble, main);
if (recording) {
  showReport(recording);
} else {
  addEventListener("hashchange", () => {
    // The link that was followed is gone; Tab goes on from the top of the new view.
    main.focus({ preventScroll: true });
    void open();
  });
  void open();
}
