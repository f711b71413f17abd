import { actionButton } from "./actions.js";
import { $, draw, el, number, plural, svg } from "./dom.js";

const picture = $("#picture");
// The nodes on the page, by kind and name, and the lines between them.
let nodes = new Map(), edges = [];

function node(kind, name, title, note, ...rest) {
  const box = el("div", { className: "node" }, el("div", {}, title, el("small", {}, note)), ...rest);
  box.dataset.node = `${kind} ${name}`;
  nodes.set(box.dataset.node, box);
  return box;
}

function place(box, row, column) {
  Object.assign(box.style, { gridRow: row, gridColumn: column });
  return box;
}

function queueRow(queue, row, admin) {
  const { name, retry, dlq } = queue;
  const redrive = admin && actionButton({
    label: "Redrive", path: "queues/redrive", body: { queue: name },
    question: `Move every message in ${dlq?.name} back to ${name}?`,
    done: (n) => `Moved ${plural(n, "message")} back to ${name}.`,
  });
  if (retry) edges.push({ from: `queue ${name}`, to: `retry ${name}`, shift: -6 }, { from: `queue ${name}`, to: `retry ${name}`, shift: 6, back: true });
  if (dlq) edges.push({ from: `${retry ? "retry" : "queue"} ${name}`, to: `dlq ${name}` });
  return [
    place(node("queue", name, name, "", el("b", {})), row, 3),
    retry && place(node("retry", name, "Retries", `after ${retry.delays.join(", ")}`, el("b", {})), row, 5),
    dlq && place(node("dlq", name, dlq.name, "dead letters", redrive, el("b", {})), row, 7),
  ];
}

function build({ exchanges, bindings, queues }, admin) {
  nodes = new Map();
  edges = bindings.map((b) => ({ from: `exchange ${b.from}`, to: `${b.to_exchange ? "exchange" : "queue"} ${b.to}`, label: b.pattern }));
  const column = el("div", { className: "exchanges" }, ...exchanges.map((e) => node("exchange", e.name, e.name, e.type ? `${e.type} exchange` : "exchange")));
  return [
    svg("svg", { "aria-hidden": true }),
    place(column, `1 / span ${Math.max(1, queues.length)}`, 1),
    !queues.length && place(el("p", { className: "empty" }, "Set RELAY_TOPOLOGY to see queues, retries and dead letters here."), 1, "3 / -1"),
    ...queues.flatMap((queue, i) => queueRow(queue, i + 1, admin)),
  ];
}

function drawEdges() {
  const origin = picture.getBoundingClientRect();
  const sides = (key) => {
    const box = nodes.get(key).getBoundingClientRect();
    return { left: box.left - origin.left, right: box.right - origin.left, y: box.top + box.height / 2 - origin.top };
  };
  const arrow = (x, y, direction) => `M${x - 5 * direction},${y - 4} L${x},${y} L${x - 5 * direction},${y + 4}`;
  picture.querySelector("svg")?.replaceChildren(...edges.flatMap(({ from, to, label, back, shift = 0 }) => {
    const a = sides(from), b = sides(to), y1 = a.y + shift, y2 = b.y + shift;
    if (b.left < a.right) return [svg("path", { d: `M${a.left},${y1} h-10 q-10,0 -10,${Math.sign(y2 - y1) * 10} V${y2} H${b.left} ${arrow(b.left, y2, 1)}` })];
    const bend = Math.min(a.right + 60, b.left), middle = (a.right + bend) / 2;
    return [
      svg("path", { class: back ? "back" : "", d: `M${a.right},${y1} C${middle},${y1} ${middle},${y2} ${bend},${y2} H${b.left}` }),
      svg("path", { d: back ? arrow(a.right, y1, -1) : arrow(b.left, y2, 1) }),
    ];
  }), ...patterns(sides));
}

// patterns gives each queue one label, so that none overlap. The queue's tooltip has every binding.
function patterns(sides) {
  const into = Map.groupBy(edges.filter((edge) => edge.label && edge.to.startsWith("queue ")), (edge) => edge.to);
  return [...into].map(([to, group]) => {
    const { label } = group[0], { left, y } = sides(to);
    const text = (label.length > 18 ? `${label.slice(0, 17)}…` : label) + (group.length > 1 ? ` +${group.length - 1}` : "");
    return svg("text", { x: left - 10, y: y - 6, "text-anchor": "end" }, text);
  });
}

function fill(key, messages, tone) {
  const box = nodes.get(key);
  box.querySelector("b").textContent = messages === null ? "?" : number(messages);
  box.className = `node ${messages ? tone : ""}`;
  box.querySelector("button")?.toggleAttribute("hidden", !messages);
  return box;
}

export function drawPicture(data, admin) {
  $("#queues-note").textContent = data.error ?? "messages ready in each";
  draw($("#problems"), data.problems ?? [], (problems) => problems.map(({ object, reason, remedy }) =>
    el("li", {}, object ? `${object}: ${reason}; ${remedy}` : "The broker refused part of the topology. relay topology apply says why.")));
  const shape = JSON.stringify(data, (name, value) => ["messages", "consumers", "error", "problems"].includes(name) ? undefined : value);
  draw(picture, [shape, admin], () => build(data, admin));
  for (const { name, type, messages, consumers, retry, dlq } of data.queues) {
    const state = messages !== null ? plural(consumers, "consumer") : data.error ? "unknown" : "not on the broker";
    const box = fill(`queue ${name}`, messages, consumers || type === "stream" ? "" : "warn");
    box.querySelector("small").textContent = `${type} · ${state}`;
    box.title = data.bindings.filter((b) => b.to === name && !b.to_exchange).map((b) => `${b.from} ${b.pattern ?? ""}`).join("\n");
    if (retry) fill(`retry ${name}`, retry.messages, "warn");
    if (dlq) fill(`dlq ${name}`, dlq.messages, "bad");
  }
  drawEdges();
}

new ResizeObserver(drawEdges).observe(picture);
