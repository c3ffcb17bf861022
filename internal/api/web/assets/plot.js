// Draws one panel with uPlot.

import { el } from "./dom.js";
import { clock, day } from "./format.js";
import { timeSteps } from "./panels.js";

export const axisWidth = 50;
export const rightPadding = 8;
const timeAxisHeight = 26;
const headroom = 1.15;
// More lines than this would hide the figures. The marks above the chart still show every change.
const mostChangeLines = 12;
const color = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export function panelTitle({ title, lines, guides, showsGaps }) {
  const key = ({ name, color }, dashed) => el("span", `key ${dashed ? "guide " : ""}${color}-line`, name);
  return el("h3", null, title,
    lines.length > 1 && lines.map((line) => key(line, line.dashed)),
    guides.map((guide) => key(guide, true)),
    showsGaps && el("span", "key gap", "partly unknown"));
}

// frame() returns what all panels share: the times at the edges, and the series and events between them.
export function createPlot(parent, panel, width, hasTimeAxis, frame) {
  const grid = { stroke: color("grid"), width: 1 };
  const axis = { stroke: color("quiet"), font: "11px system-ui, sans-serif", grid, ticks: { show: false }, gap: 7 };
  const levels = panel.guides.filter(({ keep }) => keep).map(({ level }) => level);
  return new uPlot({
    width,
    height: panel.height + (hasTimeAxis ? timeAxisHeight : 0),
    padding: [6, rightPadding, hasTimeAxis ? 0 : 6, 0],
    legend: { show: false },
    cursor: { show: false },
    scales: {
      x: { time: false, range: () => [frame().from, frame().to] },
      y: { range: (_, __, highest) => [0, headroom * Math.max(1, highest ?? 0, ...levels)] },
    },
    axes: [
      {
        ...axis, size: hasTimeAxis ? timeAxisHeight : 0, incrs: timeSteps,
        space: (_, __, from, to) => (to - from > 6 * 60 ? 52 : 72),
        splits: (_, __, from, to, step) => localTicks(from, to, step),
        values: (plot, ticks, _, __, step) =>
          ticks.map((at) => (hasTimeAxis && plot.valToPos(at, "x") < width - axisWidth - 26 ? tickText(at, step) : "")),
      },
      { ...axis, size: axisWidth, space: 24, incrs: panel.steps, values: (_, ticks) => ticks.map(panel.tick) },
    ],
    series: [{}, ...panel.lines.map(seriesFor)],
    hooks: {
      drawAxes: [(plot) => drawChanges(plot, frame().changes), (plot) => panel.showsGaps && drawGaps(plot, frame().series)],
      draw: [(plot) => drawGuides(plot, panel.guides)],
    },
  }, [[], ...panel.lines.map(() => [])], parent);
}

// localTicks falls on round times in the reader's zone, on both sides of a change of the clocks.
function localTicks(from, to, step) {
  const offset = (at) => 60 * new Date(at * 1000).getTimezoneOffset();
  const ticks = [];
  for (let local = Math.ceil((from - offset(from)) / step) * step; local <= to - offset(to); local += step) {
    ticks.push(local + offset(local + offset(local)));
  }
  return ticks;
}

const tickText = (at, step) => (step >= 60 && clock(at) === "00:00:00" ? day(at) : clock(at, step < 60));

function seriesFor(line) {
  const paint = (opacity) => (plot) => redAbove(plot, line.limit, color(line.color) + opacity, color("alerting") + opacity);
  return {
    stroke: paint(""),
    fill: line.fill ? paint("24") : undefined,
    width: line.fill || line.dashed ? 2 : 1,
    dash: line.dashed ? [4 * uPlot.pxRatio, 3 * uPlot.pxRatio] : undefined,
    pxAlign: line.stepped ? 1 : 0,
    paths: line.stepped ? uPlot.paths.stepped({ align: 1 }) : undefined,
    points: { show: false, size: 4, fill: paint(""), filter: lonePoints },
  };
}

// A reading with a gap on both sides is part of no line, so it gets a dot.
function lonePoints(plot, series) {
  const values = plot.data[series];
  const lone = values.flatMap((value, i) => (value !== null && values[i - 1] == null && values[i + 1] == null ? [i] : []));
  return lone.length ? lone : null;
}

function redAbove(plot, limit, below, above) {
  const y = limit ? plot.valToPos(limit, "y", true) : NaN;
  if (!Number.isFinite(y)) return below;
  const gradient = plot.ctx.createLinearGradient(0, y - 0.5, 0, y + 0.5);
  gradient.addColorStop(0, above);
  gradient.addColorStop(1, below);
  return gradient;
}

function rule({ ctx }, stroke, dashes, x0, y0, x1, y1) {
  ctx.save();
  ctx.strokeStyle = stroke;
  ctx.lineWidth = uPlot.pxRatio;
  ctx.setLineDash(dashes.map((length) => length * uPlot.pxRatio));
  ctx.beginPath();
  ctx.moveTo(x0, y0);
  ctx.lineTo(x1, y1);
  ctx.stroke();
  ctx.restore();
}

function drawChanges(plot, slots) {
  if (slots.length > mostChangeLines) return;
  const { top, height } = plot.bbox;
  const stroke = color("workers") + "55";
  for (const { first } of slots) {
    const x = Math.round(plot.valToPos(first / 1000, "x", true)) + 0.5;
    rule(plot, stroke, [2, 3], x, top, x, top + height);
  }
}

// On a long range, an outage shorter than a step leaves no break in the line, so its step is shaded.
function drawGaps(plot, { time, notes, step }) {
  const { ctx, bbox: { left, top, width, height } } = plot;
  const xOf = (at) => Math.max(left, Math.min(plot.valToPos(at, "x", true), left + width));
  ctx.save();
  ctx.beginPath();
  time.forEach((at, i) => notes[i].gap && ctx.rect(xOf(at), top, Math.max(2 * uPlot.pxRatio, xOf(at + step) - xOf(at)), height));
  ctx.fillStyle = color("quiet") + "38";
  ctx.fill();
  ctx.restore();
}

function drawGuides(plot, guides) {
  const { left, width } = plot.bbox;
  for (const guide of guides.filter(({ level }) => level <= plot.scales.y.max)) {
    const y = Math.round(plot.valToPos(guide.level, "y", true)) + 0.5;
    rule(plot, color(guide.color), [5, 4], left, y, left + width, y);
  }
}
