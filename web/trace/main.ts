// The report of one trace.
import "./style.css";
import { h } from "../src/dom";
import { drawAccount } from "./account";
import { data } from "./data";
import { drawDetails } from "./details";
import { awake, drawFlames } from "./flames";
import { byId, count, counted, time } from "./parts";
import { drawSlowCalls } from "./slow";
import { drawChanges, drawFunctions, drawSubsystems } from "./tables";
import { detail, entry, roots, search } from "./tree";
import { drawWorkflow, narrowWorkflow } from "./workflow";

function drawHeader(): void {
  const title = data.subsystems ? `What ${data.subsystems} did for ${data.target}` : `The time of ${data.target}`;
  document.title = byId("title").textContent = title;
  const calls = data.functions.reduce((sum, one) => sum + one.calls, 0);
  const reached = `${counted(calls, "call")} to ${counted(data.functions.length, "function")}`;
  byId("facts").textContent = [
    ...(data.subsystems ? [reached, `${count(data.probes)} probes, by ${data.engine}`] : []),
    `traced for ${time(data.duration_ns)}`,
    `Linux ${data.kernel}`,
    `${counted(data.lost_events, "event")} lost`,
  ].join(" · ");
  const notes = [...data.remarks, ...data.notices.map((notice) => `Note: ${notice}.`)];
  byId("notices").append(...notes.map((note) => h("li", {}, note)));
}

function drawCalls(): void {
  entry.append(
    h("option", { value: "" }, "Every system call"),
    ...roots.map((root) => h("option", { value: `${root.id}` }, root.name)),
  );
  for (const control of [entry, detail, search]) {
    control.addEventListener("input", () => {
      narrowWorkflow();
      drawFlames();
      drawFunctions();
    });
  }
  awake.addEventListener("input", () => drawFlames());
  addEventListener("resize", drawWorkflow);
  drawSlowCalls();
  drawWorkflow();
  drawFlames();
  drawSubsystems();
  drawFunctions();
  drawDetails(data.functions[0]?.name ?? "");
}

drawHeader();
drawAccount();
drawChanges();
if (data.functions.length > 0) {
  drawCalls();
} else {
  document.body.classList.add("without-calls");
}
