import { $, draw, duration, el, number, plural } from "./dom.js";

export function drawVerdict(tone, headline, detail) {
  $("#verdict").className = `card ${tone}`;
  draw($("#verdict strong"), headline, () => [headline]);
  draw($("#verdict span"), detail, () => [detail]);
  document.title = `${headline} · Outbox relay`;
}

function troubles(status, deadLetters) {
  return [
    status?.failed && `${plural(status.failed, "event")} failed`,
    status?.refused && `${plural(status.refused, "event")} refused by the broker`,
    status?.unrouted && `${plural(status.unrouted, "event")} without a queue`,
    deadLetters && plural(deadLetters, "dead letter"),
  ].filter(Boolean);
}

function verdict({ health, status, error }, deadLetters) {
  const down = [["database", health.database], ["broker", health.broker]].filter(([, state]) => state && state !== "ok");
  const outage = down.map(([server, state]) => `${server}: ${state}.`).join(" ").replaceAll("`", "");
  if (status?.flow === "stopped") return ["bad", "No relay is delivering", outage];
  if (outage) return ["bad", "This relay is not ready", outage];
  if (error) return ["bad", "No figures", error];
  if (status?.flow === "stalled") return ["bad", "Delivery has stalled", "Events are waiting, and none is being sent. Run relay doctor."];
  const headline = status ? { flowing: "Events are flowing", idle: "Idle" }[status.flow] : "Serving retries";
  const found = troubles(status, deadLetters);
  return found.length ? ["warn", headline, `Needs attention: ${found.join(", ")}.`] : ["good", headline, "Nothing is stuck."];
}

function tiles(status) {
  const count = (name) => (status.estimated.includes(name) ? "~" : "") + number(status[name]);
  const note = (name, text) => status.estimated.includes(name) ? `estimated; ${text}` : text;
  return [
    ["Rate", number(status.sent_per_second), "events a second"],
    ["Backlog", count("backlog"), note("backlog", `${count("scheduled")} more scheduled`)],
    ["Lag", duration(status.oldest_pending_age_seconds), "oldest pending event", status.oldest_pending_age_seconds > 60 && "warn"],
    ["Failed", count("failed"), note("failed", "to retry or discard"), status.failed && "bad"],
    ["Unrouted", count("unrouted"), note("unrouted", status.unrouted ? `oldest ${duration(status.oldest_unrouted_age_seconds)}` : "with no queue bound"), status.unrouted && "warn"],
    ["Held keys", number(status.held_keys) + (status.estimated.includes("held_keys") ? "+" : ""), `${count("held")} queued behind them`, status.held_keys && "warn"],
  ];
}

export function drawSummary(overview, deadLetters) {
  const { health, status } = overview;
  drawVerdict(...verdict(overview, deadLetters));
  draw($("#source"), overview.source, (source) => [source]);
  const light = (name, state) => state && el("li", { className: state === "ok" ? "good" : "bad", title: state }, state === "ok" ? name : `${name} not ready`);
  draw($("#health"), [health, status?.relay?.name], ([, holder]) => [
    light("PostgreSQL", health.database),
    light("RabbitMQ", health.broker),
    health.role && el("li", { className: health.role === "active" ? "good" : "", title: holder ? `Lease: ${holder}` : "" }, health.role === "active" ? "Active" : "Standby"),
  ]);
  draw($("#tiles"), status ? tiles(status) : [], (all) => all.map(([name, value, note, tone]) =>
    el("div", { className: `card ${tone || ""}` }, el("dt", {}, name), el("dd", {}, el("b", {}, value), el("small", {}, note)))));
}
