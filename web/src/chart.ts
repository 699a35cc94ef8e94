// A chart over time: stacked bands, lines and gaps, with a legend that reads out the step under the cursor.
// uPlot gives the axes, the cursor and dragging. Each step is drawn over its whole interval, as it was counted.
import uPlot from "uplot";
import type { Range } from "./api";
import { cssColour, resolved } from "./colours";
import { fill, h } from "./dom";
import { duration, localRange, localTime } from "./format";
import type { Steps, Values } from "./series";

export interface Trace {
  name: string;
  colour: string;
  values: Values;
  href?: string;
  dashed?: boolean;
}

// A level line, such as a capacity.
export interface Limit {
  name: string;
  value: number;
}

// A time of trouble, drawn along the foot of every chart of the view.
export interface Mark extends Range {
  text: string;
  isGrave: boolean;
}

export interface Canvas {
  context: CanvasRenderingContext2D;
  x(time: number): number;
  y(value: number): number;
}

export interface ChartSpec {
  label: string;
  steps: Steps;
  format(value: number): string;
  bands?: Trace[];
  lines?: Trace[];
  limits?: Limit[];
  height?: number;
  cutsSpikes?: boolean; // A few steps far above the others do not set the scale.
  logRange?: [number, number];
  paint?(canvas: Canvas): void;
  key?: Node; // Explains what `paint` draws.
  onRange?(range: Range): void;
}

const GAP_STRIP_PIXELS = 10;
const FONT = "12px system-ui, sans-serif";

// A limit far above the data would flatten it; the legend names it all the same.
const MOST_HEADROOM = 4;

const MARK_PIXELS = 7;
const MOST_MARKS_READ = 3;

let marked: Range | undefined;
let marks: Mark[] = [];

function highest(spec: ChartSpec): number {
  const stacked = spec.steps.map((index) =>
    (spec.bands ?? []).reduce((sum, band) => sum + Math.max(band.values[index] ?? 0, 0), 0),
  );
  const tops = stacked
    .map((sum, index) => Math.max(sum, ...(spec.lines ?? []).map((line) => line.values[index] ?? 0)))
    .filter((top) => top > 0)
    .sort((a, b) => a - b);
  const usual = tops[Math.floor(0.95 * (tops.length - 1))] ?? 0;
  const data = Math.min(tops.at(-1) ?? 0, spec.cutsSpikes ? 3 * usual : Infinity);
  const limits = (spec.limits ?? []).map(({ value }) => value).filter((v) => data === 0 || v < data * MOST_HEADROOM);
  return Math.max(data, ...limits) * 1.08 || 1;
}

function strokeSteps({ context, x, y }: Canvas, steps: Steps, values: Values): void {
  context.beginPath();
  values.forEach((value, index) => {
    if (value !== null) {
      const { since, until } = steps.interval(index);
      context[(values[index - 1] ?? null) === null ? "moveTo" : "lineTo"](x(since), y(value));
      context.lineTo(x(until), y(value));
    }
  });
  context.stroke();
}

function paintBands({ context, x, y }: Canvas, steps: Steps, bands: Trace[]): void {
  const floors = steps.map(() => 0);
  for (const band of bands) {
    context.fillStyle = resolved(band.colour);
    band.values.forEach((value, index) => {
      if (value !== null && value > 0) {
        const { since, until } = steps.interval(index);
        const floor = floors[index] ?? 0;
        const height = y(floor) - y(floor + value);
        // A hairline between bands keeps them apart without colour.
        context.fillRect(x(since), y(floor + value), x(until) - x(since), height - (floor > 0 && height > 3 ? 1 : 0));
        floors[index] = floor + value;
      }
    });
  }
}

// Where nothing is known, the hatching takes the whole height. Where only some data is missing it is a strip on top,
// or one silent host of a fleet would cover every chart.
function paintGaps({ context, x }: Canvas, steps: Steps, box: uPlot.BBox): void {
  const { gaps } = steps;
  const mark = ({ since, until }: Range, height: number) =>
    context.rect(x(since), box.top, Math.max(x(until) - x(since), 3), height);
  context.save();
  context.beginPath();
  gaps.forEach((gap) => mark(gap, GAP_STRIP_PIXELS * devicePixelRatio));
  steps.unknown.forEach((unknown, index) => unknown && mark(steps.interval(index), box.height));
  context.clip();
  context.beginPath();
  for (let left = box.left - box.height; gaps.length > 0 && left < box.left + box.width; left += 6 * devicePixelRatio) {
    context.moveTo(left, box.top + box.height);
    context.lineTo(left + box.height, box.top);
  }
  context.strokeStyle = resolved("hatch");
  context.lineWidth = devicePixelRatio;
  context.stroke();
  context.restore();
}

function paintTrouble({ context, x }: Canvas, box: uPlot.BBox): void {
  const height = MARK_PIXELS * devicePixelRatio;
  for (const mark of [...marks].sort((a, b) => Number(a.isGrave) - Number(b.isGrave))) {
    const [left, width] = [x(mark.since), Math.max(x(mark.until) - x(mark.since), 3 * devicePixelRatio)];
    context.fillStyle = resolved(mark.isGrave ? "limit" : "warn");
    context.fillRect(left, box.top + box.height + devicePixelRatio, width, height);
  }
}

// A bracket over the time of the incident that the view was opened from.
function paintMark({ context, x }: Canvas, { since, until }: Range, box: uPlot.BBox): void {
  context.fillStyle = resolved("limit");
  context.fillRect(x(since), box.top, x(until) - x(since), 4 * devicePixelRatio);
  for (const time of [since, until]) {
    context.fillRect(x(time), box.top, devicePixelRatio, box.height);
  }
}

function paintAll(plot: uPlot, spec: ChartSpec): void {
  const { ctx: context, bbox } = plot;
  const canvas: Canvas = {
    context,
    x: (time) => Math.round(plot.valToPos(time, "x", true)),
    y: (value) => Math.round(plot.valToPos(Math.max(value, spec.logRange?.[0] ?? 0), "y", true)),
  };
  context.save();
  context.beginPath();
  context.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  context.clip();
  paintBands(canvas, spec.steps, spec.bands ?? []);
  spec.paint?.(canvas);
  paintGaps(canvas, spec.steps, bbox);
  if (marked) {
    paintMark(canvas, marked, bbox);
  }
  for (const line of [...limitLines(spec), ...(spec.lines ?? [])]) {
    context.strokeStyle = resolved(line.colour);
    context.lineWidth = (line.dashed ? 1.5 : 2) * devicePixelRatio;
    context.setLineDash(line.dashed ? [6 * devicePixelRatio, 4 * devicePixelRatio] : []);
    strokeSteps(canvas, spec.steps, line.values);
  }
  context.restore();
  context.save();
  context.beginPath();
  context.rect(bbox.left, bbox.top, bbox.width, 2 * bbox.height);
  context.clip();
  paintTrouble(canvas, bbox);
  context.restore();
}

function limitLines({ limits, steps }: ChartSpec): Trace[] {
  return (limits ?? []).map(({ name, value }) => ({
    name,
    colour: "limit",
    values: steps.map(() => value),
    dashed: true,
  }));
}

// Shows each trace's value in one step; with null, only the names and the limits.
function legendOf(spec: ChartSpec): { element: HTMLElement; show(index: number | null): void } {
  const entry = (trace: Trace, shape: string) => {
    const value = h("span", { class: "value" });
    const swatch = h("i", { class: `swatch ${shape}`, style: `--colour: ${cssColour(trace.colour)}` });
    const name = trace.href ? h("a", { href: trace.href, "data-key": `legend ${trace.name}` }, trace.name) : trace.name;
    return { trace, value, item: h("li", {}, swatch, h("span", { class: "name" }, name), value) };
  };
  const entries = [
    ...(spec.bands ?? []).map((trace) => entry(trace, "band")),
    ...(spec.lines ?? []).map((trace) => entry(trace, "line")),
    ...limitLines(spec).map((trace) => entry(trace, "dashes")),
  ];
  const when = h("p", { class: "when", "aria-live": "polite" });
  const gapKey = spec.steps.gaps.length > 0 && h("li", {}, h("i", { class: "swatch gap" }), "data missing");
  const markKey = h("li", {}, h("i", { class: "swatch trouble" }), "trouble");
  const noticeKey = h("li", {}, h("i", { class: "swatch trouble mild" }), "notice");
  const show = (index: number | null) => {
    markKey.hidden = !marks.some((mark) => mark.isGrave);
    noticeKey.hidden = marks.every((mark) => mark.isGrave);
    for (const { trace, value } of entries) {
      const number = trace.dashed ? trace.values[0] : index === null ? undefined : trace.values[index];
      fill(value, number === undefined ? "" : number === null ? "unknown" : spec.format(number));
    }
    if (index === null) {
      fill(
        when,
        `Steps of ${duration(spec.steps.step)}.`,
        spec.cutsSpikes && " Rare spikes are cut off: point at them.",
        spec.onRange && " Drag across the chart to choose a range.",
      );
    } else {
      const { since, until } = spec.steps.interval(index);
      const here = new Set(marks.filter((mark) => mark.since < until && since < mark.until).map((mark) => mark.text));
      const remarks = [
        ...(spec.steps.inGap(index) ? ["data is missing here"] : []),
        ...[...here].slice(0, MOST_MARKS_READ),
      ];
      fill(when, localRange(since, until), remarks.length > 0 && `: ${remarks.join("; ")}`);
    }
  };
  show(null);
  const list = h(
    "ul",
    {},
    spec.key && h("li", {}, spec.key),
    ...entries.map(({ item }) => item),
    gapKey,
    markKey,
    noticeKey,
  );
  return { element: h("figcaption", { class: "legend" }, list, when), show };
}

// Arrows move the cursor by a step, with Shift they mark a range, and Enter opens it.
function keyboardFor(plot: uPlot, { steps, onRange }: ChartSpec): (event: KeyboardEvent) => void {
  let at = steps.count;
  let anchor: number | null = null;
  return (event) => {
    const moves: Record<string, number> = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: steps.count };
    const target = moves[event.key];
    if (event.altKey || (target === undefined && event.key !== "Enter")) {
      return;
    }
    event.preventDefault();
    const within = (index: number) => Math.min(Math.max(index, 0), steps.count - 1);
    if (target !== undefined) {
      anchor = event.shiftKey ? (anchor ?? within(at)) : null;
    }
    at = within(target ?? at);
    const { since } = steps.interval(Math.min(at, anchor ?? at));
    const { until } = steps.interval(Math.max(at, anchor ?? at));
    if (target === undefined) {
      onRange?.({ since, until });
      return;
    }
    const x = (time: number) => plot.valToPos(time, "x");
    const height = plot.over.clientHeight;
    plot.setCursor({ left: (x(steps.interval(at).since) + x(steps.interval(at).until)) / 2, top: height / 2 });
    plot.setSelect({ left: x(since), width: anchor === null ? 0 : x(until) - x(since), top: 0, height }, false);
  };
}

function timeLabels(_: uPlot, times: number[], _axis: number, _space: number, apart: number): string[] {
  return times.map((time) => {
    const text = localTime(time);
    return apart >= 86400 || (apart >= 3600 && text.endsWith("00:00:00"))
      ? text.slice(5, 10)
      : text.slice(11, apart >= 60 ? 16 : 19);
  });
}

function options(spec: ChartSpec, width: number, show: (index: number | null) => void): uPlot.Options {
  const { range } = spec.steps;
  const axis: uPlot.Axis = {
    font: FONT,
    stroke: () => resolved("faint"),
    grid: { stroke: () => resolved("grid"), width: 1 },
    ticks: { show: false },
  };
  const isLabelled = (value: number) => !spec.logRange || Number.isInteger(Math.round(Math.log10(value) * 1e6) / 1e6);
  const label = (value: number) => spec.format(value).replace(/\d+\.\d+/, (digits) => String(Number(digits)));
  return {
    width,
    height: spec.height ?? 260,
    padding: [8, 30, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: true, y: false, setScale: false, dist: 4 } },
    scales: {
      x: { range: [range.since, range.until] },
      y: { range: spec.logRange ?? [0, highest(spec)], distr: spec.logRange ? 3 : 1 },
    },
    series: [{}, { paths: () => null, points: { show: false } }],
    axes: [
      { ...axis, size: 34, gap: 13, space: 70, values: timeLabels },
      {
        ...axis,
        size: 84,
        space: 36,
        grid: { ...axis.grid, show: !spec.logRange },
        filter: (_, values) => values.map((value) => (isLabelled(value) ? value : null)),
        values: (_, values) => values.map((value) => (value === null ? "" : label(value))),
      },
    ],
    hooks: {
      draw: [(plot) => paintAll(plot, spec)],
      setCursor: [
        (plot) => {
          const left = plot.cursor.left ?? -1;
          show(left < 0 ? null : spec.steps.indexAt(plot.posToVal(left, "x")));
        },
      ],
      setSelect: [
        (plot) => {
          const { left, width: dragged } = plot.select;
          if (dragged > 0) {
            spec.onRange?.({ since: plot.posToVal(left, "x"), until: plot.posToVal(left + dragged, "x") });
          }
        },
      ],
    },
  };
}

const living = new Map<HTMLElement, { plot: uPlot; observer: ResizeObserver; show(index: null): void }>();

// Call after the page has changed: uPlot listens to the window until it is destroyed.
export function dropDetachedCharts(): void {
  for (const [frame, { plot, observer }] of living) {
    if (!frame.isConnected) {
      observer.disconnect();
      plot.destroy();
      living.delete(frame);
    }
  }
}

export function redrawCharts(): void {
  living.forEach(({ plot }) => plot.redraw(false, true));
}

export function markInCharts(focus: Range | undefined, trouble: Mark[]): void {
  [marked, marks] = [focus, trouble];
  living.forEach(({ plot, show }) => (plot.cursor.left ?? -1) < 0 && show(null));
  redrawCharts();
}

export function chart(spec: ChartSpec): HTMLElement {
  const legend = legendOf(spec);
  const frame = h("div", {
    class: "plot",
    style: `height: ${spec.height ?? 260}px`,
    tabindex: "0",
    role: "img",
    "data-key": "chart",
    "aria-label": `${spec.label}. Arrow keys read each step; Shift marks a range, and Enter opens it.`,
  });
  // The width is known only once the frame is in the page.
  const observer = new ResizeObserver(() => {
    const width = frame.clientWidth;
    const existing = living.get(frame)?.plot;
    if (existing) {
      existing.setSize({ width, height: existing.height });
    } else if (width > 0) {
      const { edges } = spec.steps;
      const plot = new uPlot(options(spec, width, legend.show), [edges, edges.map(() => 1)], frame);
      frame.addEventListener("keydown", keyboardFor(plot, spec));
      living.set(frame, { plot, observer, show: legend.show });
    }
  });
  observer.observe(frame);
  return h("figure", {}, frame, legend.element);
}
