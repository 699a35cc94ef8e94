// The workflow graph. Each step has a row of its own, so no two boxes ever meet.
import { fill, h, svg } from "../src/dom";
import { data, traced } from "./data";
import { byId, choose, count, onChoice, time } from "./parts";
import { detail, entry, hue, marks, passesFilter, roots, searchPattern, type Step, steps, subsystems } from "./tree";

const ROW = 24;
const HEAD = 40;
const LETTER = 7.3;
const GUTTER = 190;
const AFTER_BOX = 40;
const NARROWEST_COLUMN = 56;
const MOST_FOUND = 300;
const MEANINGS = new Map(
  Object.entries({
    syscall: "its system calls",
    vfs: "files in general",
    block: "disk requests",
    mm: "memory, page cache",
    sched: "sleeping, waking",
    net: "packets, sockets",
    tcp: "connections",
    udp: "datagrams",
    nfs: "files on a server",
    sunrpc: "calls to the server",
    ext4: "files on a disk",
    xfs: "files on a disk",
    btrfs: "files on a disk",
    jbd2: "ext4's journal",
  }),
);

interface Row {
  step: Step;
  above: Row | undefined;
  column: string;
  indent: number;
  place: number;
  left: number;
}

const opened = new Set<Step>();
let chosen = "";

const shape = (tag: string, attributes: Record<string, string | number>, ...children: (Node | string)[]) =>
  svg(tag, Object.fromEntries(Object.entries(attributes).map(([name, value]) => [name, String(value)])), ...children);
const labelOf = (step: Step) => (step.role === "wait" ? `(${step.name})` : step.name);
const boxWidth = (step: Step) => labelOf(step).length * LETTER + 12;

function coloured(element: SVGElement, subsystem: string): SVGElement {
  element.style.cssText = hue(subsystem);
  return element;
}

function asButton(element: SVGElement, act: () => void): SVGElement {
  element.setAttribute("role", "button");
  element.setAttribute("tabindex", "0");
  element.addEventListener("click", act);
  element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" || event.key === " ") {
      event.preventDefault();
      act();
    }
  });
  return element;
}

function whyNothing(pattern: RegExp): string {
  if (steps.some((step) => pattern.test(step.name))) {
    return `It was called, but not under ${entry.selectedOptions[0]?.textContent}. Choose “Every system call”.`;
  }
  return [...traced.keys()].some((name) => pattern.test(name))
    ? "It was called, but is too light for this graph."
    : "No traced function of that name was called.";
}

function visibleSteps(pattern: RegExp | undefined): Set<Step> {
  const within = steps.filter(passesFilter);
  const wanted = pattern
    ? within.filter((step) => pattern.test(step.name)).slice(0, MOST_FOUND)
    : within.slice(0, Math.max(Number(detail.value), data.essential_steps));
  const visible = new Set<Step>();
  for (const first of [...wanted, ...[...opened].flatMap((step) => [step, ...step.children])]) {
    for (let step: Step | undefined = first; step && !visible.has(step); step = step.parent) {
      visible.add(step);
    }
  }
  byId("shown").textContent =
    pattern && wanted.length === 0 ? whyNothing(pattern) : `${count(visible.size)} of ${count(within.length)} steps`;
  return visible;
}

// A step is indented by its callers in the same column, which keeps their arrows clear of it.
function rowsOf(visible: Set<Step>): Row[] {
  const rows: Row[] = [];
  const add = (step: Step, above: Row | undefined) => {
    if (visible.has(step)) {
      const column = step.role === "call" ? step.subsystem : (above?.column ?? "syscall");
      let indent = 0;
      for (let outer = above; outer; outer = outer.above) {
        indent += outer.column === column ? 1 : 0;
      }
      const row = { step, above, column, indent, place: rows.length, left: 0 };
      rows.push(row);
      step.children.forEach((child) => add(child, row));
    }
  };
  roots.forEach((root) => add(root, undefined));
  return rows;
}

// Where the columns would not fit, they move closer, and a box reaches into the next one.
function layOut(rows: Row[], room: number) {
  const names = subsystems.filter((name) => rows.some((row) => row.column === name));
  const indentWidth = room < 800 ? 9 : 13;
  const end = (row: Row) => 10 + row.indent * indentWidth + boxWidth(row.step);
  const needs = names.map((name) => Math.max(100, ...rows.filter((row) => row.column === name).map(end)) + 12);
  const place = (widest: number) => {
    let x = 0;
    const columns = names.map((name, place) => {
      const width = Math.min(widest, needs[place] ?? 0);
      x += width;
      return { name, x: x - width, width };
    });
    const starts = new Map(columns.map(({ name, x }) => [name, x]));
    let width = x;
    for (const row of rows) {
      row.left = (starts.get(row.column) ?? 0) + 10 + row.indent * indentWidth;
      width = Math.max(width, row.left + boxWidth(row.step) + AFTER_BOX + (row.step.anomalies ? 60 : 0));
    }
    return { columns, width };
  };
  let widest = Math.max(NARROWEST_COLUMN, ...needs);
  while (place(widest).width > room && widest > NARROWEST_COLUMN) {
    widest = Math.max(NARROWEST_COLUMN, widest * 0.93);
  }
  const { columns, width } = place(widest);
  const last = columns.at(-1);
  if (last) {
    last.width = width - last.x;
  }
  return { columns, width };
}

function arrow({ step, above, place, left }: Row, heaviest: number): SVGElement[] {
  if (!above) {
    return [];
  }
  const from = above.left + 4;
  const y = (place + 0.5) * ROW;
  const right = left + boxWidth(step);
  const way = left > from ? 1 : -1;
  const tip = way > 0 ? left : right;
  const isAbove = from >= left && from <= right + 6;
  const x = Math.min(from, right - 4);
  const top = place * ROW + 3;
  return [
    shape("path", {
      class: step.role === "handoff" || above.step.role === "handoff" ? "edge async" : "edge",
      "stroke-width": 1 + 2.5 * Math.sqrt(Math.min(1, step.spent_ns / heaviest)),
      d: `M${isAbove ? x : from} ${(above.place + 1) * ROW - 3}${isAbove ? `V${top - 3}` : `V${y}H${tip - 4 * way}`}`,
    }),
    shape("path", { class: "arrow", d: isAbove ? `M${x} ${top}l-4 -5h8z` : `M${tip} ${y}l${-5 * way} -4v8z` }),
  ];
}

function figures({ step, place }: Row, heaviest: number): SVGElement {
  const width = (ns: number) => (60 * ns) / heaviest;
  const part = (kind: string, ns: number) => shape("rect", { class: kind, x: 122, y: 7, height: 10, width: width(ns) });
  return shape(
    "g",
    { transform: `translate(0 ${HEAD + place * ROW})` },
    shape("text", { class: "figure", x: 52, y: 16 }, count(step.calls)),
    shape("text", { class: "figure", x: 114, y: 16 }, time(step.spent_ns)),
    part("runnable", step.spent_ns + step.runnable_ns),
    part("ran", step.spent_ns),
    part("waited", step.waited_ns),
  );
}

function box({ step, column, place, left }: Row, visible: Set<Step>, pattern: RegExp | undefined): SVGElement {
  const hidden = step.children.filter((child) => !visible.has(child)).length;
  const toggle = () => {
    if (!opened.delete(step)) {
      opened.add(step);
    }
    drawWorkflow();
    document.getElementById(`step-${step.id}`)?.focus({ preventScroll: true });
  };
  const after = left + boxWidth(step) + 8;
  const flag = step.anomalies ? `${step.anomalies} slow ` : "";
  const group = shape(
    "g",
    { id: `step-${step.id}`, class: `step ${marks(step, pattern)}${step.name === chosen ? " chosen" : ""}` },
    shape("rect", { x: left, y: 3, rx: 4, height: ROW - 6, width: boxWidth(step) }),
    shape("text", { x: left + 6, y: 16 }, labelOf(step)),
  );
  return svg(
    "g",
    { transform: `translate(0 ${place * ROW})` },
    asButton(coloured(group, column), () => choose(step.name)),
    flag && shape("text", { class: "after flag", x: after, y: 16 }, flag),
    (hidden > 0 || opened.has(step)) &&
      asButton(
        shape("text", { class: "after more", x: after + flag.length * LETTER, y: 16 }, hidden ? `+${hidden}` : "less"),
        toggle,
      ),
  );
}

export function drawWorkflow(): void {
  const graph = byId("graph");
  const pattern = searchPattern();
  const visible = visibleSteps(pattern);
  const rows = rowsOf(visible);
  const heaviest = Math.max(1, ...rows.map(({ step }) => step.spent_ns + step.runnable_ns));
  const height = rows.length * ROW + 4;
  const { columns, width } = layOut(rows, graph.offsetWidth - GUTTER - 20);
  const bands = (height: number) =>
    columns.map(({ name, x, width }) => coloured(shape("rect", { class: "lane", x, width: width - 2, height }), name));
  const heads = columns.flatMap(({ name, x, width }) => [
    shape("text", { class: "head", x: x + 4, y: 18 }, name === "syscall" ? "program" : name),
    shape("text", { class: "axis", x: x + 4, y: 32 }, width >= 112 ? (MEANINGS.get(name) ?? "") : ""),
  ]);
  const { scrollTop, scrollLeft } = graph;
  fill(
    graph,
    shape(
      "svg",
      { class: "times", width: GUTTER, height: HEAD + height },
      shape("text", { class: "figure", x: 52, y: 18 }, "calls"),
      shape("text", { class: "figure", x: 114, y: 18 }, "time"),
      ...rows.map((row) => figures(row, heaviest)),
    ),
    h(
      "div",
      {},
      shape("svg", { class: "heads", width, height: HEAD }, ...bands(HEAD), ...heads),
      shape(
        "svg",
        { width, height, role: "group", "aria-label": "Workflow graph" },
        ...bands(height),
        ...rows.flatMap((row) => arrow(row, heaviest)),
        ...rows.map((row) => box(row, visible, pattern)),
      ),
    ),
  );
  graph.scrollTo(scrollLeft, scrollTop);
}

export function narrowWorkflow(): void {
  opened.clear();
  drawWorkflow();
  const pattern = searchPattern();
  const hit = pattern && steps.find((step) => passesFilter(step) && pattern.test(step.name));
  document.getElementById(`step-${hit?.id}`)?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

export function reveal(step: Step): void {
  opened.add(step);
  drawWorkflow();
  const shown = document.getElementById(`step-${step.id}`);
  shown?.scrollIntoView({ block: "center" });
  shown?.focus({ preventScroll: true });
}

onChoice((name) => {
  chosen = name;
  for (const step of document.querySelectorAll(".step")) {
    step.classList.toggle("chosen", step.textContent === name);
  }
});
