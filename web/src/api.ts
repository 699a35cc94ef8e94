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
  | "day" // A time of which only the date in UTC is shown. No answer has it.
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
  section?: string;
  sort?: string;
  find?: string;
  offset?: number; // With it, the rows are one page, and the summary's `rows` counts them all.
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
  ends: [link: string, from: string, to: string][];
  has_teams: boolean;
  reader: string | null; // Whose rows a limited reader sees.
}

export interface Recording extends Range {
  title: string;
  setup: Setup;
  step: number;
  overview: boolean;
  storage: boolean;
  answers: { query: Query; answer: Table }[];
}

export class Failure extends Error {
  constructor(
    message: string,
    readonly advice = "",
    readonly status = 0,
  ) {
    super(message);
  }
}

// In src/web/report.cpp too. Each is a whole number of the units that history is kept in.
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
const MOST_STEPS = 150;
const TIMEOUT_MS = 120_000;
const HEARTBEAT_TIMEOUT_MS = 5_000;
const TOKEN_KEY = "inquest-token";

// It stays in this tab. A cookie would be sent to every port of the host.
export const token = {
  get: () => (recording ? null : sessionStorage.getItem(TOKEN_KEY)),
  set: (text: string | null) => (text ? sessionStorage.setItem(TOKEN_KEY, text) : sessionStorage.removeItem(TOKEN_KEY)),
};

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
    ["section", query.section],
    ["find", query.find || undefined],
    ["sort", query.sort],
    ["offset", query.offset?.toString()],
    ["limit", query.limit?.toString()],
    ["every", query.series ? `${stepFor(range)}s` : undefined],
  ];
  return all.filter((pair): pair is [string, string] => pair[1] !== undefined);
}

const sourceOptions = (setup: Setup) => setup.source ?? ["--hub", hubAddress()];

export function commandLine(query: Query, range: Range, setup: Setup): string {
  // A value that begins with a dash must not be taken for an option.
  const option = ([name, value]: [string, string]) =>
    value.startsWith("-") ? [`--${name}=${value}`] : [`--${name}`, value];
  const options = [...parameters({ ...query, subject: undefined }, range).flatMap(option), ...sourceOptions(setup)];
  const subject = query.subject === undefined ? [] : [query.subject];
  const words = query.subject?.startsWith("-") ? [...options, "--", ...subject] : [...subject, ...options];
  // The page's steps are counted in UTC, and a command's by the local clocks.
  const zone = query.series && stepFor(range) >= 3600 ? "TZ=UTC " : "";
  return zone + ["inquest", query.command, ...words].map(shellQuoted).join(" ");
}

// A finding's own command does not know where its history is.
export const withSource = (command: string, setup: Setup) =>
  command.replace(/^inquest \S+/, (start) => [start, ...sourceOptions(setup).map(shellQuoted)].join(" "));

// The page may stand under a proxy's path.
const hubAddress = () => location.origin + location.pathname.replace(/\/[^/]*$/, "");

async function get<Answer>(path: string, signal: AbortSignal): Promise<Answer> {
  const secret = token.get();
  const headers = { "X-Requested-With": "inquest", ...(secret && { Authorization: `Bearer ${secret}` }) };
  let response: Response;
  let body: { error?: string; advice?: string };
  try {
    response = await fetch(`${hubAddress()}/api/v1${path}`, { signal, headers });
    body = await (response.ok ? response.json() : response.json().catch(() => ({})));
  } catch {
    throw new Failure(`${location.host} does not answer`, "check that inquest hub or inquest web runs there");
  }
  if (!response.ok) {
    throw new Failure(body.error ?? `the server answered ${response.status}`, body.advice ?? "", response.status);
  }
  return body as Answer;
}

// The hub ends a query when its reader leaves, so the questions of a view that was left are dropped.
let visit = new AbortController();

export function dropQuestions(): void {
  visit.abort();
  visit = new AbortController();
  underWay.clear();
}

const route = (query: Query, range: Range) => `/${query.command}?${new URLSearchParams(parameters(query, range))}`;

// A browser opens six connections to a server. If slow queries held them all, the heartbeat would wait behind them,
// and a busy server would be called lost. One more is left for the search.
const MOST_QUERIES = 4;
const sent = new Set<Promise<unknown>>();

async function getInTurn(path: string, left: AbortSignal): Promise<Table> {
  while (sent.size >= MOST_QUERIES) {
    await Promise.race(sent);
  }
  const answer = get<Table>(path, AbortSignal.any([left, AbortSignal.timeout(TIMEOUT_MS)]));
  const ended: Promise<unknown> = Promise.allSettled([answer]).then(() => sent.delete(ended));
  sent.add(ended);
  return answer;
}

const identity = (query: Query) =>
  JSON.stringify([query.command, query.subject ?? "", query.by ?? "", query.where ?? [], query.series ?? false]);

// Panels of one view that ask the same at the same time share one request.
const underWay = new Map<string, Promise<Table>>();

export async function ask(query: Query, range: Range): Promise<Table> {
  if (recording) {
    const found = recording.answers.find((entry) => identity(entry.query) === identity(query));
    if (!found) {
      throw new Failure("this report does not hold the answer");
    }
    return found.answer;
  }
  const path = route(query, range);
  const answer: Promise<Table> =
    underWay.get(path) ??
    getInTurn(path, visit.signal).finally(() => underWay.get(path) === answer && underWay.delete(path));
  underWay.set(path, answer);
  return answer;
}

export const askSetup = () => get<Setup>("/setup", AbortSignal.timeout(HEARTBEAT_TIMEOUT_MS));

export const askNames = (text: string, limit: number, signal: AbortSignal) =>
  get<Table>(`/search?${new URLSearchParams({ subject: text, limit: String(limit) })}`, signal);

// The fields of each query.
const fields = new Map<string, string[]>();

export async function learnFields(): Promise<void> {
  if (fields.size === 0) {
    const listed = await get<{ queries: { name: string; fields: string[] }[] }>("", AbortSignal.timeout(TIMEOUT_MS));
    listed.queries.forEach((query) => fields.set(query.name, query.fields));
  }
}

// A field that no query has is left to the server, which suggests the right one.
export const lacksField = (command: string, field: string) =>
  !fields.get(command)?.includes(field) && [...fields.values()].some((known) => known.includes(field));
