import { svg } from "./dom.js";

const shortest = 30_000, longest = 15 * 60_000;
// A longer wait between two points means that the tab was hidden or the relay away, and breaks the line.
const gap = 12_000;
const left = 52, top = 8, bottom = 20;

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 4, 6, 8, 10].find((step) => step * power >= value);
}

// Chart plots what the page has seen since it was opened. The relay keeps no history.
export class Chart {
  points = [];

  // unit gives the size of the unit that suits a peak, so that the axis has round numbers in it.
  constructor(node, format, unit = () => 1) {
    Object.assign(this, { node, format, unit });
    new ResizeObserver(() => this.draw()).observe(node);
  }

  add(value) {
    const at = Date.now();
    this.points = [...this.points.filter((point) => at - point.at <= longest), { at, value }];
    this.draw();
  }

  draw() {
    if (!this.points.length) return;
    const { width, height } = this.node.getBoundingClientRect();
    const end = this.points.at(-1).at;
    const span = Math.max(shortest, end - this.points[0].at);
    const peak = Math.max(1, ...this.points.map((point) => point.value));
    const ceiling = roundUp(peak / this.unit(peak)) * this.unit(peak);
    const x = (at) => width - 2 - (end - at) / span * (width - left - 2);
    const y = (value) => height - bottom - value / ceiling * (height - bottom - top);
    this.node.replaceChildren(
      ...[0, ceiling / 2, ceiling].flatMap((value) => [
        svg("line", { x1: left, x2: width, y1: y(value), y2: y(value) }),
        svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, this.format(value)),
      ]),
      ...["start", "middle", "end"].map((anchor, i) => {
        const at = end - span * (1 - i / 2);
        return svg("text", { x: x(at), y: height - 3, "text-anchor": anchor }, new Date(at).toLocaleTimeString("sv"));
      }),
      ...this.runs().flatMap((run) => {
        const line = [run[0], ...run].map((point) => `${x(point.at)},${y(point.value)}`).join(" L");
        return [
          svg("path", { class: "area", d: `M${line} V${y(0)} H${x(run[0].at)} Z` }),
          svg("path", { class: "trace", d: `M${line}` }),
        ];
      }),
    );
  }

  runs() {
    const runs = [];
    this.points.forEach((point, i) => {
      if (i === 0 || point.at - this.points[i - 1].at > gap) runs.push([]);
      runs.at(-1).push(point);
    });
    return runs;
  }
}
