// Pause, pin and resume. The token lives only in its field, so it is gone when the page is.

import { byId, show } from "./dom.js";
import { count, plural } from "./format.js";
import { Refusal, request } from "./request.js";

const toastMs = 4000;

const actions = {
  pause: { verb: "Pause", done: "Paused", text: "The count stays as it is. Polling and alerts go on." },
  pin: { verb: "Pin", done: "Pinned", text: "The count is held here, whatever the queue does." },
  resume: { verb: "Resume", done: "Resumed", text: "The rules decide the count again." },
};

export function createControls(refresh) {
  const dialog = byId("override");
  const form = dialog.querySelector("form");
  const { replicas, for: length, token } = form.elements;
  const buttons = document.querySelectorAll("[data-action]");
  let pool, action, toastTimer;

  function open(chosen) {
    action = chosen;
    const { min, max } = pool.settings;
    show(byId("override-title"), `${actions[action].verb} ${pool.summary.pool}`);
    show(byId("override-text"), actions[action].text);
    show(byId("override-submit"), actions[action].verb);
    show(byId("replicas-label"), `Workers (min ${count(min)}, max ${count(max)})`);
    byId("replicas-field").hidden = replicas.disabled = action !== "pin";
    byId("for-field").hidden = action === "resume";
    replicas.value = pool.desired ?? "";
    showError("");
    dialog.showModal();
  }

  async function submit() {
    const name = pool.summary.pool;
    const body = {};
    if (action === "pin") body.replicas = replicas.valueAsNumber;
    if (action !== "resume" && length.value) body.for = length.value;
    const { warning } = await request(`v1/pools/${encodeURIComponent(name)}/${action}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${asBytes(token.value.trim())}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
    const done = `${actions[action].done} ${name}${action === "pin" ? ` at ${plural(body.replicas, "worker")}` : ""}.`;
    if (warning) {
      // A toast would be gone before this was read.
      showError(`${done} Warning: ${warning}`);
    } else {
      dialog.close();
      toast(done);
    }
    refresh();
  }

  function toast(text) {
    show(byId("toast"), text);
    byId("toast").hidden = false;
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => (byId("toast").hidden = true), toastMs);
  }

  for (const button of buttons) button.addEventListener("click", () => open(button.dataset.action));
  byId("override-cancel").addEventListener("click", () => dialog.close());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    byId("override-submit").disabled = true;
    try {
      await submit();
    } catch (error) {
      if (error.status === 401) token.select();
      showError(error instanceof Refusal ? error.message : `Lost the daemon (${error.message}). The change may not have been made: try again.`);
    } finally {
      byId("override-submit").disabled = false;
    }
  });

  return {
    close: () => dialog.close(),
    update(latest) {
      pool = latest;
      for (const button of buttons) {
        button.hidden = button.dataset.action === "resume" && !pool.explanation.override;
        button.disabled = pool.daemon.role === "standby";
      }
    },
  };
}

function showError(text) {
  show(byId("override-error"), text);
  byId("override-error").hidden = !text;
}

// A header holds bytes, one to a character, and the daemon compares UTF-8.
const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));
