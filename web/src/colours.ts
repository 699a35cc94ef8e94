// Names of the colours in style.css. The first seven series have Okabe and Ito's, which colour-blind people tell apart.
import { OTHER } from "./series";

export const SERIES_COLOURS = 7;

const GOLDEN_ANGLE = 137.5;
const slots = new Map<string, Map<string, number>>();

// A name has one colour in every chart for as long as the page is open, and no other name of its field has that one.
export function colourOf(field: string, name: string): string {
  if (name === OTHER || name === "(others)") {
    return name === OTHER ? "other" : "others";
  }
  // Most tenants are users.
  const kind = field === "tenant" ? "user" : field;
  const known = slots.get(kind) ?? new Map<string, number>();
  slots.set(kind, known.set(name, known.get(name) ?? known.size));
  return `series-${known.get(name)}`;
}

// For a style. It follows the theme.
export function cssColour(colour: string): string {
  const slot = Number(/^series-(\d+)$/.exec(colour)?.[1]);
  return slot >= SERIES_COLOURS
    ? `hsl(${(slot * GOLDEN_ANGLE) % 360} ${[45, 65][slot % 2]}% ${[38, 68, 52][slot % 3]}%)`
    : `var(--${colour})`;
}

// For a canvas.
export const resolved = (colour: string) =>
  cssColour(colour).startsWith("var")
    ? getComputedStyle(document.documentElement).getPropertyValue(`--${colour}`).trim()
    : cssColour(colour);
