// The list of events that opens from a mark on the charts.

import { withQuery } from "./address.js";
import { byId, el, show } from "./dom.js";
import { count, epochSeconds, moment, period, plural } from "./format.js";
import { request } from "./request.js";

const pageEvents = 100;
// Zooming to some events shows this much more on each side, as a share of the time they cover.
const zoomMargin = 0.25;

export const describeMark = ({ time, symbol, title, text, detail = [] }, now, inFull) =>
  el("div", "change",
    el("b", `symbol ${symbol}`, title),
    el("time", { datetime: time }, moment(epochSeconds(time), now)),
    text && el("p", null, text),
    (inFull || symbol === "override" || symbol === "resumed") && detail.map((line) => el("p", "quiet", line)));

export function createEventList(zoom) {
  const dialog = byId("events");
  let shown;

  async function load(wanted) {
    shown = wanted;
    const { name, from, to, now, lane, limit } = wanted;
    // Times are cut to the millisecond, so the range ends just after the last.
    const [since, until] = [from * 1000, to * 1000 + 1].map((ms) => new Date(Math.round(ms)).toISOString());
    const outcome = await request(withQuery("dashboard/marks", { name, since, until, lane, limit })).catch((error) => error);
    if (shown !== wanted) return;
    const failed = outcome instanceof Error;
    const marks = failed ? (wanted.latest ?? []) : outcome.marks;
    const earlier = failed ? 0 : outcome.total - marks.length;
    if (!failed) show(byId("events-title"), plural(outcome.total, lane === "changes" ? "change" : "event"));
    show(byId("events-list"),
      failed && el("p", "notice warning", `The full list cannot be read: ${outcome.message}.`),
      marks.toReversed().map((mark) => describeMark(mark, now, true)));
    if (!earlier && document.activeElement === byId("events-more")) byId("events-list").focus();
    byId("events-more").hidden = !earlier;
    show(byId("events-more"), `Show earlier (${count(earlier)})`);
  }

  byId("events-more").addEventListener("click", () => load({ ...shown, limit: shown.limit + 5 * pageEvents }));
  byId("events-close").addEventListener("click", () => dialog.close());
  byId("events-zoom").addEventListener("click", () => {
    const margin = Math.max(zoomMargin * (shown.to - shown.from), 60);
    dialog.close();
    zoom(shown.from - margin, Math.min(shown.to + margin, shown.now));
  });
  dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());

  return {
    open(name, span) {
      show(byId("events-title"), "Events");
      show(byId("events-period"), period(span.from, span.to, span.now), ", newest first");
      show(byId("events-list"), el("p", "quiet", "Loading."));
      byId("events-more").hidden = true;
      byId("events-zoom").hidden = !span.lane;
      dialog.showModal();
      load({ ...span, name, limit: pageEvents });
    },
  };
}
