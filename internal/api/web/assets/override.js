// Pause, pin and resume. The token lives only in its field, so it is gone when the page is.

import { byId, show } from "./dom.js";
import { count, epochSeconds, moment, plural } from "./format.js";
import { Refusal, request } from "./request.js";

const toastMs = 4000;
const warningToastMs = 20000;
const usualLength = "1h";

const actions = {
  pause: { verb: "Pause", done: "Paused", text: "The count stays as it is. Polling and alerts go on." },
  pin: { verb: "Pin", done: "Pinned", text: "The count is held here, whatever the queue does." },
  resume: { verb: "Resume", done: "Resumed", text: "The rules decide the count again." },
};

export function createControls(refresh) {
  const dialog = byId("override");
  const form = dialog.querySelector("form");
  const { replicas, for: length, reason, token } = form.elements;
  const buttons = document.querySelectorAll("[data-action]");
  const asNow = byId("as-now");
  // opening is a new object each time the dialog opens, so that a late reply can tell that it is not the one that asked.
  let pool, opening, toastTimer;

  function open(action) {
    const { override, settings: { min, max } } = pool;
    opening = { action, name: pool.summary.pool, until: override?.until && epochSeconds(override.until) };
    show(byId("override-title"), `${actions[action].verb} ${opening.name}`);
    show(byId("override-text"), actions[action].text);
    show(byId("override-submit"), actions[action].verb);
    show(byId("replicas-label"), `Workers (min ${count(min)}, max ${count(max)})`);
    byId("replicas-field").hidden = replicas.disabled = action !== "pin";
    byId("for-field").hidden = action === "resume";
    byId("override-submit").disabled = false;
    const workers = override?.pin ?? pool.desired;
    replicas.value = workers === null ? "" : Math.max(min, Math.min(workers, max));
    asNow.hidden = asNow.disabled = !opening.until;
    show(asNow, opening.until && `Until ${moment(opening.until, daemonNow())}, as now`);
    length.value = opening.until ? asNow.value : override ? "" : usualLength;
    reason.value = "";
    showError("");
    dialog.showModal();
  }

  // The browser's own clock may be wrong.
  const daemonNow = () => epochSeconds(pool.daemon.time) + (Date.now() - pool.received) / 1000;

  function requestBody({ action, until }) {
    const body = {};
    if (action === "pin") body.replicas = replicas.valueAsNumber;
    if (action !== "resume" && length.value) body.for = length.value === asNow.value ? `${Math.max(1, Math.round(until - daemonNow()))}s` : length.value;
    if (reason.value.trim()) body.reason = reason.value.trim();
    return body;
  }

  async function submit(asked) {
    const { action, name } = asked;
    const body = requestBody(asked);
    byId("override-submit").disabled = true;
    const outcome = await request(`v1/pools/${encodeURIComponent(name)}/${action}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${asBytes(token.value.trim())}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
    }).catch((error) => error);

    const done = `${actions[action].done} ${name}${action === "pin" ? ` at ${plural(body.replicas, "worker")}` : ""}.`;
    const failed = outcome instanceof Error;
    const problem = failed ? explain(outcome) : outcome.warning && `${done} Warning: ${outcome.warning}`;
    if (asked !== opening || !dialog.open) {
      toast(failed ? `${actions[action].verb} ${name}: ${problem}` : problem || done, problem ? warningToastMs : toastMs);
    } else if (problem) {
      // A toast would be gone before this was read.
      showError(problem);
      byId("override-submit").disabled = false;
      if (outcome.status === 401 || outcome.status === 403) token.select();
    } else {
      dialog.close();
      toast(done, toastMs);
    }
    refresh();
  }

  function toast(text, ms) {
    show(byId("toast"), text);
    byId("toast").hidden = false;
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => (byId("toast").hidden = true), ms);
  }

  for (const button of buttons) button.addEventListener("click", () => open(button.dataset.action));
  byId("override-cancel").addEventListener("click", () => dialog.close());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit(opening);
  });

  return {
    update(latest) {
      pool = latest;
      for (const button of buttons) {
        const hide = button.dataset.action === "resume" && !pool.override;
        if (hide && button === document.activeElement) button.nextElementSibling.focus();
        button.hidden = hide;
        button.disabled = pool.daemon.role === "standby" || !pool.settings;
      }
    },
  };
}

const explain = (error) =>
  error instanceof Refusal ? error.message : `Lost the daemon (${error.message}). The change may not have been made: try again.`;

function showError(text) {
  show(byId("override-error"), text);
  byId("override-error").hidden = !text;
}

// A header holds bytes, one to a character, and the daemon compares UTF-8.
const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));
