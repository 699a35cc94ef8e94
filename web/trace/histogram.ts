import { svg } from "../src/dom";
import { data, type Traced } from "./data";
import { counted, time } from "./parts";

const log = (ns: number) => Math.log10(Math.max(1, ns));

// Both scales are logarithmic: one slow call among a million must still show. Those without labels share one scale.
export function histogram(
  { name, histogram: buckets, anomalies }: Traced,
  width: number,
  height: number,
  labelled: boolean,
): SVGElement {
  const low = labelled ? Math.floor(log(buckets[0]?.[0] ?? 1)) : 1.5;
  const high = labelled ? Math.max(low + 1, Math.ceil(log(buckets.at(-1)?.[1] ?? 1))) : 10;
  const x = (ns: number) => (width * Math.max(0, log(ns) - low)) / (high - low);
  const tallest = Math.log1p(Math.max(...buckets.map(([, , calls]) => calls)));
  const slow_ns = anomalies
    ? data.anomalies.filter((slow) => slow.function === name).map((slow) => slow.waited_ns + slow.ran_ns)
    : [];
  const parts = buckets.map(([from, to, calls]) => {
    const tall = (height * Math.log1p(calls)) / tallest;
    return svg(
      "rect",
      {
        class: slow_ns.some((ns) => ns >= from && ns < to) ? "bucket slow" : "bucket",
        x: `${Math.min(x(from), width - 2)}`,
        width: `${Math.max(1.5, x(to) - x(from) - 0.5)}`,
        y: `${height - tall}`,
        height: `${tall}`,
      },
      labelled && svg("title", {}, `${counted(calls, "call")} of ${time(from)} to ${time(to)}`),
    );
  });
  for (let power = low; labelled && power <= high; power += high - low > 5 ? 2 : 1) {
    const anchor = power === low ? "start" : power === high ? "end" : "middle";
    parts.push(
      svg(
        "text",
        { class: "axis", x: `${x(10 ** power)}`, y: `${height + 13}`, "text-anchor": anchor },
        time(10 ** power).replace(/\.0+/, ""),
      ),
    );
  }
  return svg("svg", { class: "histogram", width: `${width}`, height: `${height + (labelled ? 16 : 0)}` }, ...parts);
}
