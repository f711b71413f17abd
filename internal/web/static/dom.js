// Everything on the page is built here, from elements and text nodes, so no data is ever parsed as markup.

export const $ = (selector) => document.querySelector(selector);

export function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const drawn = new WeakMap();

// draw rebuilds node only when data has changed, so that a refresh keeps the focus and the selection.
export function draw(node, data, build) {
  const version = JSON.stringify(data);
  if (drawn.get(node) === version) return;
  drawn.set(node, version);
  node.replaceChildren(...build(data).filter(Boolean));
}

export const number = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 100 ? 1 : 0 });

export const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds > 0 && seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${number(seconds / size)} ${unit}`;
}

export const time = (iso) => iso ? new Date(iso).toLocaleString("sv") : "";
