// The list of pools. The daemon sorts, filters and cuts it, so a thousand cost no more to show than a hundred.

import { withQuery } from "./address.js";
import { byId, el, figure, show } from "./dom.js";
import { count, plural } from "./format.js";
import { createRows } from "./rows.js";

const pageRows = 100;
const toneNames = { alerting: "Alerting", warning: "Warning", held: "Held", unpolled: "Not polled", fine: "OK" };
const isTrouble = ({ tone }) => tone === "alerting" || tone === "warning";

export function overviewPage(refresh) {
  const search = byId("search");
  const rows = createRows();
  let filter = { search: "", tone: "", state: "", select: "", limit: pageRows };
  let last;

  const address = () => withQuery("#/", { ...filter, limit: filter.limit > pageRows && filter.limit });

  function choose(change) {
    filter = { ...filter, limit: pageRows, ...change };
    history.replaceState(history.state, "", address());
    refresh();
  }

  search.addEventListener("input", () => choose({ search: search.value }));
  search.addEventListener("keydown", (event) => {
    if (event.key !== "ArrowDown" && event.key !== "Enter") return;
    event.preventDefault();
    byId("rows").querySelector("a")?.focus();
  });
  byId("tones").addEventListener("click", ({ target }) => target.closest("button") && choose({ tone: target.closest("button").value, state: "" }));
  byId("state").addEventListener("change", ({ target }) => choose({ tone: "", state: target.value }));
  byId("label").addEventListener("change", ({ target }) => choose({ select: target.value }));
  byId("more").addEventListener("click", () => choose({ limit: filter.limit + 2 * pageRows }));
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || byId("overview").hidden || event.target === search) return;
    event.preventDefault();
    search.select();
  });

  const filterKey = () => JSON.stringify([filter.search, filter.tone, filter.state, filter.select]);
  let shownFilter;

  function render(reply) {
    const { total, matched } = reply;
    if (!reply.recalled) last = reply;
    if (shownFilter !== filterKey()) rows.release();
    shownFilter = filterKey();

    const headline = (reply.select ? `${reply.select}: ` : "") + verdict(reply);
    show(byId("verdict"), headline);
    showBudgets(reply.budgets ?? []);
    showFilters(reply, filter);
    const { held, left } = rows.update(reply.rows, reply.kept ?? [], filter.limit);
    const troubled = left.filter(isTrouble).length;
    show(byId("order"), held && "order held", troubled > 0 && el("b", "warning", `, ${count(troubled)} more in trouble`));

    byId("no-rows").hidden = byId("rows").children.length > 0;
    show(byId("no-rows"), total ? "No pool matches. Clear the search, or choose All." : reply.select ? "No pool has this label. Choose Any label." : reply.daemon.discovery ? "A pool appears here once a workload declares it." : "Add a pool to the configuration and reload qscaled.");
    byId("rest").hidden = reply.rows.length === matched;
    show(byId("rest-text"), `Showing the worst ${count(reply.rows.length)} of ${count(matched)}.`);
    return headline;
  }

  // With no daemon to ask, a filter narrows the rows that were last shown.
  function recall() {
    const matches = (row) => {
      const states = [row, ...(row.tags ?? [])];
      const labels = row.labels ?? [];
      return (filter.search.includes("=") ? labels.join() : row.pool).toLowerCase().includes(filter.search.trim().toLowerCase()) &&
        (!filter.select || filter.select.split(",").every((label) => labels.includes(label))) &&
        (!filter.state || states.some(({ state }) => state === filter.state)) &&
        (!filter.tone || row.tone === filter.tone || (filter.tone === "held" && states.some(({ state }) => state === "paused" || state === "pinned")));
    };
    const left = last.rows.filter(matches);
    return { ...last, recalled: true, rows: left, matched: left.length < last.rows.length ? left.length : last.matched };
  }

  return {
    section: "overview",
    address,
    render,
    open({ params }) {
      filter = { search: params.search ?? "", tone: params.tone ?? "", state: params.state ?? "", select: params.select ?? "", limit: Math.max(pageRows, parseInt(params.limit) || 0) };
      search.value = filter.search;
      rows.release();
    },
    path: () => `dashboard/overview?${new URLSearchParams([...Object.entries(filter), ...rows.kept().map((name) => ["keep", name])])}`,
    last: () => last && recall(),
    lastRow(name) {
      const summary = last?.rows.find(({ pool }) => pool === name);
      return summary && { summary, daemon: last.daemon, notices: last.notices, received: last.received };
    },
  };
}

function showBudgets(budgets) {
  byId("budgets").hidden = budgets.length === 0;
  show(byId("budgets"), budgets.map(({ label, share, holders, ...line }) => figure({ ...line, label: `Budget ${label}` }, [
    el("progress", { class: line.tone ?? "fine", max: 1, value: Math.min(1, share), "aria-hidden": true }),
    el("small", "quiet", holders),
  ])));
}

function showFilters({ total, by_tone: byTone, by_state: byState, by_label: byLabel }, { tone, state, select }) {
  const button = (value, name, n) =>
    el("button", { type: "button", value, "data-key": value, class: value, "aria-pressed": value === tone && !state }, name, el("b", null, count(n)));
  const offered = Object.keys(toneNames).filter((value) => byTone[value] || value === tone);
  show(byId("tones"), button("", "All", total), offered.map((value) => button(value, toneNames[value], byTone[value] ?? 0)));
  showMenu(byId("state"), "Any state", byState, state);
  showMenu(byId("label"), "Any label", select ? { [select]: total, ...byLabel } : byLabel, select);
  byId("label").hidden = byId("label").options.length < 2;
}

function showMenu(menu, any, counts, chosen) {
  // A browser closes an open menu, or moves its highlight, if the options change.
  if (menu === document.activeElement) return;
  const values = [...new Set([...Object.keys(counts), chosen])].filter(Boolean).sort();
  show(menu, el("option", { value: "" }, any), values.map((value) => el("option", { value }, `${value} (${count(counts[value] ?? 0)})`)));
  menu.value = chosen;
}

function verdict({ total, by_tone: { alerting = 0, warning = 0, held = 0, unpolled = 0 }, daemon }) {
  const troubled = alerting + warning;
  const pools = plural(total, "pool");
  if (!troubled && daemon.discovery?.some((place) => place.error || place.turned_empty || place.refused)) return "Discovery needs attention";
  if (total === 0) return "No pools";
  if (daemon.role === "standby") return `Standing by for ${pools}`;
  if (troubled) return `${total > 1 ? `${count(troubled)} of ` : ""}${pools} ${troubled === 1 ? "needs" : "need"} attention`;
  if (unpolled) return `${count(unpolled)} of ${pools} not polled yet`;
  if (held) return `${count(held)} of ${pools} paused or pinned`;
  return total === 1 ? "The pool is fine" : `All ${pools} are fine`;
}
