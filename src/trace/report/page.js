// Draws the report from the JSON in the web page. Every name goes in as a text node, never as markup.

/**
 * @typedef {[number, number, number][]} Histogram from_ns, to_ns, calls
 * @typedef {{name: string, subsystem: string, calls: number, total_ns: number, self_ns: number, waited_ns: number,
 *   anomalies: number}} Times
 * @typedef {Times & {longest_ns: number, dropped: boolean, histogram: Histogram}} Traced
 * @typedef {Times & {id: number, parent: Step | undefined, children: Step[]}} Step
 * @typedef {{function: string, duration_ns: number, usual_ns: number, state: string, path: string[],
 *   system_call: string | null}} Anomaly
 * @typedef {{step: Step, lane: string, indent: number, place: number, above: Row | undefined}} Row
 * @type {{subsystems: string, target: string, kernel: string, engine: string, probes: number, duration_ns: number,
 *   runnable_ns: number, lost_events: number, notices: string[], functions: Traced[], system_calls: Traced[],
 *   anomalies: Anomaly[],
 *   edges: {caller: string, callee: string, calls: number, async: boolean}[],
 *   changes: {function: string, baseline_calls: number, baseline_self_ns: number}[],
 *   tree: [number, number, string, string, number, number, number, number, number][]}}
 */
const data = JSON.parse(byId("data").textContent ?? "");

const ROW = 24;
const HEAD = 40;
const INDENT = 13;
const LETTER = 7.3;
const GUTTER = 190;
const HUES = [215, 145, 35, 285, 185, 340, 80, 250];
const MEANINGS = new Map(Object.entries({
  syscall: "its system calls", vfs: "files in general", block: "disk requests", mm: "memory, page cache",
  sched: "sleeping, waking", net: "packets, sockets", tcp: "connections", udp: "datagrams", nfs: "files on a server",
  sunrpc: "calls to the server", ext4: "files on a disk", xfs: "files on a disk", btrfs: "files on a disk",
  jbd2: "ext4's journal",
}));

const traced = new Map([...data.system_calls, ...data.functions].map((entry) => [entry.name, entry]));
const slowestFirst = [...data.anomalies].sort((one, other) => other.duration_ns - one.duration_ns);
const steps = buildTree();
const roots = steps.filter((step) => !step.parent);
const subsystems = [...new Set(["syscall", ...steps.map((step) => step.subsystem).filter(Boolean)])];
const search = /** @type {HTMLInputElement} */ (byId("search"));
const entry = /** @type {HTMLSelectElement} */ (byId("entry"));
const detail = /** @type {HTMLSelectElement} */ (byId("detail"));
const awake = /** @type {HTMLInputElement} */ (byId("awake"));
/** @type {Set<Step>} */
const opened = new Set();
/** @type {Step | undefined} */
let zoomed;
let chosen = "";

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag a name that starts with "svg:" is an SVG element
 * @param {Record<string, string | number | (() => void)>} attributes a function is the handler of that event
 * @param {(Node | string)[]} children
 */
function make(tag, attributes = {}, ...children) {
  const element = tag.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, String(value));
  }
  element.append(...children);
  return element;
}

/** @param {number} ns */
function time(ns) {
  if (ns < 999.5) return ns === 0 ? "–" : `${Math.round(ns)} ns`;
  if (ns < 999.5e3) return `${(ns / 1e3).toPrecision(3)} µs`;
  if (ns < 999.5e6) return `${(ns / 1e6).toPrecision(3)} ms`;
  return `${ns < 100e9 ? (ns / 1e9).toPrecision(3) : Math.round(ns / 1e9)} s`;
}

/** @param {number} value */
function count(value) {
  return value.toLocaleString("en-US");
}

/** @param {string} subsystem */
function hue(subsystem) {
  return `--hue:${HUES[Math.max(0, subsystems.indexOf(subsystem)) % HUES.length]}`;
}

/** @param {string[]} heads @param {(Node | string)[][]} rows */
function table(heads, rows) {
  return make("table", {}, make("tr", {}, ...heads.map((head) => make("th", {}, head))),
    ...rows.map((cells) => make("tr", {}, ...cells.map((cell) => make("td", {}, cell)))));
}

/** @param {string} name */
function link(name) {
  return make("button", { click: () => choose(name) }, name);
}

/** @param {string} name */
function isFound(name) {
  const wanted = search.value.trim().toLowerCase();
  return wanted !== "" && name.toLowerCase().includes(wanted);
}

/** @param {Times} step */
function marks(step) {
  return (step.anomalies ? " slow" : "") + (isFound(step.name) ? " found" : "") +
    (step.name === chosen ? " chosen" : "");
}

/** @param {Step} step */
function isHandoff(step) {
  return step.subsystem === "";
}

function buildTree() {
  /** @type {Map<number, Step>} */
  const all = new Map();
  for (const [id, parentId, name, subsystem, calls, total_ns, self_ns, waited_ns, anomalies] of data.tree) {
    const parent = all.get(parentId);
    /** @type {Step} */
    const step = { id, parent, children: [], name, subsystem, calls, total_ns, self_ns, waited_ns, anomalies };
    all.set(id, step);
    parent?.children.push(step);
  }
  // Ids were given out in the order of first calls.
  for (const step of all.values()) step.children.sort((one, other) => one.id - other.id);
  return [...all.values()];
}

/** @param {Step} step @returns {Step} */
function rootOf(step) {
  return step.parent ? rootOf(step.parent) : step;
}

function visibleSteps() {
  const within = steps.filter((step) => entry.value === "" || String(rootOf(step).id) === entry.value);
  const wanted = search.value.trim() === ""
    ? within.slice(0, Number(detail.value))
    : within.filter((step) => isFound(step.name)).slice(0, 300);
  /** @type {Set<Step>} */
  const visible = new Set();
  for (const first of [...wanted, ...[...opened].flatMap((step) => step.children)]) {
    for (let step = /** @type {Step | undefined} */ (first); step && !visible.has(step); step = step.parent) {
      visible.add(step);
    }
  }
  byId("shown").textContent = visible.size === 0 && search.value
    ? "No function of that name was called."
    : `${count(visible.size)} of ${count(within.length)} steps`;
  return visible;
}

// One row for each step, so that no two boxes ever meet. A step is indented by its callers in the same column, which
// keeps their arrows clear of it.
/** @param {Set<Step>} visible */
function layOut(visible) {
  /** @type {Row[]} */
  const rows = [];
  /** @param {Step} step @param {Row | undefined} above */
  const add = (step, above) => {
    if (!visible.has(step)) return;
    const lane = step.subsystem || (above?.lane ?? "syscall");
    let indent = 0;
    for (let outer = above; outer; outer = outer.above) indent += outer.lane === lane ? 1 : 0;
    const row = { step, lane, indent, place: rows.length, above };
    rows.push(row);
    for (const child of step.children) add(child, row);
  };
  for (const root of roots) add(root, undefined);
  return rows;
}

/** @param {Step} step */
function boxWidth(step) {
  return step.name.length * LETTER + 12;
}

/** @param {Row} row @param {(row: Row) => number} left @param {number} heaviest */
function drawArrow(row, left, heaviest) {
  if (!row.above) return [];
  const from = left(row.above) + 5;
  const y = (row.place + 0.5) * ROW;
  const way = left(row) > from ? 1 : -1;
  const tip = way > 0 ? left(row) : left(row) + boxWidth(row.step);
  return [
    make("svg:path", {
      class: isHandoff(row.step) || isHandoff(row.above.step) ? "edge async" : "edge",
      "stroke-width": 1 + 2.5 * Math.sqrt(Math.min(1, row.step.total_ns / heaviest)),
      d: `M${from} ${(row.above.place + 1) * ROW - 3}V${y}H${tip - 4 * way}`,
    }),
    make("svg:path", { class: "arrow", d: `M${tip} ${y}l${-6 * way} -4v8z` }),
  ];
}

/** @param {Row} row @param {number} x @param {number} heaviest @param {Set<Step>} visible */
function drawStep({ step, lane, place }, x, heaviest, visible) {
  const bar = (/** @type {number} */ ns) => (60 * ns) / Math.max(heaviest, step.total_ns);
  const hidden = step.children.filter((child) => !visible.has(child)).length;
  const toggle = () => {
    if (!opened.delete(step)) opened.add(step);
    drawWorkflow();
  };
  const after = make("svg:text", { class: "after", x: x + boxWidth(step) + 8, y: 16 });
  if (step.anomalies) after.append(make("svg:tspan", { class: "flag" }, `${step.anomalies} slow `));
  if (hidden || opened.has(step)) {
    after.append(make("svg:tspan", { class: "more", click: toggle }, hidden ? `+${hidden}` : "less"));
  }
  return make("svg:g", { transform: `translate(0 ${place * ROW})` },
    make("svg:text", { class: "figure", x: 52, y: 16 }, count(step.calls)),
    make("svg:text", { class: "figure", x: 114, y: 16 }, time(step.total_ns)),
    make("svg:rect", { class: "ran", x: 122, y: 7, height: 10, width: bar(step.total_ns) }),
    make("svg:rect", { class: "waited", x: 122, y: 7, height: 10, width: bar(step.waited_ns) }),
    make("svg:g", { class: `step${marks(step)}${isHandoff(step) ? " handoff" : ""}`, style: hue(lane),
      click: () => choose(step.name) },
      make("svg:rect", { x, y: 3, rx: 4, height: ROW - 6, width: boxWidth(step) }),
      make("svg:text", { x: x + 6, y: 16 }, step.name)),
    after);
}

function drawWorkflow() {
  const visible = visibleSteps();
  const rows = layOut(visible);
  const heaviest = Math.max(1, ...rows.map((row) => row.step.total_ns));
  const height = rows.length * ROW + 4;
  /** @type {Map<string, number>} */
  const starts = new Map();
  const heads = [make("svg:text", { class: "figure", x: 52, y: 18 }, "calls"),
    make("svg:text", { class: "figure", x: 114, y: 18 }, "time")];
  const lanes = [];
  let width = GUTTER;
  for (const lane of subsystems.filter((name) => rows.some((row) => row.lane === name))) {
    const ends = rows.filter((row) => row.lane === lane).map((row) => row.indent * INDENT + boxWidth(row.step));
    const band = { class: "lane", style: hue(lane), x: width, width: Math.max(100, ...ends) + 22 };
    starts.set(lane, width + 10);
    lanes.push(make("svg:rect", { ...band, height }));
    heads.push(make("svg:rect", { ...band, height: HEAD }),
      make("svg:text", { class: "head", x: width + 10, y: 18 }, lane === "syscall" ? "program" : lane),
      make("svg:text", { class: "axis", x: width + 10, y: 32 }, MEANINGS.get(lane) ?? ""));
    width += band.width + 2;
  }
  width += 80;
  const left = (/** @type {Row} */ row) => (starts.get(row.lane) ?? 0) + row.indent * INDENT;
  const { scrollTop, scrollLeft } = byId("graph");
  byId("graph").replaceChildren(
    make("svg:svg", { class: "heads", width, height: HEAD }, ...heads),
    make("svg:svg", { width, height, role: "img", "aria-label": "Workflow graph" }, ...lanes,
      ...rows.flatMap((row) => drawArrow(row, left, heaviest)),
      ...rows.map((row) => drawStep(row, left(row), heaviest, visible))));
  byId("graph").scrollTo(scrollLeft, scrollTop);
}

function drawFlames() {
  const inside = (/** @type {Step} */ step) => step.children.filter((child) => !isHandoff(child));
  const spent = (/** @type {Step} */ step) => step.total_ns - (awake.checked ? step.waited_ns : 0);
  /** @type {(step: Step) => number} */
  const size = (step) => Math.max(step.subsystem === "syscall" && data.engine !== "tracepoints" ? 0 : spent(step),
    inside(step).reduce((sum, child) => sum + spent(child), 0));
  const tops = zoomed ? [zoomed] : steps.filter((step) => !step.parent || isHandoff(step));
  const whole = tops.reduce((sum, step) => sum + size(step), 0) || 1;
  const zoom = (/** @type {Step | undefined} */ step) => {
    zoomed = step;
    if (step) choose(step.name);
    drawFlames();
  };
  const boxes = [
    make("button", { class: "flame", style: "width:100%;--hue:215", click: () => zoom(undefined) }, "all")];
  let deepest = 0;
  /** @param {Step[]} siblings @param {number} start @param {number} depth */
  const draw = (siblings, start, depth) => {
    for (const step of siblings) {
      const share = (100 * size(step)) / whole;
      if (share >= 0.15) {
        deepest = Math.max(deepest, depth);
        boxes.push(make("button", {
          class: `flame${marks(step)}`,
          style: `left:${start}%;width:${share}%;top:${depth * 20}px;${hue(step.subsystem)}`,
          title: `${step.name}: ${time(spent(step))} in ${count(step.calls)} calls`,
          click: () => zoom(step),
        }, step.name));
        draw(inside(step), start, depth + 1);
      }
      start += share;
    }
  };
  draw(tops, 0, 1);
  byId("flames").style.height = `${(deepest + 1) * 20}px`;
  byId("flames").replaceChildren(...boxes);
}

// Both scales are logarithmic: one slow call among a million must still show.
/** @param {Traced} entry @param {number} width @param {number} height @param {boolean} labelled */
function histogram({ name, histogram: buckets, anomalies }, width, height, labelled) {
  const drawing = make("svg:svg", { class: "histogram", width, height: height + (labelled ? 16 : 0) });
  const log = (/** @type {number} */ ns) => Math.log10(Math.max(1, ns));
  const low = labelled ? Math.floor(log(Math.min(...buckets.map(([from]) => from)))) : 1.5;
  const high = labelled ? Math.max(low + 1, Math.ceil(log(Math.max(...buckets.map(([, to]) => to))))) : 10;
  const x = (/** @type {number} */ ns) => (width * Math.max(0, log(ns) - low)) / (high - low);
  const tallest = Math.log1p(Math.max(...buckets.map(([, , calls]) => calls)));
  const slowest = anomalies
    ? data.anomalies.filter((slow) => slow.function === name).map((slow) => slow.duration_ns)
    : [];
  for (const [from, to, calls] of buckets) {
    const tall = (height * Math.log1p(calls)) / tallest;
    drawing.append(make("svg:rect", {
      class: slowest.some((ns) => ns >= from && ns < to) ? "bucket slow" : "bucket",
      x: Math.min(x(from), width - 2), width: Math.max(1.5, x(to) - x(from) - 0.5), y: height - tall, height: tall,
    }, make("svg:title", {}, `${count(calls)} calls of ${time(from)} to ${time(to)}`)));
  }
  for (let power = low; labelled && power <= high; power += high - low > 5 ? 2 : 1) {
    const anchor = power === low ? "start" : power === high ? "end" : "middle";
    drawing.append(make("svg:text", { class: "axis", x: x(10 ** power), y: height + 13, "text-anchor": anchor },
      time(10 ** power).replace(/\.0+/, "")));
  }
  return drawing;
}

function drawFunctions() {
  const rows = data.functions.filter((one) => search.value.trim() === "" || isFound(one.name));
  byId("table").replaceChildren(table(
    ["function", "subsystem", "calls", "own time", "time", "longest", "slow", "30 ns to 10 s"],
    rows.map((one) => [link(one.name), one.subsystem, count(one.calls) + (one.dropped ? "+" : ""), time(one.self_ns),
      time(one.total_ns), time(one.longest_ns), one.anomalies ? count(one.anomalies) : "",
      one.longest_ns ? histogram(one, 160, 18, false) : ""])));
}

/** @param {string} name */
function choose(name) {
  chosen = name;
  const one = traced.get(name);
  const panel = byId("details");
  panel.replaceChildren(make("h2", {}, name));
  if (!one) {
    panel.append(make("p", {}, "The step above handed this work on. Another kernel thread, or an interrupt, did it."));
  } else {
    panel.append(table([one.subsystem === "syscall" ? "system call" : one.subsystem, ""], [
      ["calls", count(one.calls)], ["time, with callees", time(one.total_ns)],
      ["of that, waiting", time(one.waited_ns)],
      ["own time", time(one.self_ns)], ["longest call", time(one.longest_ns)], ["slow calls", count(one.anomalies)]]));
    if (one.longest_ns) panel.append(make("h3", {}, "How long its calls took"), histogram(one, 280, 80, true));
    const sides = /** @type {const} */ ([["Called by", "callee", "caller"], ["Calls", "caller", "callee"]]);
    for (const [title, near, far] of sides) {
      const edges = data.edges.filter((edge) => edge[near] === name).sort((a, b) => b.calls - a.calls);
      const rows = edges.map((edge) => [link(edge[far]), `${edge.async ? "handed on, " : ""}${count(edge.calls)}`]);
      if (rows.length) panel.append(make("h3", {}, title), table([], rows));
    }
  }
  drawWorkflow();
}

function drawSlowCalls() {
  /** @type {Map<string, {worst: Anomaly, calls: number}>} */
  const groups = new Map();
  for (const slow of slowestFirst) {
    const inside = slow.path.filter((name) => name !== slow.system_call);
    const path = (slow.system_call ? [slow.system_call, ...inside] : inside).join(" › ");
    const group = groups.get(path) ?? { worst: slow, calls: 0 };
    group.calls += 1;
    groups.set(path, group);
  }
  const lines = [...groups].map(([path, { worst, calls }]) => make("p", {}, link(worst.function), " ",
    make("b", {}, `${worst.state} up to ${time(worst.duration_ns)}`),
    ` in ${count(calls)} ${calls === 1 ? "call" : "calls"}; it usually takes ${time(worst.usual_ns)}.`,
    make("div", { class: "path" }, path)));
  byId("slow").append(...(lines.length ? lines.slice(0, 5) : [make("p", {}, "No call stood out.")]));
  if (lines.length > 5) {
    byId("slow").append(make("details", {}, make("summary", {}, `${lines.length - 5} more places`), ...lines.slice(5)));
  }
}

function drawChanges() {
  byId("changes").hidden = data.changes.length === 0;
  byId("changes").append(table(["own time for each call", "before", "now"], data.changes.map((change) => {
    const now = traced.get(change.function);
    return [link(change.function),
      change.baseline_calls ? time(change.baseline_self_ns / change.baseline_calls) : "not called",
      now ? time(now.self_ns / now.calls) : ""];
  })));
}

document.title = `${data.subsystems}: ${data.target}`;
byId("title").textContent = `What ${data.subsystems} did for ${data.target}`;
byId("facts").textContent = `${count(data.functions.reduce((sum, one) => sum + one.calls, 0))} calls to ` +
  `${count(data.functions.length)} functions in ${time(data.duration_ns)} · ${count(data.probes)} probes, by ` +
  `${data.engine} · Linux ${data.kernel} · ${count(data.lost_events)} events lost`;
if (data.runnable_ns * 20 > data.duration_ns) {
  data.notices.push(`threads also spent ${time(data.runnable_ns)} waiting for a CPU; the times below ` +
    "include that, but it is never flagged and is no part of what a call usually takes");
}
byId("notices").append(...data.notices.map((notice) => make("li", {}, `Note: ${notice}.`)));
entry.append(make("option", { value: "" }, "Every system call"),
  ...roots.map((root) => make("option", { value: root.id }, root.name)));
for (const control of [entry, detail, search]) {
  control.addEventListener("input", () => {
    opened.clear();
    drawWorkflow();
    drawFlames();
    drawFunctions();
  });
}
awake.addEventListener("input", drawFlames);
drawSlowCalls();
drawChanges();
drawFlames();
drawFunctions();
byId("details").hidden = data.functions.length === 0;
choose(slowestFirst[0]?.function ?? data.functions[0]?.name ?? "");

export {};
