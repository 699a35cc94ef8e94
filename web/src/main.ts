// The frame of the page: navigation, the theme, and refreshing.
import "uplot/dist/uPlot.min.css";
import "./style.css";
import { dropQuestions, Failure, learnFields, type Range, type Recording, recording, type Setup, token } from "./api";
import { dropDetachedCharts, markInCharts, redrawCharts } from "./chart";
import { fill, h } from "./dom";
import { localRange } from "./format";
import { failureNotice, Panel } from "./panel";
import { currentPlace, during, elsewhere, focusOf, href, type Place, rangeOf } from "./place";
import { showRange, ZONE } from "./range";
import { searchBox } from "./search";
import { currentSetup, isRefusal, rest, serverTime, signInForm, watchServer } from "./session";
import { aboutView } from "./views/about";
import { evidencePanel, findingsView, placeOfFinding } from "./views/findings";
import { hostsView } from "./views/hosts";
import { linkView } from "./views/link";
import { overview } from "./views/overview";
import { planningView, thisMonth, usageView } from "./views/planning";
import { storageView } from "./views/storage";
import { trafficView } from "./views/traffic";
import type { View } from "./views/view";

const VIEWS = new Map<string, { tab?: string; make(place: Place, setup: Setup): View }>([
  ["overview", { tab: "Overview", make: overview }],
  ["traffic", { tab: "Traffic", make: trafficView }],
  ["link", { tab: "Links", make: linkView }],
  ["storage", { tab: "Storage", make: storageView }],
  ["findings", { tab: "Findings", make: findingsView }],
  ["usage", { tab: "Usage", make: usageView }],
  ["planning", { tab: "Planning", make: planningView }],
  ["hosts", { tab: "Hosts", make: hostsView }],
  ["about", { make: aboutView }],
]);
const THEME_KEY = "inquest-theme";

// Late data may still change a range that has ended.
const PAUSED_REFRESH_MS = 20_000;

const tabs = h("nav", { "aria-label": "Views" });
const account = h("div", { class: "account" });
const rangeBar = h("div", { class: "range", role: "region", "aria-label": "Range" });
const trouble = h("div");
const main = h("main", { tabindex: "-1" });
const search = recording ? undefined : searchBox(serverTime);

// Counts navigations, so that the refreshing of a view ends once the reader has left it.
let visit = 0;
let isSignedIn = false;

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

function showFrame(place: Place, setup: Setup): void {
  const tab = ([view, { tab: label }]: [string, { tab?: string }]) => {
    const target =
      view === "usage" && place.view !== view ? thisMonth(elsewhere(place, view), setup.now) : elsewhere(place, view);
    const isOffered = label && !(view === "hosts" && setup.reader);
    return isOffered && h("a", { href: href(target), "aria-current": view === place.view && "page" }, label);
  };
  const signOut = () => {
    token.set(null);
    location.reload();
  };
  fill(tabs, ...[...VIEWS].map(tab));
  fill(
    account,
    setup.reader && h("span", {}, `Only ${setup.reader}`),
    token.get() && h("button", { onclick: signOut }, "Sign out"),
  );
}

function showTrouble(error?: unknown): void {
  if (isRefusal(error)) {
    visit++;
    isSignedIn = false;
    [tabs, account, rangeBar, trouble].forEach((part) => fill(part));
    fill(
      main,
      signInForm(error, () => void open()),
    );
    main.querySelector("input")?.focus();
  } else if (!error || trouble.textContent !== failureNotice(error).textContent) {
    fill(trouble, Boolean(error) && failureNotice(error));
  }
  document.body.classList.toggle("lost", Boolean(error) && !isRefusal(error));
  document.body.classList.toggle("signed-out", !isSignedIn);
}

function build(view: View, setup: Setup): { element: HTMLElement; panels: Panel[] } {
  const panels = view.panels.map((spec) => new Panel(spec, setup));
  const head = h("div", { class: "head" }, h("h1", {}, view.title), ...(view.above ?? []));
  return { element: h("div", { class: "view" }, head, ...panels.map((panel) => panel.element)), panels };
}

// A live view is asked again as often as its picture can change, and never more often than every 3 s.
const pauseMs = (place: Place, range: Range) =>
  Math.max(Math.min((range.until - range.since) / 150, 300) * 1000, place.until ? PAUSED_REFRESH_MS : 3000);

async function keepShowing(place: Place, setup: Setup, isCurrent: () => boolean): Promise<void> {
  const make = VIEWS.get(place.view)?.make;
  if (!make) {
    throw new Failure(`there is no view '${place.view}'`, "choose one above");
  }
  const view = make(place, setup);
  if (place.finding) {
    view.panels.unshift(evidencePanel(place.finding));
  }
  const { element, panels } = build(view, setup);
  document.title = `${view.title} · inquest`;
  for (let isFirst = true; isCurrent(); isFirst = false) {
    const now = serverTime();
    const shown = rangeOf(place, now);
    showRange(rangeBar, place, shown);
    rangeBar.hidden = Boolean(view.hasOwnRange);
    if (isFirst) {
      fill(main, element);
      element.setAttribute("aria-busy", "true");
    }
    const drawn = Promise.all(panels.map((panel) => panel.refresh(shown, now)));
    // The panels say it if the server fails.
    const marks = await Promise.all((view.marks ?? []).map((source) => source(shown).catch(() => [])));
    if (isCurrent()) {
      markInCharts(focusOf(place, shown), marks.flat());
    }
    await drawn;
    element.removeAttribute("aria-busy");
    if (isFirst && isCurrent()) {
      scrollTo({ top: history.state?.scrolled ?? scrollY });
      search?.prepare();
    }
    await rest(pauseMs(place, shown));
  }
}

async function open(): Promise<void> {
  const mine = ++visit;
  const isCurrent = () => mine === visit;
  const place = currentPlace();
  dropQuestions();
  fill(rangeBar);
  rangeBar.hidden = false;
  fill(main, h("p", { class: "state" }, "Loading…"));
  dropDetachedCharts();
  markInCharts(undefined, []);
  while (isCurrent()) {
    try {
      const [setup] = await Promise.all([currentSetup(), learnFields()]);
      if (!isCurrent()) {
        return;
      }
      isSignedIn = true;
      showTrouble();
      showFrame(place, setup);
      showRange(rangeBar, place);
      if (place.view === "finding") {
        const target = await placeOfFinding(place.subject ?? "", setup.now);
        return isCurrent() ? location.replace(href(target)) : undefined;
      }
      await keepShowing(place, setup, isCurrent);
    } catch (error) {
      if (isCurrent() && isRefusal(error)) {
        showTrouble(error);
      } else if (isCurrent()) {
        fill(main, failureNotice(error));
        await rest(3000);
      }
    }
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
  fill(account, setup.reader && `Only ${setup.reader}`);
  fill(rangeBar, `${localRange(report.since, report.until)} ${ZONE}. Written by inquest ${setup.version}.`);
  fill(main, ...views.map((view) => view.element));
  views.flatMap((view) => view.panels).forEach((panel) => void panel.refresh(report, setup.now));
}

const top = h("header", { class: "top" }, h("b", {}, "inquest"), tabs, search?.element, account, themeButton());
fill(document.body, top, rangeBar, trouble, main);
if (recording) {
  showReport(recording);
} else {
  // A view is empty when the browser would restore its position.
  history.scrollRestoration = "manual";
  addEventListener(
    "scrollend",
    () =>
      !main.querySelector(".view[aria-busy]") &&
      main.querySelector(".view") &&
      history.replaceState({ scrolled: scrollY }, ""),
  );
  addEventListener("hashchange", () => {
    // The link that was followed is gone; Tab goes on from the top of the new view.
    main.focus({ preventScroll: true });
    void open();
  });
  document.body.classList.add("signed-out");
  void open();
  void watchServer(() => isSignedIn, showTrouble);
}
