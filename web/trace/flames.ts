import { fill, h } from "../src/dom";
import { data } from "./data";
import { byId, choose, counted, time } from "./parts";
import { hue, marks, passesFilter, searchPattern, type Step, steps, subsystems } from "./tree";

const ROW = 20;
const NARROWEST_PERCENT = 0.15;

export const awake = byId<HTMLInputElement>("awake");

const inside = (step: Step) => step.children.filter((child) => child.role !== "handoff");
const spent = (step: Step) => step.spent_ns - (awake.checked ? step.waited_ns : 0);

// A system call is as wide as what was traced in it.
function size(step: Step): number {
  const own = step.subsystem === "syscall" && data.engine !== "tracepoints" ? 0 : spent(step);
  return Math.max(
    own,
    inside(step).reduce((sum, child) => sum + spent(child), 0),
  );
}

export function drawFlames(zoomed?: Step): void {
  const pattern = searchPattern();
  const tops = zoomed
    ? [zoomed]
    : steps.filter((step) => (!step.parent || step.role === "handoff") && passesFilter(step));
  const whole = tops.reduce((sum, step) => sum + size(step), 0) || 1;
  const zoom = (step?: Step) => {
    drawFlames(step);
    byId("flames").querySelector("button")?.focus({ preventScroll: true });
    if (step) {
      choose(step.name);
    }
  };
  const boxes = [h("button", { class: "flame", style: `width:100%;${hue("syscall")}`, onclick: () => zoom() }, "all")];
  const used = new Set<string>();
  let deepest = 0;
  const draw = (siblings: Step[], start: number, depth: number) => {
    for (const step of siblings) {
      const percent = (100 * size(step)) / whole;
      if (percent >= NARROWEST_PERCENT) {
        deepest = Math.max(deepest, depth);
        used.add(step.role === "call" ? step.subsystem : step.role);
        const style = `left:${start}%;width:${percent}%;top:${depth * ROW}px;${hue(step.subsystem)}`;
        const calls = counted(step.calls, step.role === "wait" ? "wait" : "call");
        const title = `${step.name}: ${time(spent(step))} in ${calls}`;
        boxes.push(
          h("button", { class: `flame ${marks(step, pattern)}`, style, title, onclick: () => zoom(step) }, step.name),
        );
        draw(inside(step), start, depth + 1);
      }
      start += percent;
    }
  };
  draw(tops, 0, 1);
  byId("flames").style.height = `${(deepest + 1) * ROW}px`;
  fill(byId("flames"), ...boxes);
  fill(
    byId("legend"),
    ...subsystems
      .filter((name) => used.has(name))
      .map((name) => h("span", { style: hue(name) }, name === "syscall" ? "system call" : name)),
    used.has("wait") && h("span", { class: "wait" }, "asleep"),
    used.has("handoff") && h("span", { class: "handoff" }, "handed on"),
  );
}
