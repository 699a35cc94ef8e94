// The call tree, and the controls that narrow it.
import { data, type Role } from "./data";
import { byId } from "./parts";

export interface Step {
  id: number; // given out in the order of first calls
  parent: Step | undefined;
  root: number;
  children: Step[];
  name: string;
  subsystem: string;
  role: Role;
  calls: number;
  spent_ns: number; // without runnable_ns
  waited_ns: number;
  runnable_ns: number;
  anomalies: number;
}

const HUES = [215, 145, 35, 285, 185, 340, 80, 250, 10, 110];
const inOrderOfEvents = (one: Step, other: Step) => one.id - other.id;

export const stepsById = new Map<number, Step>();
for (const [id, parentId, name, subsystem, role, calls, total_ns, waited_ns, runnable_ns, anomalies] of data.tree) {
  const parent = stepsById.get(parentId);
  const root = parent?.root ?? id;
  const spent_ns = total_ns - runnable_ns;
  const step = {
    id,
    parent,
    root,
    children: [],
    name,
    subsystem,
    role,
    calls,
    spent_ns,
    waited_ns,
    runnable_ns,
    anomalies,
  };
  stepsById.set(id, step);
  parent?.children.push(step);
}

// The most important is first.
export const steps = [...stepsById.values()];
steps.forEach((step) => step.children.sort(inOrderOfEvents));
export const roots = steps.filter((step) => !step.parent).sort(inOrderOfEvents);
export const subsystems = [
  ...new Set(["syscall", ...steps.filter((step) => step.role === "call").map((step) => step.subsystem)]),
];
export const hue = (subsystem: string) => `--hue:${HUES[Math.max(0, subsystems.indexOf(subsystem)) % HUES.length]}`;

export const search = byId<HTMLInputElement>("search");
export const entry = byId<HTMLSelectElement>("entry");
export const detail = byId<HTMLSelectElement>("detail");

export const passesFilter = (step: Step) => entry.value === "" || String(step.root) === entry.value;

// A part of a name, or a glob for the whole name. Nothing while the box is empty.
export function searchPattern(): RegExp | undefined {
  const typed = search.value.trim();
  const source = typed
    .replace(/[.+^${}()|[\]\\]/g, "\\$&")
    .replace(/\*+/g, ".*")
    .replaceAll("?", ".");
  return typed === "" ? undefined : new RegExp(/[*?]/.test(typed) ? `^${source}$` : source, "i");
}

export function marks(step: Step, pattern: RegExp | undefined): string {
  return `${step.role}${step.anomalies ? " slow" : ""}${pattern?.test(step.name) ? " found" : ""}`;
}
