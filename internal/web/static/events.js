import { actionButton, toast } from "./actions.js";
import { get } from "./api.js";
import { $, draw, el, number, plural, time } from "./dom.js";

const tabs = ["stuck", "failed", "refused", "unrouted", "held", "discarded"];
const tones = { failed: "bad", refused: "warn", unrouted: "warn", sent: "good" };
const retriable = ["stuck", "failed", "refused", "unrouted", "discarded"];
// What is listed: a tab, or else every event of a key.
let view = { status: "stuck" };

const kind = (event) => event.status === "pending" && { retry: "refused", predecessor: "held", time: "scheduled" }[event.waits_for] || event.status;
const badge = (name) => el("span", { className: `badge ${tones[name] ?? ""}` }, name);

function show(next) {
  view = next;
  $("#key").value = next.key ?? "";
  document.dispatchEvent(new Event("refresh"));
}

function buttons(name, filter, what) {
  const suffix = filter.ids ? "" : " all";
  return [
    retriable.includes(name) && actionButton({
      label: `Retry${suffix}`, path: "events/retry", body: filter, question: suffix && `Retry ${what}?`,
      done: (n) => `Put ${plural(n, "event")} back in line.`,
    }),
    !["sent", "discarded"].includes(name) && actionButton({
      label: `Discard${suffix}`, path: "events/discard", body: filter, tone: "bad",
      question: `Discard ${what}? A discarded event is not delivered, and those behind it on its key go ahead.`,
      done: (n) => `Discarded ${plural(n, "event")}.`,
    }),
  ];
}

function row(event) {
  return el("tr", {},
    el("td", {}, time(event.created_at)),
    el("td", {}, badge(kind(event))),
    el("td", {}, el("button", { className: "link", onclick: () => openDetail(event.id) }, event.type)),
    el("td", { title: event.key }, event.key),
    el("td", {}, number(event.attempts)),
    el("td", { className: "reason", title: event.last_error ?? "" }, event.last_error),
    el("td", {}, ...buttons(kind(event), { ids: [event.id] }, `this ${event.type} event`)),
  );
}

async function openDetail(id) {
  const e = await get(`events/${id}`).catch((error) => toast(error.message, "bad"));
  if (!e) return;
  const fields = {
    Id: e.id, Status: badge(kind(e)), Reason: e.last_error,
    "Held by": e.held_by && el("button", { className: "link", onclick: () => openDetail(e.held_by) }, e.held_by),
    Key: e.key, Exchange: e.exchange, "Replay through": e.replay_exchange, "Routing key": e.routing_key ?? e.type,
    Written: time(e.created_at), "Deliver at": time(e.deliver_at), "Next try": time(e.retry_at), Sent: time(e.sent_at),
    Headers: e.headers,
    Payload: `${plural(e.payload_size, "byte")} of ${e.content_type}${e.payload_bytes ? ", in base64" : ""}${e.truncated ? "; cut short here" : ""}`,
  };
  const dialog = $("#detail");
  dialog.replaceChildren(
    el("h2", {}, e.type),
    el("dl", {}, ...Object.entries(fields).flatMap(([name, value]) => value ? [el("dt", {}, name), el("dd", {}, value)] : [])),
    el("pre", {}, e.payload ?? e.payload_bytes),
    el("footer", {}, el("button", { onclick: () => dialog.close() }, "Close")),
  );
  dialog.showModal();
}

function drawList(asked, { events = [], more, error }) {
  draw($("#tabs"), asked.status ?? "", () => tabs.map((status) =>
    el("button", { ariaPressed: status === asked.status, onclick: () => show({ status }) }, status === "stuck" ? "All stuck" : status[0].toUpperCase() + status.slice(1))));
  draw($("#bulk"), events.length > 0 && asked.status || "", (status) =>
    status ? buttons(status, { statuses: [status] }, `every ${status} event, listed here or not`) : []);
  draw($("#events"), events.map(({ retry_at, ...shown }) => shown), (all) => all.map(row));
  $("table").hidden = !events.length;
  $("#events-note").textContent = error ?? (more ? `These are the first ${events.length}. relay events list shows more.` : events.length ? "" : "None.");
}

export async function refreshEvents({ access, status, health }) {
  const admin = access === "admin";
  $("#admin").hidden = !admin;
  $("#locked").hidden = admin;
  $("#locked").textContent = access === "locked"
    ? "Enter the admin token to see stuck events and their reasons, and to act on them."
    : "Set RELAY_ADMIN_TOKEN to see stuck events and act on them here. Until then, use relay events list --status stuck.";
  draw($("#reasons"), status?.reasons?.slice(0, 5) ?? [], (reasons) => reasons.map((r) =>
    el("li", {}, el("b", {}, (r.estimated ? "~" : "") + number(r.events)), badge(r.status === "pending" ? "refused" : r.status), el("span", {}, r.reason))));
  const asked = view;
  const list = admin && health.role ? await get(`events?${new URLSearchParams(asked)}`).catch((error) => ({ error: error.message })) : {};
  if (asked === view) drawList(asked, list);
}

$("#search").onsubmit = (submit) => {
  submit.preventDefault();
  show($("#key").value ? { key: $("#key").value } : { status: "stuck" });
};
