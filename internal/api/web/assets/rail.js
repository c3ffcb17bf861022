// A row of marks above a chart. It is one stop for Tab, and the arrow keys move along it.

import { el, show } from "./dom.js";
import { compact, moment, plural } from "./format.js";

// Events closer than this many pixels share a mark, so that a finger can hit it.
export const markWidth = 26;
// In a cluster, the first of these that is present gives the mark its look.
const mostTelling = ["alert", "override", "outside", "resumed", "daemon"];

export function createRail(lane, label) {
  const element = el("div", { class: "rail", role: "toolbar", "aria-label": label });
  let clusters = [];

  element.addEventListener("keydown", (event) => {
    const { previousSibling, nextSibling } = event.target;
    const to = { ArrowLeft: previousSibling, ArrowRight: nextSibling, Home: element.firstChild, End: element.lastChild }[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    to?.focus();
  });
  element.addEventListener("focusin", ({ target }) => {
    for (const button of element.children) button.tabIndex = button === target ? 0 : -1;
  });

  const clusterOf = (button) => clusters[[...element.children].indexOf(button)];
  // A cluster is found by a time within it, since it slides and regroups as time passes.
  const holding = (at) => clusters.find(({ from, to }) => from <= at && at <= to);

  return {
    element,
    clusterOf,
    holding,
    near: (x) => clusters.find((cluster) => Math.abs(cluster.x - x) < markWidth / 3),
    draw(slots, xOf, now) {
      const focused = clusterOf(document.activeElement);
      clusters = [];
      for (const slot of slots) {
        const [from, to] = [slot.first / 1000, slot.last / 1000];
        if (!clusters.length || xOf(from) - clusters.at(-1).x >= markWidth) clusters.push({ lane, now, x: xOf(from), from, count: 0, symbols: [], latest: [] });
        const cluster = clusters.at(-1);
        Object.assign(cluster, { to, count: cluster.count + slot.count, symbols: [...cluster.symbols, ...slot.symbols], latest: [...cluster.latest, ...slot.latest] });
      }
      const stop = (focused && (holding(focused.from) ?? clusters[0])) ?? clusters.at(-1);
      show(element, clusters.map((cluster) => button(cluster, cluster === stop)));
      clusters.forEach(({ x }, i) => (element.children[i].style.left = `${x}px`));
      if (focused) element.children[clusters.indexOf(stop)]?.focus({ preventScroll: true });
    },
  };
}

function button({ from, now, count, symbols, latest }, isStop) {
  const symbol = mostTelling.find((name) => symbols.includes(name)) ?? (new Set(symbols).size === 1 ? symbols[0] : "mixed");
  const label = `${moment(from, now)}: ${count > 1 ? plural(count, "event") : latest[0].title}`;
  return el("button",
    { type: "button", class: `marker ${symbol}`, tabindex: isStop ? 0 : -1, "aria-label": label, "aria-describedby": "tip", "aria-haspopup": "dialog" },
    count > 1 && compact(count));
}
