// The tables of subsystems, functions and changes.
import { type Child, fill, h } from "../src/dom";
import { data, traced, type Traced } from "./data";
import { histogram } from "./histogram";
import { byId, count, link, table, time } from "./parts";
import { searchPattern } from "./tree";

const FIRST_ROWS = 100;

interface Column {
  head: string;
  value: (one: Traced) => number | string;
  cell?: (one: Traced) => Child;
}

const COLUMNS: Column[] = [
  { head: "function", value: (one) => one.name, cell: (one) => link(one.name) },
  { head: "subsystem", value: (one) => one.subsystem, cell: (one) => one.subsystem },
  { head: "calls", value: (one) => one.calls, cell: (one) => count(one.calls) + (one.dropped ? "+" : "") },
  { head: "own time", value: (one) => one.self_ns },
  { head: "of it asleep", value: (one) => one.self_waited_ns },
  { head: "with callees", value: (one) => one.total_ns - one.runnable_ns },
  { head: "longest", value: (one) => one.longest_ns },
  { head: "slow", value: (one) => one.anomalies, cell: (one) => one.anomalies > 0 && count(one.anomalies) },
];

let sortedBy = COLUMNS[3] as Column;
let descending = true;
let mostRows = FIRST_ROWS;

function head(column: Column): HTMLElement {
  const sort = () => {
    descending = column === sortedBy ? !descending : COLUMNS.indexOf(column) > 1;
    sortedBy = column;
    drawFunctions();
    byId("table").querySelector<HTMLElement>("[aria-sort] button")?.focus({ preventScroll: true });
  };
  return h(
    "th",
    { "aria-sort": column === sortedBy && (descending ? "descending" : "ascending") },
    h("button", { onclick: sort }, column.head),
  );
}

export function drawFunctions(): void {
  const pattern = searchPattern();
  const found = data.functions.filter((one) => pattern?.test(one.name) ?? true);
  found.sort((one, other) => {
    const [left, right] = [sortedBy.value(one), sortedBy.value(other)];
    return (left < right ? -1 : left > right ? 1 : 0) * (descending ? -1 : 1);
  });
  const rows = found
    .slice(0, mostRows)
    .map((one) => [
      ...COLUMNS.map(({ value, cell }) => (cell ? cell(one) : time(Number(value(one))))),
      one.longest_ns > 0 && histogram(one, 120, 18, false),
    ]);
  const showAll = () => {
    mostRows = Infinity;
    drawFunctions();
  };
  fill(
    byId("table"),
    table([...COLUMNS.map(head), "30 ns to 10 s"], rows),
    found.length > rows.length && h("button", { class: "action", onclick: showAll }, `Show all ${count(found.length)}`),
  );
}

export function drawSubsystems(): void {
  byId("subsystems").append(
    table(
      ["subsystem", "calls", "ran", "slept"],
      data.by_subsystem.map((one) => [one.subsystem, count(one.calls), time(one.ran_ns), time(one.waited_ns)]),
    ),
  );
}

export function drawChanges(): void {
  const both = (before: string, now: string) => `${before} → ${now}`;
  const rows = data.changes.flatMap(
    ({ function: name, baseline_calls: calls, baseline_self_ns: self_ns, baseline_scale }) => {
      const now = traced.get(name);
      return now
        ? [
            [
              link(name),
              both(count(Math.round(calls * baseline_scale)), count(now.calls)),
              both(time(self_ns * baseline_scale), time(now.self_ns)),
              both(time(calls && self_ns / calls), time(now.self_ns / now.calls)),
            ],
          ]
        : [];
    },
  );
  byId("changes").hidden = data.comparison.length === 0;
  byId("changes").append(
    ...data.comparison.map((sentence) => h("p", {}, sentence)),
    rows.length > 0 ? table(["function", "calls", "own time", "for each call"], rows) : "",
  );
}
