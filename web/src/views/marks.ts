// What is drawn along the foot of a view's charts.
import { ask, type Query, type Range, type Row, section } from "../api";
import type { Mark } from "../chart";
import { count, milliseconds, toSeconds } from "../format";
import { applicable } from "../panel";
import { Steps } from "../series";

const MOST_MARKS = 500;

export const findingMarks =
  (where: string[]) =>
  async (range: Range): Promise<Mark[]> => {
    const { rows } = await ask(applicable({ command: "findings", where, limit: MOST_MARKS }), range);
    return rows.map((row) => ({
      since: toSeconds(row.started_at),
      until: row.ended_at ? toSeconds(row.ended_at) : range.until,
      text: `${row.kind} of ${row.subject}`,
      isGrave: row.severity === "page",
    }));
  };

export const breachMarks =
  (query: Query) =>
  async (range: Range): Promise<Mark[]> => {
    const answer = await ask({ ...applicable(query), offset: 0, limit: MOST_MARKS }, range);
    return (section(answer, "breaches")?.rows ?? []).map((row) => ({
      since: toSeconds(row.since),
      until: toSeconds(row.until),
      text: `${row.subject} in breach of ${row.sla}`,
      isGrave: true,
    }));
  };

// Requests count when they end, so without these a server that hangs would look calm.
export const requestMarks =
  (query: Query) =>
  async (range: Range): Promise<Mark[]> => {
    const table = await ask(applicable(query), range);
    const steps = new Steps(table);
    const texts = (row: Row) => [
      ...(row.stuck_ms ? [`a request had no answer after ${milliseconds(Number(row.stuck_ms))}`] : []),
      ...(row.failed ? [`${count(Number(row.failed))} requests failed`] : []),
    ];
    return table.rows.flatMap((row) =>
      texts(row).map((text) => ({ ...steps.interval(steps.indexOf(row)), text, isGrave: true })),
    );
  };
