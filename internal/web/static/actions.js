import { post } from "./api.js";
import { $, el } from "./dom.js";

let toastTimer;

export function toast(text, tone) {
  Object.assign($("#toast"), { textContent: text, className: tone, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => { $("#toast").hidden = true; }, tone === "bad" ? 20_000 : 5000);
}

function confirmed(question, label, tone) {
  const dialog = $("#confirm");
  return new Promise((resolve) => {
    const answer = (yes) => () => { resolve(yes); dialog.close(); };
    dialog.oncancel = answer(false);
    dialog.replaceChildren(
      el("p", {}, question),
      el("footer", {}, el("button", { onclick: answer(false) }, "Cancel"), el("button", { className: `yes ${tone}`, onclick: answer(true) }, label)),
    );
    dialog.showModal();
  });
}

// actionButton posts body to path, after asking question if there is one, and reports the count through done.
export function actionButton({ label, path, body, question, done, tone = "" }) {
  const button = el("button", { className: tone }, label);
  button.onclick = async () => {
    if (question && !await confirmed(question, label, tone)) return;
    button.disabled = true;
    try {
      const { changed, skipped } = await post(path, body);
      toast(skipped?.join(" ") ?? done(changed), skipped ? "warn" : "good");
    } catch (error) {
      toast(error.message, "bad");
    }
    button.disabled = false;
    document.dispatchEvent(new Event("refresh"));
  };
  return button;
}
