// The panel about one function. In a narrow window it lies over the foot of the page, once something is chosen.
import { type Child, fill, h } from "../src/dom";
import { data, traced, type Traced } from "./data";
import { histogram } from "./histogram";
import { byId, count, link, onChoice, table, time } from "./parts";

function neighbours(name: string, title: string, near: "caller" | "callee", far: "caller" | "callee"): Child[] {
  const edges = data.edges.filter((edge) => edge[near] === name).sort((one, other) => other.calls - one.calls);
  const rows = edges.map((edge) => [link(edge[far]), `${edge.async ? "handed on, " : ""}${count(edge.calls)}`]);
  return rows.length > 0 ? [h("div", {}, h("h3", {}, title), table([], rows))] : [];
}

function figures(one: Traced): Child[] {
  return [
    table(
      [],
      [
        ["subsystem", one.subsystem === "syscall" ? "system call" : one.subsystem],
        ["calls", count(one.calls)],
        ["time, with callees", time(one.total_ns - one.runnable_ns)],
        ["of that, asleep", time(one.waited_ns)],
        ["besides, waiting for a CPU", time(one.runnable_ns)],
        ["own time", time(one.self_ns)],
        ["longest call", time(one.longest_ns)],
        ["slow calls", count(one.anomalies)],
      ],
    ),
    one.longest_ns > 0 && h("div", {}, h("h3", {}, "How long its calls took"), histogram(one, 270, 80, true)),
    ...neighbours(one.name, "Called by", "callee", "caller"),
    ...neighbours(one.name, "Calls", "caller", "callee"),
  ];
}

export function drawDetails(name: string): void {
  const panel = byId("details");
  const one = traced.get(name);
  const meaning = name.startsWith("(")
    ? "The step above handed this work on. Another kernel thread, or an interrupt, did it."
    : "The step above was asleep for this long. inquest followed each wake-up back to its origin.";
  fill(
    panel,
    h("button", { class: "close action", onclick: () => panel.classList.remove("open") }, "Close"),
    h("h2", {}, name),
    h("div", { class: "figures" }, ...(one ? figures(one) : [h("p", {}, meaning)])),
  );
}

onChoice((name) => {
  drawDetails(name);
  byId("details").classList.add("open");
});
