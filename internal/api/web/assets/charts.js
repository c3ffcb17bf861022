// Stacks the panels on one time axis, with one cursor and one tip for mouse, finger and keyboard.

import { byId, el, show } from "./dom.js";
import { clock, count, epochSeconds } from "./format.js";
import { panelsFor } from "./panels.js";
import { axisWidth, createPlot, rightPadding } from "./plot.js";

const shortestSpan = 60;
// Changes closer than this many pixels share a marker, so that a finger can hit it.
const markerWidth = 24;
const changesInTip = 4;

export function createCharts() {
  const root = byId("charts");
  const darkScheme = matchMedia("(prefers-color-scheme: dark)");
  const rail = el("div", "rail");
  let range = 3600;
  let pool, frame, layout, pointer;
  let panels = [];
  let plots = [];
  let markers = [];

  const plotWidth = () => root.clientWidth - axisWidth - rightPadding;
  const xOf = (at) => axisWidth + (plotWidth() * (at - frame.from)) / (frame.to - frame.from);
  const timeAt = (x) => frame.from + ((x - axisWidth) / plotWidth()) * (frame.to - frame.from);

  function draw() {
    if (!pool || !root.clientWidth) return;
    const now = epochSeconds(pool.daemon.time);
    const times = pool.series.time ?? [];
    const from = Math.max(now - range, Math.min(times[0] ?? now, now - shortestSpan));
    const changes = pool.changes.map((change) => ({ ...change, at: epochSeconds(change.time) })).filter(({ at }) => at >= from && at <= now);
    frame = { from, to: now, changes };
    panels = panelsFor(pool);

    const wanted = JSON.stringify([panels, root.clientWidth, darkScheme.matches]);
    if (wanted !== layout) build();
    layout = wanted;
    panels.forEach((panel, i) => {
      const columns = panel.lines.map(({ column }) => pool.series[column] ?? []);
      plots[i].setData([times, ...columns]);
      plots[i].root.classList.toggle("blank", !columns.some((values) => values.some((value, j) => value !== null && times[j] >= from)));
    });
    drawMarkers();
    drawTip();
  }

  function build() {
    plots.forEach((plot) => plot.destroy());
    byId("panels").replaceChildren();
    plots = panels.map((panel, i) => {
      const keys = panel.lines.length > 1 && panel.lines.map(({ name, color }) => el("span", `key ${color}-line`, name));
      const guides = panel.guides.map(({ name, color }) => el("span", `key guide ${color}-line`, name));
      const box = el("div", "panel", el("h3", null, panel.title, keys, guides), panel.marksChanges && rail);
      byId("panels").append(box);
      return createPlot(box, panel, root.clientWidth, i === panels.length - 1, () => frame);
    });
  }

  function drawMarkers() {
    markers = [];
    for (const change of frame.changes) {
      const x = xOf(change.at);
      if (markers.length && x - markers.at(-1).x < markerWidth) markers.at(-1).changes.push(change);
      else markers.push({ x, changes: [change] });
    }
    show(rail, markers.map(({ changes }) => {
      const kinds = new Set(changes.map(kindOf));
      const kind = kinds.size === 1 ? [...kinds][0] : "mixed";
      const label = changes.map((change) => `${clock(change.at)} ${describe(change)}`).join("; ");
      return el("button", { type: "button", class: `marker ${kind}`, "aria-label": label, "aria-describedby": "tip" }, changes.length > 1 && count(changes.length));
    }));
    markers.forEach(({ x }, i) => (rail.children[i].style.left = `${x}px`));
  }

  // A marker holds the tip by its first change, since it slides left as time passes.
  function pointedMarker() {
    if (pointer.changeAt) return markers.find(({ changes }) => changes.some(({ at }) => at === pointer.changeAt));
    return markers.find(({ changes }) => changes.some(({ at }) => Math.abs(xOf(at) - pointer.x) < markerWidth / 3));
  }

  function drawTip() {
    const marker = pointer && pointedMarker();
    const x = pointer?.changeAt ? marker?.x : pointer?.x;
    const visible = x >= axisWidth && x <= axisWidth + plotWidth();
    const tip = byId("tip");
    tip.hidden = byId("cursor").hidden = !visible;
    if (!visible) return;

    const changes = marker?.changes ?? [];
    show(tip,
      !pointer.changeAt && readingsAt(timeAt(x)),
      changes.length > changesInTip && el("p", "quiet", `${count(changes.length - changesInTip)} earlier changes, then:`),
      changes.slice(-changesInTip).map((change) =>
        el("div", "change", el("b", null, describe(change)), el("time", null, clock(change.at)), el("p", null, change.reason))));

    const gap = 14;
    const left = x > root.clientWidth / 2 ? x - gap - tip.offsetWidth : x + gap;
    tip.style.left = `${Math.max(0, Math.min(left, root.clientWidth - tip.offsetWidth))}px`;
    tip.style.top = `${pointer.y > tip.offsetHeight + gap ? pointer.y - tip.offsetHeight - gap : pointer.y + 2 * gap}px`;
    byId("cursor").style.left = `${x}px`;
  }

  function readingsAt(at) {
    const times = pool.series.time ?? [];
    const nearest = times.reduce((best, time, i) => (Math.abs(time - at) < Math.abs(times[best] - at) ? i : best), 0);
    const close = Math.abs(times[nearest] - at) <= 1.5 * pool.series.step;
    const rows = panels.flatMap(({ lines, format }) => lines.map(({ column, name, color }) => {
      const value = close ? pool.series[column][nearest] : null;
      return el("p", "reading", el("span", `key ${color}-line`, name), el("b", null, value === null ? "unknown" : format(value)));
    }));
    return [el("time", null, clock(close ? times[nearest] : at)), rows];
  }

  function point({ target, clientX, clientY }) {
    const box = root.getBoundingClientRect();
    const marker = markers[[...rail.children].indexOf(target)];
    if (marker) pointer = { changeAt: marker.changes[0].at, y: rail.getBoundingClientRect().top - box.top };
    else pointer = { x: clientX - box.left, y: clientY - box.top };
    drawTip();
  }

  function hideTip() {
    pointer = undefined;
    drawTip();
  }

  for (const type of ["pointermove", "pointerdown", "focusin", "click"]) root.addEventListener(type, point);
  root.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || hideTip());
  root.addEventListener("pointercancel", hideTip);
  root.addEventListener("focusout", hideTip);
  addEventListener("pointerdown", ({ target }) => root.contains(target) || hideTip());
  addEventListener("keydown", ({ key }) => key === "Escape" && hideTip());
  addEventListener("resize", draw);
  darkScheme.addEventListener("change", draw);
  byId("ranges").addEventListener("click", ({ target }) => {
    if (!target.value) return;
    range = Number(target.value);
    for (const button of byId("ranges").children) button.setAttribute("aria-pressed", button === target);
    draw();
  });

  return {
    hideTip,
    update(latest) {
      pool = latest;
      draw();
    },
  };
}

const kindOf = ({ from, to, outside }) => (outside ? "outside" : to > from ? "up" : "down");

const describe = ({ from, to, outside }) =>
  `${outside ? "Changed from outside" : to > from ? "Up" : "Down"}, ${count(from)} → ${count(to)}`;
