// The figures in the page: summary.json, and what only the page needs. See src/trace/report/summary.cpp.
import { byId } from "./parts";

export interface Traced {
  name: string;
  subsystem: string;
  calls: number;
  total_ns: number;
  self_ns: number;
  waited_ns: number;
  self_waited_ns: number;
  runnable_ns: number;
  longest_ns: number;
  anomalies: number;
  dropped: boolean;
  histogram: [from_ns: number, to_ns: number, calls: number][];
}

export interface Account {
  thread: string;
  wall_ns: number;
  parts: { for: string; total_ns: number; text: string }[];
}

export interface Anomaly {
  function: string;
  waited_ns: number;
  ran_ns: number;
  at_ns: number;
  thread: string;
}

export type Timeline = [name: string, depth: number, at_ns: number, duration_ns: number, isWait: boolean][];

export interface SlowCall {
  anomaly: number;
  timeline: Timeline;
  usual: Timeline;
  by_baseline: boolean;
}

export type Role = "call" | "wait" | "handoff";

interface Data {
  subsystems: string;
  target: string;
  kernel: string;
  engine: string;
  probes: number;
  duration_ns: number;
  lost_events: number;
  headline: string;
  remarks: string[];
  notices: string[];
  account: Account;
  threads: Account[];
  thread_count: number;
  by_subsystem: { subsystem: string; calls: number; ran_ns: number; waited_ns: number }[];
  functions: Traced[];
  system_calls: Traced[];
  edges: { caller: string; callee: string; calls: number; async: boolean }[];
  anomalies: Anomaly[];
  slow_groups: { text: string; count: number; node: number; path: string; calls: SlowCall[] }[];
  blind_spot: string;
  comparison: string[];
  changes: { function: string; baseline_calls: number; baseline_self_ns: number; baseline_scale: number }[];
  essential_steps: number;
  tree: [number, number, string, string, Role, number, number, number, number, number][];
}

export const data: Data = JSON.parse(byId("data").textContent ?? "");
export const traced = new Map([...data.system_calls, ...data.functions].map((entry) => [entry.name, entry]));
