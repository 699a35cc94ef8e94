// Names of the colours in style.css. The seven of series are Okabe and Ito's, which colour-blind people can tell apart.
import { OTHER } from "./series";

export const SERIES_COLOURS = 7;

const slots = new Map<string, (string | undefined)[]>();

// A name keeps its colour for as long as it stays in the chart, also when its rank changes.
export function assignColours(chart: string, names: string[]): (name: string) => string {
  const held = Array.from({ length: SERIES_COLOURS }, (_, slot) => slots.get(chart)?.[slot]).map((name) =>
    name !== undefined && names.includes(name) ? name : undefined,
  );
  for (const name of names) {
    if (name !== OTHER && !held.includes(name) && held.includes(undefined)) {
      held[held.indexOf(undefined)] = name;
    }
  }
  slots.set(chart, held);
  return (name) => (held.includes(name) ? `series-${held.indexOf(name)}` : "other");
}

export const resolved = (colour: string) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${colour}`).trim();
