// The slow calls. Each opens on its own timeline, beside a usual call of the same function.
import { fill, h } from "../src/dom";
import { type Anomaly, data, type SlowCall, type Timeline } from "./data";
import { byId, choose, count, counted, time } from "./parts";
import { stepsById } from "./tree";
import { reveal } from "./workflow";

const FIRST_GROUPS = 5;
const FOR_A_CPU = "waiting for a CPU";

const anomalyOf = (call: SlowCall) => data.anomalies[call.anomaly] as Anomaly;
const lengthOf = (timeline: Timeline) => timeline[0]?.[3] ?? 0;
const when = (anomaly: Anomaly) => `${anomaly.thread} at ${(anomaly.at_ns / 1e9).toFixed(3)} s`;

// By name, the time that is in none of the steps below.
function ownTimes(timeline: Timeline): Map<string, number> {
  const own = new Map<string, number>();
  const add = (name: string, ns: number) => own.set(name, (own.get(name) ?? 0) + ns);
  const callers: string[] = [];
  for (const [name, depth, , duration_ns] of timeline) {
    add(name, duration_ns);
    const caller = callers[depth - 1];
    if (caller !== undefined) {
      add(caller, -duration_ns);
    }
    callers[depth] = name;
  }
  return own;
}

function difference({ timeline, usual }: SlowCall): { name: string; sentence: string } {
  const usually = ownTimes(usual);
  // A wait for a CPU is never why a call was flagged.
  const extra = ([name, ns]: [string, number]) => (name === FOR_A_CPU ? -Infinity : ns - (usually.get(name) ?? 0));
  const [name, ns] = [...ownTimes(timeline)].sort((one, other) => extra(other) - extra(one))[0] ?? ["", 0];
  const isWait = timeline.some((row) => row[0] === name && row[4]);
  const spent = `${time(ns)} ${isWait ? name : `in ${name}, outside the steps shown`}`;
  const before = usually.get(name);
  const sentence =
    usual.length === 0
      ? `It spent ${spent}. No usual call was kept to compare it with.`
      : `It differs in ${spent}, where the usual call has ${before ? time(before) : "no such step"}.`;
  return { name, sentence };
}

function drawTimeline(title: string, timeline: Timeline, differs: string): HTMLElement {
  const percent = (ns: number) => (100 * ns) / Math.max(1, lengthOf(timeline));
  return h(
    "div",
    { class: "timeline" },
    h("h3", {}, `${title}: ${time(lengthOf(timeline) - (ownTimes(timeline).get(FOR_A_CPU) ?? 0))}`),
    ...timeline.map(([name, depth, at_ns, duration_ns, isWait]) =>
      h(
        "div",
        { class: name === differs ? "differs" : undefined },
        h("span", { class: "who", style: `padding-left:${depth * 6}px`, title: name }, name),
        h("span", {}, time(duration_ns)),
        h(
          "span",
          { class: "track" },
          h("span", {
            class: !isWait ? "span" : name === FOR_A_CPU ? "runnable" : "waited",
            style: `left:${percent(at_ns)}%;width:${percent(duration_ns)}%`,
          }),
        ),
      ),
    ),
  );
}

function drawCall(place: HTMLElement, call: SlowCall): void {
  const { name, sentence } = difference(call);
  fill(
    place,
    h("p", {}, sentence),
    h(
      "div",
      { class: "pair" },
      drawTimeline(`This call, by ${when(anomalyOf(call))}`, call.timeline, name),
      call.usual.length > 0 &&
        drawTimeline(call.by_baseline ? "A call that is usual by the baseline" : "A usual call", call.usual, name),
    ),
  );
}

function drawGroup({ text, count: calls, node, path, calls: worst }: (typeof data.slow_groups)[number]): HTMLElement {
  const first = worst[0] as SlowCall;
  const name = anomalyOf(first).function;
  const shown = h("div", {});
  const options = worst.map((call) =>
    h("option", {}, `${time(anomalyOf(call).waited_ns + anomalyOf(call).ran_ns)}, ${when(anomalyOf(call))}`),
  );
  const which = h(
    "select",
    { "aria-label": "Slow call", oninput: () => drawCall(shown, worst[which.selectedIndex] ?? first) },
    ...options,
  );
  const step = stepsById.get(node);
  const show = () => {
    if (step) {
      reveal(step);
    }
    choose(name);
  };
  return h(
    "details",
    { class: "group", ontoggle: () => shown.hasChildNodes() || drawCall(shown, first) },
    h(
      "summary",
      {},
      `${counted(calls, "call")} of `,
      h("b", {}, name),
      ` ${text}.`,
      h("span", { class: "path" }, path),
    ),
    h(
      "p",
      {},
      which,
      calls > worst.length && ` These are the slowest ${count(worst.length)}. `,
      " ",
      h("button", { class: "action", onclick: show }, "Show in the workflow"),
    ),
    shown,
  );
}

export function drawSlowCalls(): void {
  const groups = data.slow_groups.map(drawGroup);
  const section = byId("slow");
  section.append(
    ...(groups.length > 0
      ? groups.slice(0, FIRST_GROUPS)
      : [h("p", {}, "No call stood out from the others of its function.")]),
  );
  if (groups.length > FIRST_GROUPS) {
    section.append(
      h("details", {}, h("summary", {}, `${groups.length - FIRST_GROUPS} more places`), ...groups.slice(FIRST_GROUPS)),
    );
  }
  section.append(h("p", { class: "hint" }, data.blind_spot));
}
