// Where the time went: the bar, and each thread's own.
import { h } from "../src/dom";
import { share } from "../src/format";
import { type Account, data } from "./data";
import { byId, count, counted, table, time } from "./parts";

const MOST_PARTS = 8;
const FIRST_THREADS = 5;

// Parts of one kind differ in shade.
function partsOf({ parts, wall_ns }: Account, least: number) {
  const large = parts.filter((part, place) => place < MOST_PARTS && (place === 0 || part.total_ns >= wall_ns * least));
  const rest_ns = large.reduce((rest, part) => rest - part.total_ns, wall_ns);
  const rest = { for: "rest", total_ns: rest_ns, text: counted(parts.length - large.length, "smaller part") };
  const all = parts.length - large.length > 1 ? [...large, rest] : parts;
  return all.map((part, place) => {
    const shade = all.slice(0, place).filter((earlier) => earlier.for === part.for).length;
    return {
      ...part,
      share: part.total_ns / wall_ns,
      colour: `background:var(--${part.for});opacity:${0.72 ** shade}`,
    };
  });
}

function bar(account: Account): HTMLElement {
  const parts = partsOf(account, 0.01);
  const label = parts.map((part) => `${share(part.share)} ${part.text}`).join("; ");
  return h(
    "div",
    { class: "bar", role: "img", "aria-label": label },
    ...parts.map((part) =>
      h("span", { style: `width:${100 * part.share}%;${part.colour}`, title: `${time(part.total_ns)} ${part.text}` }),
    ),
  );
}

function threadRow(account: Account): HTMLElement {
  const parts = partsOf(account, 0.1).filter((part) => part.for !== "rest");
  return h(
    "div",
    { class: "thread" },
    h("span", { class: "who" }, account.thread),
    h("span", {}, time(account.wall_ns)),
    bar(account),
    h("span", { class: "hint" }, parts.map((part) => `${share(part.share)} ${part.text}`).join("; ")),
  );
}

export function drawAccount(): void {
  byId("headline").textContent = data.headline;
  if (data.account.parts.length > 0) {
    const rows = partsOf(data.account, 0.01).map((part) => [
      h("span", { class: "key", style: part.colour }),
      time(part.total_ns),
      share(part.share),
      part.text,
    ]);
    byId("account").append(bar(data.account), table([], rows));
  }
  const rows = data.threads.map(threadRow);
  byId("threads").hidden = data.thread_count < 2;
  byId("threads").append(
    h(
      "p",
      { class: "hint" },
      `The bar above follows the critical path through ${count(data.thread_count)} threads. The busiest are first.`,
    ),
    ...rows.slice(0, FIRST_THREADS),
  );
  if (rows.length > FIRST_THREADS) {
    byId("threads").append(
      h("details", {}, h("summary", {}, `${rows.length - FIRST_THREADS} more`), ...rows.slice(FIRST_THREADS)),
    );
  }
}
