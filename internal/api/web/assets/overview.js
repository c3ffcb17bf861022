// The list of pools. The daemon sorts, filters and cuts it, so a thousand cost no more to show than a hundred.

import { ageMeter, byId, el, pills, show } from "./dom.js";
import { count, plural } from "./format.js";

const pageRows = 100;
const toneNames = { alerting: "Alerting", warning: "Warning", held: "Held", unpolled: "Not polled", fine: "OK" };

export function overviewPage(refresh) {
  const search = byId("search");
  let tone = "";
  let limit = pageRows;

  const refilter = () => {
    limit = pageRows;
    refresh();
  };
  search.addEventListener("input", refilter);
  byId("tones").addEventListener("click", ({ target }) => {
    tone = target.closest("button")?.value ?? tone;
    refilter();
  });
  byId("more").addEventListener("click", () => {
    limit += 2 * pageRows;
    refresh();
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || byId("overview").hidden || event.target === search) return;
    event.preventDefault();
    search.focus();
  });

  function render({ total, by_tone: byTone, matched, rows, daemon }) {
    const headline = verdict(total, byTone, daemon);
    show(byId("verdict"), headline);

    const filter = (value, name, n) =>
      el("button", { type: "button", value, "data-key": value, class: value, "aria-pressed": value === tone }, name, el("b", null, count(n)));
    const offered = Object.keys(toneNames).filter((value) => byTone[value] || value === tone);
    show(byId("tones"), filter("", "All", total), offered.map((value) => filter(value, toneNames[value], byTone[value] ?? 0)));

    show(byId("rows"), rows.map(row));
    byId("no-rows").hidden = rows.length > 0;
    show(byId("no-rows"), total ? "No pool matches. Clear the search, or choose All." : "Add a pool to the configuration and reload qscaled.");
    byId("rest").hidden = rows.length === matched;
    show(byId("rest-text"), `Showing the worst ${count(rows.length)} of ${count(matched)}.`);
    return headline;
  }

  return { section: "overview", path: () => `dashboard/overview?${new URLSearchParams({ search: search.value, tone, limit })}`, render };
}

function verdict(total, { alerting = 0, warning = 0, held = 0, unpolled = 0 }, daemon) {
  const troubled = alerting + warning;
  const pools = plural(total, "pool");
  if (total === 0) return "No pools";
  if (daemon.role === "standby") return `Standing by for ${pools}`;
  if (troubled) return `${total > 1 ? `${count(troubled)} of ` : ""}${pools} ${troubled === 1 ? "needs" : "need"} attention`;
  if (unpolled) return `${count(unpolled)} of ${pools} not polled yet`;
  if (held) return `${count(held)} of ${pools} paused or pinned`;
  return total === 1 ? "The pool is fine" : `All ${pools} are fine`;
}

function row(pool) {
  const figure = (label, text) => el("td", { class: "number", "data-label": label }, text);
  return el("tr", { class: pool.tone, "data-key": pool.pool },
    el("td", "name",
      el("a", { href: `#/pools/${encodeURIComponent(pool.pool)}` }, pool.pool),
      pills(pool),
      el("p", "reason", pool.reason)),
    el("td", "age",
      el("b", pool.age_tone, pool.oldest_age),
      el("small", null, pool.age_goal),
      ageMeter(pool)),
    figure("Waiting", pool.waiting),
    figure("Workers", pool.workers),
    figure("Trend", pool.trend),
    figure("Drains in", pool.drain));
}
