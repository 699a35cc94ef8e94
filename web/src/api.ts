// The JSON API of docs/reference/api.md, and the recording of it that a report holds.
import { shellQuoted, utc } from "./format";

export type Kind =
  | "text"
  | "id"
  | "count"
  | "bytes"
  | "bits_per_second"
  | "milliseconds"
  | "seconds"
  | "share"
  | "time"
  | "flag"
  | "json";
export type Cell = null | string | number | boolean | { [name: string]: unknown };
export type Row = Record<string, Cell>;

export interface Column {
  name: string;
  kind: Kind;
  detail?: boolean;
}

export interface Gap {
  host: string | null;
  source: string;
  since: string;
  until: string;
  reason: string;
}

export interface Table {
  rows: Row[];
  columns: Column[];
  gaps: Gap[];
  notes: string[];
  title?: string;
  since?: string;
  until?: string;
  summary?: Row;
  summary_columns?: Column[];
  sections?: string[];
}

export interface Range {
  since: number;
  until: number;
}

export interface Query {
  command: string;
  subject?: string;
  by?: string;
  where?: string[];
  limit?: number;
  series?: boolean;
}

export interface Sla {
  name: string;
  link: string | null;
  tenants: string[] | null;
  latency_ms: Record<string, number>; // By percentile: "p99".
  min_iops: number | null;
  max_iops: number | null;
}

export interface Setup {
  version: string;
  now: number;
  source: string[] | null; // The options that make a command read what this page reads; null on a hub.
  links: string[];
  slas: Sla[];
}

export interface Recording extends Range {
  title: string;
  setup: Setup;
  step: number;
  overview: boolean;
  storage: boolean;
  answers: { query: Query; answer?: Table; error?: string }[];
}

export class Failure extends Error {
  constructor(
    message: string,
    readonly advice = "",
  ) {
    super(message);
  }
}

// In src/web/report.cpp too. Each is a whole number of the units that history is kept in.
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
const MOST_STEPS = 150;
const TIMEOUT_MS = 60_000;

const recorded = document.getElementById("recording")?.textContent;
export const recording: Recording | null = recorded ? JSON.parse(recorded) : null;

export function section(table: Table, name: string): Table | undefined {
  return table.sections?.includes(name) ? (table as unknown as Record<string, Table>)[name] : undefined;
}

export function stepFor({ since, until }: Range): number {
  const least = (until - since) / MOST_STEPS;
  return recording?.step ?? STEPS.find((step) => step >= least) ?? Math.ceil(least / 86400) * 86400;
}

function parameters(query: Query, range: Range): [string, string][] {
  const all: [string, string | undefined][] = [
    ["subject", query.subject],
    ["since", utc(range.since)],
    ["until", utc(range.until)],
    ["by", query.by],
    ...(query.where ?? []).map((condition): [string, string] => ["where", condition]),
    ["limit", query.limit?.toString()],
    ["every", query.series ? `${stepFor(range)}s` : undefined],
  ];
  return all.filter((pair): pair is [string, string] => pair[1] !== undefined);
}

export function commandLine(query: Query, range: Range, setup: Setup): string {
  const options = [
    ...parameters({ ...query, subject: undefined }, range).flatMap(([name, value]) => [`--${name}`, value]),
    ...(setup.source ?? ["--hub", hubAddress()]),
  ];
  const subject = query.subject === undefined ? [] : [query.subject];
  // A tenant's name must not be taken for an option.
  const words = query.subject?.startsWith("-") ? [...options, "--", ...subject] : [...subject, ...options];
  return ["inquest", query.command, ...words].map(shellQuoted).join(" ");
}

// The page may stand under a proxy's path.
const hubAddress = () => location.origin + location.pathname.replace(/\/[^/]*$/, "");

async function get(path: string): Promise<Response> {
  let response: Response;
  try {
    response = await fetch(`${hubAddress()}/api/v1/${path}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  } catch {
    throw new Failure(`${location.host} does not answer`, "check that inquest hub or inquest web runs there");
  }
  if (!response.ok) {
    const body = await response.json().catch(() => ({}));
    throw new Failure(body.error ?? `the server answered ${response.status}`, body.advice ?? "");
  }
  return response;
}

const route = (query: Query, range: Range) => `${query.command}?${new URLSearchParams(parameters(query, range))}`;

const identity = (query: Query) =>
  JSON.stringify([query.command, query.subject ?? "", query.by ?? "", query.where ?? [], query.series ?? false]);

// Panels of one view that ask the same at the same time share one request.
const underWay = new Map<string, Promise<Table>>();

export async function ask(query: Query, range: Range): Promise<Table> {
  if (recording) {
    const found = recording.answers.find((entry) => identity(entry.query) === identity(query));
    if (!found?.answer) {
      throw new Failure(found?.error ?? "this report does not hold the answer");
    }
    return found.answer;
  }
  const path = route(query, range);
  const answer =
    underWay.get(path) ??
    get(path)
      .then((response) => response.json())
      .finally(() => underWay.delete(path));
  underWay.set(path, answer);
  return answer;
}

export async function askCsv(query: Query, range: Range): Promise<Blob> {
  return (await get(`${route(query, range)}&format=csv`)).blob();
}

export async function askSetup(): Promise<Setup> {
  return recording?.setup ?? (await get("setup")).json();
}
