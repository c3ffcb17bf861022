// Stacks the panels on one time axis, with one cursor and one tip for mouse, finger and keyboard.

import { byId, el, show } from "./dom.js";
import { describeMark } from "./events.js";
import { count, moment } from "./format.js";
import { panelsFor } from "./panels.js";
import { axisWidth, createPlot, panelTitle, rightPadding } from "./plot.js";
import { createRail } from "./rail.js";

const marksInTip = 3;
// A shorter drag than this many pixels is a click that slipped.
const shortestDrag = 10;

export function createCharts(zoom, openCluster) {
  const root = byId("charts");
  const darkScheme = matchMedia("(prefers-color-scheme: dark)");
  const rails = { changes: createRail("changes", "Changes of count"), others: createRail("others", "Alerts, overrides, reloads and starts") };
  let frame, layout, pointer, drag;
  let panels = [];
  let plots = [];

  const plotWidth = () => root.clientWidth - axisWidth - rightPadding;
  const xOf = (at) => axisWidth + (plotWidth() * (at - frame.from)) / (frame.to - frame.from);
  const timeAt = (x) => frame.from + ((x - axisWidth) / plotWidth()) * (frame.to - frame.from);
  const inRails = (find) => Object.values(rails).map(find).find(Boolean);

  function draw() {
    if (!frame || !root.clientWidth) return;
    const times = frame.series.time ?? [];
    panels = panelsFor(frame);

    const wanted = JSON.stringify([panels, root.clientWidth, darkScheme.matches]);
    if (wanted !== layout) build();
    layout = wanted;
    panels.forEach((panel, i) => {
      const columns = panel.lines.map(({ column }) => frame.series[column] ?? []);
      plots[i].setData([times, ...columns]);
      plots[i].root.classList.toggle("blank", !columns.some((values) => values.some((value, j) => value !== null && times[j] + frame.series.step >= frame.from)));
    });
    for (const [lane, rail] of Object.entries(rails)) rail.draw(frame[lane], xOf, frame.now);
    drawTip();
  }

  function build() {
    const focused = root.contains(document.activeElement) && document.activeElement;
    plots.forEach((plot) => plot.destroy());
    byId("panels").replaceChildren();
    plots = panels.map((panel, i) => {
      const box = el("div", "panel", panelTitle(panel), rails[panel.rail]?.element);
      byId("panels").append(box);
      return createPlot(box, panel, root.clientWidth, i === panels.length - 1, () => frame);
    });
    if (focused) focused.focus({ preventScroll: true });
  }

  function drawTip() {
    const cluster = pointer && (pointer.lane ? rails[pointer.lane].holding(pointer.at) : inRails((rail) => rail.near(pointer.x)));
    const x = pointer?.lane ? cluster?.x : pointer?.x;
    const visible = x >= axisWidth - 1 && x <= axisWidth + plotWidth() + 1;
    const tip = byId("tip");
    tip.hidden = byId("cursor").hidden = !visible;
    if (!visible) return;

    const marks = cluster?.latest.slice(-marksInTip).reverse() ?? [];
    show(tip,
      !pointer.lane && readingsAt(timeAt(x)),
      marks.map((mark) => describeMark(mark, frame.now)),
      cluster?.count > marks.length && el("p", "change quiet", `And ${count(cluster.count - marks.length)} earlier. Open the mark to see them all.`));

    const gap = 14;
    const left = x > root.clientWidth / 2 ? x - gap - tip.offsetWidth : x + gap;
    tip.style.left = `${Math.max(0, Math.min(left, root.clientWidth - tip.offsetWidth))}px`;
    tip.style.top = `${pointer.y > tip.offsetHeight + gap ? pointer.y - tip.offsetHeight - gap : pointer.y + 2 * gap}px`;
    byId("cursor").style.left = `${x}px`;
  }

  function readingsAt(at) {
    const { series } = frame;
    const times = series.time ?? [];
    const nearest = times.reduce((best, time, i) => (Math.abs(time - at) < Math.abs(times[best] - at) ? i : best), 0);
    const close = Math.abs(times[nearest] - at) <= 1.5 * series.step;
    const note = (close && series.notes?.[nearest]) || {};
    const rows = panels.flatMap(({ lines, format }) => lines.map(({ column, name, color }) => {
      const value = close ? series[column][nearest] : null;
      const estimated = column === "age" && note.estimated ? "~" : "";
      return el("p", "reading", el("span", `key ${color}-line`, name), el("b", null, value === null ? "unknown" : estimated + format(value)));
    }));
    return [
      el("time", null, moment(close ? times[nearest] : at, frame.now, series.step < 60)),
      rows,
      note.in_force && el("p", "quiet", note.in_force),
      note.gap && el("p", "quiet", "Not watched, or blind, for part of this step"),
    ];
  }

  const xIn = ({ clientX }) => Math.max(axisWidth, Math.min(clientX - root.getBoundingClientRect().left, axisWidth + plotWidth()));

  function point({ target, clientX, clientY }) {
    const box = root.getBoundingClientRect();
    const cluster = inRails((rail) => rail.clusterOf(target));
    if (cluster) pointer = { lane: cluster.lane, at: cluster.from, y: target.getBoundingClientRect().top - box.top };
    else pointer = { x: clientX - box.left, y: clientY - box.top };
    drawTip();
  }

  function hideTip() {
    pointer = drag = undefined;
    byId("selection").hidden = true;
    drawTip();
  }

  root.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !event.isPrimary || event.target.closest("button")) return;
    // The start is kept as a time, because a live chart slides under the pointer.
    drag = { at: timeAt(xIn(event)), x: xIn(event) };
    root.setPointerCapture(event.pointerId);
  });
  root.addEventListener("pointermove", (event) => {
    if (!drag) return;
    const [from, to] = [xOf(drag.at), xIn(event)];
    byId("selection").hidden = Math.abs(to - drag.x) < shortestDrag;
    Object.assign(byId("selection").style, { left: `${Math.min(from, to)}px`, width: `${Math.abs(to - from)}px` });
  });
  root.addEventListener("pointerup", (event) => {
    const ends = drag && Math.abs(xIn(event) - drag.x) >= shortestDrag && [drag.at, timeAt(xIn(event))];
    drag = undefined;
    byId("selection").hidden = true;
    if (ends) zoom(Math.min(...ends), Math.max(...ends));
  });
  root.addEventListener("click", ({ target }) => {
    const cluster = inRails((rail) => rail.clusterOf(target));
    if (cluster) openCluster(cluster);
  });
  for (const type of ["pointermove", "pointerdown", "focusin"]) root.addEventListener(type, point);
  root.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || hideTip());
  root.addEventListener("pointercancel", hideTip);
  root.addEventListener("focusout", () => pointer?.lane && hideTip());
  addEventListener("pointerdown", ({ target }) => root.contains(target) || hideTip());
  addEventListener("keydown", ({ key }) => key === "Escape" && hideTip());
  addEventListener("resize", draw);
  darkScheme.addEventListener("change", draw);

  return {
    hideTip,
    update(latest) {
      frame = latest;
      draw();
    },
  };
}
