// The report, for all pools or one. It can take seconds to work out, so it is read when asked for and not on every refresh.

import { poolAddress, withQuery } from "./address.js";
import { byId, el, figure, show } from "./dom.js";
import { count, epochSeconds, moment, period, timestamp } from "./format.js";
import { Refusal, request } from "./request.js";

const usualRange = "7d";
const pageRows = 100;
const timeoutMs = 120000;
// Coming back to a report this soon shows the same one.
const freshMs = 60000;
// An episode's chart shows at least this many seconds on each side.
const leastMargin = 120;

export function reportPage() {
  let params, limit, loaded, failure, asking, daemon;

  const path = () => withQuery("dashboard/report", { pool: params.pool, since: params.since, until: params.until });
  const report = () => loaded?.path === path() && loaded.report;

  async function load() {
    asking?.abort();
    const asked = (asking = new AbortController());
    const wanted = path();
    failure = undefined;
    draw();
    const outcome = await request(wanted, { signal: asked.signal, timeoutMs }).catch((error) => error);
    if (asking !== asked) return;
    asking = undefined;
    if (outcome instanceof Error) failure = outcome;
    else loaded = { path: wanted, report: outcome, received: Date.now() };
    draw();
  }

  function draw() {
    const shown = report();
    const { pool, since, until } = params;
    show(byId("report-title"), pool ? ["Report on ", el("a", { href: poolAddress(pool, { since: since ?? usualRange, until }) }, pool)] : "Report on all pools");
    const chosen = !until && (since ?? usualRange);
    for (const button of byId("periods").children) button.setAttribute("aria-pressed", button.value === chosen);
    byId("report-error").hidden = !failure;
    show(byId("report-error"), failure && `The report cannot be shown: ${failure.message}.`);
    byId("report-body").hidden = !shown?.pools?.length;
    const now = epochSeconds(daemon?.time ?? shown?.until);
    if (byId("report-body").hidden) {
      show(byId("report-period"), asking ? "Working it out." : shown && "There are no pools to report on.");
      return;
    }

    show(byId("report-period"), period(epochSeconds(shown.since), epochSeconds(shown.until), now),
      pool && [" · ", el("a", { href: withQuery("#/report", { since, until }) }, "Report on all pools")]);
    show(byId("report-totals"), shown.totals.map((line) => figure(line)));
    const pools = shown.pools.slice(0, limit);
    const link = (name) => (pool ? name : el("a", { href: withQuery("#/report", { pool: name, since, until }) }, name));
    const row = (name, cells, tone) =>
      el("tr", tone, el("th", { scope: "row" }, name), cells.map((text, i) => el("td", { "data-label": shown.headings[i] }, text)));
    show(byId("report-table"),
      el("thead", null, el("tr", null, ["Pool", ...shown.headings].map((text) => el("th", { scope: "col" }, text)))),
      el("tbody", null, pools.map((each) => row(link(each.pool), each.cells, each.tone))),
      shown.pools.length > 1 && el("tfoot", null, row("Total", shown.total)));
    byId("report-rest").hidden = pools.length === shown.pools.length;
    show(byId("report-rest-text"), `Showing the worst ${count(pools.length)} of ${count(shown.pools.length)}.`);
    show(byId("report-findings"), pools.filter(({ sections }) => sections?.length).map((each) =>
      el("div", "card", !pool && el("h2", "pool-name", link(each.pool)), each.sections.map((section) => findings(each.pool, section, now)))));
    show(byId("report-notes"), shown.notes.map((note) => el("p", null, note)));
  }

  byId("periods").addEventListener("click", ({ target }) => {
    if (target.getAttribute("aria-pressed") === "true") load();
    else if (target.value) location.hash = withQuery("#/report", { pool: params.pool, since: target.value });
  });
  byId("report-more").addEventListener("click", () => {
    limit += 2 * pageRows;
    draw();
  });

  return {
    section: "report",
    open(address) {
      params = address.params;
      if (report() && Date.now() - loaded.received < freshMs) {
        asking?.abort();
        asking = failure = undefined;
        draw();
      } else {
        limit = pageRows;
        load();
      }
    },
    // This keeps the notices, and the sign that the daemon is there, up to date.
    path: () => "dashboard/overview?limit=1",
    last: () => report() && { notices: [], received: loaded.received, recalled: true },
    render(reply) {
      daemon = reply.daemon ?? daemon;
      if (failure && !(failure instanceof Refusal) && !reply.recalled) load();
      return params.pool ? `Report on ${params.pool}` : "Report";
    },
  };
}

function findings(pool, { title, lines }, now) {
  const chartOf = (from, to) => {
    const margin = Math.max(leastMargin, (to - from) / 2);
    return poolAddress(pool, { since: timestamp(Math.floor(from - margin)), until: timestamp(Math.ceil(Math.min(to + margin, now))) });
  };
  return el("div", "findings", el("h3", null, title), el("dl", null, lines.map(({ label, text, tone, at, end }) =>
    el("div", tone,
      el("dt", null, at && [el("a", { href: chartOf(epochSeconds(at), epochSeconds(end)), title: "See it on the charts" }, moment(epochSeconds(at), now, false)), " "], label),
      el("dd", null, text)))));
}
