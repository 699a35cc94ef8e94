// Turns an answer with `every` into values for each step. A step that is unknown is null, never 0.
import type { Range, Row, Table } from "./api";
import { noName, toSeconds } from "./format";

export type Values = (number | null)[];

export const OTHER = "(other)";

export class Steps {
  readonly range: Range;
  readonly step: number;
  readonly edges: number[] = []; // Step i is from edges[i] to edges[i + 1]. The first and the last may be short.
  readonly gaps: Range[];
  private readonly first: number;
  readonly unknown: boolean[];

  constructor(table: Table) {
    this.range = { since: toSeconds(table.since), until: toSeconds(table.until) };
    this.step = Number(table.summary?.step_seconds ?? this.range.until - this.range.since);
    this.first = Math.floor(this.range.since / this.step) * this.step;
    for (let start = this.first; start < this.range.until; start += this.step) {
      this.edges.push(Math.max(start, this.range.since));
    }
    this.edges.push(this.range.until);
    this.gaps = joined(table.gaps.map((gap) => ({ since: toSeconds(gap.since), until: toSeconds(gap.until) })));

    // Without rows, a step is quiet only if every source was watching.
    const filled = new Set(table.rows.map((row) => this.indexOf(row)));
    this.unknown = this.map((index) => !filled.has(index) && this.inGap(index));
  }

  get count(): number {
    return this.edges.length - 1;
  }

  interval(index: number): Range {
    return { since: this.edges[index] ?? NaN, until: this.edges[index + 1] ?? NaN };
  }

  indexAt(time: number): number {
    return Math.min(Math.max(Math.floor((time - this.first) / this.step), 0), this.count - 1);
  }

  indexOf(row: Row): number {
    return this.indexAt(toSeconds(row.time));
  }

  inGap(index: number): boolean {
    const { since, until } = this.interval(index);
    return this.gaps.some((gap) => gap.since < until && since < gap.until);
  }

  map<Value>(value: (index: number) => Value): Value[] {
    return Array.from({ length: this.count }, (_, index) => value(index));
  }

  // For measures that add up: a step without a row had none of it.
  sums(rows: Row[], value: (row: Row) => number): Values {
    const values: Values = this.unknown.map((unknown) => (unknown ? null : 0));
    for (const row of rows) {
      const index = this.indexOf(row);
      values[index] = (values[index] ?? 0) + value(row);
    }
    return values;
  }

  // For means and percentiles: a step without a row has no value.
  samples(rows: Row[], name: string): Values {
    const values: Values = this.map(() => null);
    for (const row of rows) {
      const cell = row[name];
      values[this.indexOf(row)] = typeof cell === "number" ? cell : null;
    }
    return values;
  }

  bitRates(bytes: Values): Values {
    return bytes.map((value, index) => {
      const { since, until } = this.interval(index);
      return value === null ? null : (value * 8) / (until - since);
    });
  }
}

export function joined(ranges: Range[]): Range[] {
  const result: Range[] = [];
  for (const range of ranges.sort((a, b) => a.since - b.since)) {
    const last = result.at(-1);
    if (last && range.since <= last.until) {
      last.until = Math.max(last.until, range.until);
    } else {
      result.push(range);
    }
  }
  return result;
}

export const nameOf = (row: Row, field: string) => String(row[field] ?? noName(field));

// The rows of each value of `field`, heaviest first and (other) last.
export function grouped(rows: Row[], field: string, weight: (row: Row) => number): [string, Row[]][] {
  const groups = new Map<string, { rows: Row[]; weight: number }>();
  for (const row of rows) {
    const name = nameOf(row, field);
    const group = groups.get(name) ?? { rows: [], weight: 0 };
    group.rows.push(row);
    group.weight = name === OTHER ? -1 : group.weight + weight(row);
    groups.set(name, group);
  }
  return [...groups].sort((a, b) => b[1].weight - a[1].weight).map(([name, group]) => [name, group.rows]);
}
