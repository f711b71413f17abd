import { toast } from "./actions.js";
import { get, hasToken, setToken } from "./api.js";
import { Chart } from "./chart.js";
import { $, duration } from "./dom.js";
import { refreshEvents } from "./events.js";
import { drawPicture } from "./picture.js";
import { drawSummary, drawVerdict } from "./summary.js";

const pause = 2000;
const rate = new Chart($("#rate"), new Intl.NumberFormat("en", { notation: "compact" }).format);
const lag = new Chart($("#lag"), duration, (peak) => [86400, 3600, 60].find((size) => peak >= 4 * size) ?? 1);
let deadLetters = 0, timer, running = false, again = false;

function drawAccess(access) {
  if (access === "locked" && hasToken()) {
    setToken("");
    toast("That is not this relay's RELAY_ADMIN_TOKEN.", "bad");
  }
  $("#unlock").hidden = access !== "locked";
  $("#lock").hidden = access !== "admin";
}

async function load() {
  const overview = await get("status");
  document.body.className = overview.health.role ? "" : "no-outbox";
  drawSummary(overview, deadLetters);
  if (!again) drawAccess(overview.access);
  if (overview.status) {
    rate.add(overview.status.sent_per_second);
    lag.add(overview.status.oldest_pending_age_seconds);
  }
  const [picture] = await Promise.all([get("queues"), refreshEvents(overview)]);
  deadLetters = picture.queues.reduce((sum, queue) => sum + (queue.dlq?.messages ?? 0), 0);
  drawSummary(overview, deadLetters);
  drawPicture(picture, overview.access === "admin");
}

// refresh runs one load at a time, and none while the tab is hidden.
async function refresh() {
  clearTimeout(timer);
  again = running;
  if (running || document.hidden) return;
  running = true;
  await load().catch((error) => {
    document.body.classList.add("offline");
    drawVerdict("bad", "The relay does not answer", `The figures below are old. ${error.message}`);
  });
  running = false;
  timer = setTimeout(refresh, again ? 0 : pause);
}

$("#unlock").onsubmit = (submit) => {
  submit.preventDefault();
  setToken($("#token").value.trim());
  $("#token").value = "";
  refresh();
};
$("#lock").onclick = () => {
  setToken("");
  location.reload();
};
document.addEventListener("refresh", refresh);
document.addEventListener("visibilitychange", refresh);
refresh();
