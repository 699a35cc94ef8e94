// Numbers and times as the terminal shows them: three significant digits and decimal prefixes.
import type { Cell, Kind } from "./api";

const PREFIXES = ["", "k", "M", "G", "T", "P", "E"];

function threeDigits(value: number): string {
  const size = Math.abs(value);
  return value.toFixed(size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
}

function scaled(value: number, space: string, unit: string): string {
  let level = 0;
  while (Math.abs(value) >= 999.5 && level < PREFIXES.length - 1) {
    value /= 1000;
    level++;
  }
  return `${level === 0 && Number.isInteger(value) ? value : threeDigits(value)}${space}${PREFIXES[level]}${unit}`;
}

export const bytes = (value: number) => scaled(value, " ", "B");
export const bitRate = (value: number) => scaled(value, " ", "bit/s");
export const count = (value: number) => scaled(value, "", "");

// What is less than all never reads as 100%: it gets more digits, and is rounded down.
export function share(value: number): string {
  if (value < 0.9995 || value >= 1) {
    return `${(value * 100).toFixed(1)}%`;
  }
  const digits = Math.min(6, Math.floor(-Math.log10(1 - value)) - 1);
  const scale = 10 ** digits;
  return `${(Math.min(Math.floor(value * 100 * scale + 1e-6), 100 * scale - 1) / scale).toFixed(digits)}%`;
}

export function milliseconds(value: number): string {
  if (value === 0) {
    return "0";
  }
  if (Math.abs(value) >= 999.5) {
    return `${threeDigits(value / 1000)} s`;
  }
  return Math.abs(value) >= 0.9995 ? `${threeDigits(value)} ms` : `${threeDigits(value * 1000)} µs`;
}

export const UNIT_SECONDS = { d: 86400, h: 3600, m: 60, s: 1 };

// The two largest units: "2m 5s", "3d 4h".
export function duration(seconds: number): string {
  if (Math.abs(seconds) < 60) {
    return `${Number(seconds.toPrecision(3))}s`;
  }
  let rest = Math.round(Math.abs(seconds));
  const parts = Object.entries(UNIT_SECONDS).map(([unit, length]) => {
    const whole = Math.floor(rest / length);
    rest %= length;
    return whole > 0 ? `${whole}${unit}` : "";
  });
  const first = parts.findIndex(Boolean);
  return (
    (seconds < 0 ? "-" : "") +
    parts
      .slice(first, first + 2)
      .join(" ")
      .trim()
  );
}

export const toSeconds = (time: Cell | undefined) => Date.parse(String(time)) / 1000;
export const utc = (seconds: number) => new Date(seconds * 1000).toISOString().replace(".000", "");

// 2026-12-25 09:14:00, in the reader's time zone.
export function localTime(seconds: number): string {
  return utc(seconds - new Date(seconds * 1000).getTimezoneOffset() * 60)
    .slice(0, 19)
    .replace("T", " ");
}

export function localRange(since: number, until: number): string {
  const [from, to] = [localTime(since), localTime(until)];
  return `${from} to ${from.slice(0, 10) === to.slice(0, 10) ? to.slice(11) : to}`;
}

// The server's sentences have their times in UTC.
export const inLocalTime = (sentence: string) =>
  sentence.replace(/(?<![\w/.-])\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ/g, (time) =>
    isNaN(toSeconds(time)) ? time : localTime(toSeconds(time)),
  );

// What a row is called that has nothing in this field.
export const noName = (field: string) =>
  field === "service" ? "(no service)" : field === "error" ? "(no error)" : "(unknown)";

const NUMBER_FORMATS: Partial<Record<Kind, (value: number) => string>> = {
  bytes,
  bits_per_second: bitRate,
  count,
  milliseconds,
  seconds: duration,
  share,
};

export const isNumeric = (kind: Kind) => kind in NUMBER_FORMATS;

export function cellText(kind: Kind, cell: Cell | undefined): string {
  if (cell === null || cell === undefined) {
    return "–";
  }
  if (typeof cell === "number") {
    return NUMBER_FORMATS[kind]?.(cell) ?? String(cell);
  }
  if (typeof cell === "boolean") {
    return cell ? "yes" : "no";
  }
  if (typeof cell === "object") {
    return "text" in cell ? inLocalTime(String(cell.text)) : JSON.stringify(cell);
  }
  return kind === "time" ? localTime(toSeconds(cell)) : kind === "day" ? cell.slice(0, 10) : cell;
}

// A column's name without the unit, which its cells show.
export function heading(name: string): string {
  const words = name.replace(/_(bytes|ms|seconds|bits_per_second)$/, "").replaceAll("_", " ");
  return words.replace("bits per second", "rate").replace(/\biops\b/, "IOps");
}

export function shellQuoted(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
