// A pool's history: the range that the address asks for, the buttons that change it, and the reading of it.

import { poolAddress, withQuery } from "./address.js";
import { createCharts } from "./charts.js";
import { byId, el, show } from "./dom.js";
import { createEventList } from "./events.js";
import { duration, epochSeconds, period, plural, timestamp } from "./format.js";
import { Refusal, request } from "./request.js";

const usualRange = "1h";
const shortestSpan = 30;
const rangesRemembered = 20;
// A range is read again once it has moved by about half a pixel, and at least this often.
const slowestRefreshSeconds = 30;
const stepsAcross = 2400;

export function createTimeline() {
  const events = createEventList(zoom);
  const charts = createCharts(zoom, (span) => events.open(name, span));
  const replies = new Map();
  let name, params, settings, frame, asking, failure;

  const path = () => withQuery("dashboard/timeline", { name, since: params.since, until: params.until });

  function go(range) {
    location.hash = poolAddress(name, range);
  }

  function zoom(from, to) {
    const margin = Math.max(0, shortestSpan - (to - from)) / 2;
    go({ since: timestamp(Math.floor(from - margin)), until: timestamp(Math.ceil(to + margin)) });
  }

  // A range that reaches the present goes back to following it.
  function move(shift, stretch) {
    const span = Math.max(shortestSpan, Math.round((frame.to - frame.from) * stretch));
    const to = (frame.from + frame.to + span) / 2 + shift * span;
    if (to >= frame.now || (!params.until && !shift)) go({ since: lengthText(span) });
    else zoom(to - span, to);
  }

  async function load() {
    const asked = (asking = path());
    const outcome = await request(asked).catch((error) => error);
    if (asking === asked) asking = undefined;
    if (asked !== path()) return;
    failure = outcome instanceof Error ? outcome : undefined;
    if (!failure) {
      replies.delete(asked);
      replies.set(asked, { ...outcome, received: Date.now() });
      if (replies.size > rangesRemembered) replies.delete(replies.keys().next().value);
    }
    draw();
  }

  function isDue(reply) {
    if (!reply || reply.errors) return true;
    const span = epochSeconds(reply.until) - epochSeconds(reply.since);
    return (Date.now() - reply.received) / 1000 >= Math.min(slowestRefreshSeconds, span / stepsAcross);
  }

  function draw() {
    const reply = replies.get(path());
    const failed = failure && (failure instanceof Refusal || !reply) ? [`This range cannot be shown: ${failure.message}.`] : [];
    show(byId("history-errors"), [...failed, ...(reply?.errors ?? [])].map((text) => el("p", "notice warning", text)));
    // The last range stays, dimmed, until the next has come, so that the page does not jump.
    byId("charts").classList.toggle("waiting", !reply);
    byId("charts").inert = !reply;
    if (!reply && (failure || frame?.name !== name)) {
      frame = undefined;
      byId("charts").hidden = byId("range-tools").hidden = true;
    }
    if (!reply || !settings) return;

    const [now, from, to] = [reply.now, reply.since, reply.until].map(epochSeconds);
    frame = { name, now, from, to };
    byId("charts").hidden = byId("range-tools").hidden = false;
    show(byId("range-text"), period(frame.from, params.until ? to : undefined, now), reply.series.step >= 60 && ` · peaks of each ${duration(reply.series.step)}`);
    const total = [...reply.changes, ...reply.others].reduce((sum, { count }) => sum + count, 0);
    show(byId("all-events"), plural(total, "event"));
    byId("all-events").setAttribute("aria-disabled", total === 0);
    byId("later").setAttribute("aria-disabled", !params.until);
    charts.update({ ...reply, ...frame, settings });
  }

  byId("ranges").addEventListener("click", ({ target }) => target.value && go({ since: target.textContent }));
  const tools = {
    earlier: () => move(-0.5, 1),
    later: () => move(0.5, 1),
    "zoom-in": () => move(0, 0.5),
    "zoom-out": () => move(0, 2),
    "all-events": () => events.open(name, frame),
  };
  for (const [id, act] of Object.entries(tools)) {
    // Until the range in the address has come, the frame is still the one before it.
    byId(id).addEventListener("click", () => replies.has(path()) && byId(id).getAttribute("aria-disabled") !== "true" && act());
  }

  return {
    open(address) {
      if (address.pool !== name) settings = undefined;
      ({ pool: name, params } = address);
      failure = undefined;
      charts.hideTip();
      const chosen = !params.until && (params.since ?? usualRange);
      for (const button of byId("ranges").children) button.setAttribute("aria-pressed", button.textContent === chosen);
      draw();
      load();
    },
    update(pool) {
      settings = pool.settings;
      draw();
      if (asking !== path() && isDue(replies.get(path()))) load();
    },
  };
}

function lengthText(seconds) {
  if (seconds > 86400 && seconds % 86400 === 0) return `${seconds / 86400}d`;
  if (seconds % 3600 === 0) return `${seconds / 3600}h`;
  return seconds % 60 === 0 ? `${seconds / 60}m` : `${seconds}s`;
}
