// The rows of the list of pools. While a reader points at them or has focus in them, their figures move and they do not.

import { poolAddress } from "./address.js";
import { ageMeter, byId, el, pills, show } from "./dom.js";

// A finger cannot hover, so a touch holds the rows for a while.
const touchHoldMs = 5000;
// The names of the rows in view go in a request's address, which proxies limit.
const mostKept = 40;

export function createRows() {
  const body = byId("rows");
  let shown = [];
  let pointed = false;
  let touchedAt = 0;

  const isHeld = () => body.checkVisibility() && (pointed || body.matches(":focus-within") || Date.now() - touchedAt < touchHoldMs);

  body.addEventListener("pointerover", ({ pointerType }) => (pointerType === "touch" ? (touchedAt = Date.now()) : (pointed = true)));
  body.addEventListener("pointerleave", () => (pointed = false));
  body.addEventListener("keydown", (event) => {
    const from = event.target.closest("tr");
    const to = { ArrowDown: from.nextElementSibling, ArrowUp: from.previousElementSibling, Home: body.firstChild, End: body.lastChild }[event.key];
    if (event.key === "Escape") event.target.blur();
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    (to?.querySelector("a") ?? (event.key === "ArrowUp" ? byId("search") : event.target)).focus();
  });

  return {
    // release lets the next update put the rows in order, held or not.
    release: () => (shown = []),

    // kept names the held rows in view. They need figures even if they are no longer among the worst.
    kept() {
      if (!isHeld() || !shown.length) return [];
      const inView = (tr) => {
        const { top, bottom } = tr.getBoundingClientRect();
        return bottom > 0 && top < innerHeight;
      };
      return [...body.children].filter(inView).slice(0, mostKept).map((tr) => tr.dataset.key);
    },

    // update returns the pools that the hold keeps out of the list.
    update(rows, kept, limit) {
      const held = isHeld() && shown.length > 0;
      // A reason that gains or loses a line would move every row below it.
      const heights = [...body.children].map((tr) => (held ? `${tr.getBoundingClientRect().height}px` : ""));
      heights.forEach((height, i) => (body.children[i].style.height = height));

      const before = new Set(shown.map(({ pool }) => pool));
      const joining = held ? rows.filter(({ pool }) => !before.has(pool)) : [];
      const fresh = new Map([...rows, ...kept].map((summary) => [summary.pool, summary]));
      const room = Math.max(0, limit - shown.length);
      shown = held ? [...shown.map((old) => fresh.get(old.pool) ?? { ...old, outdated: true }), ...joining.slice(0, room)] : rows;
      show(body, shown.map(row));
      return { held, left: joining.slice(room) };
    },
  };
}

function row(pool) {
  const figure = (label, text) => el("td", { class: "number", "data-label": label }, text);
  return el("tr", { class: pool.outdated ? "outdated" : pool.tone, "data-key": pool.pool },
    el("td", "name",
      el("a", { href: poolAddress(pool.pool) }, pool.pool),
      pills(pool),
      (pool.labels ?? []).map((label) => el("span", "label", label)),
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
