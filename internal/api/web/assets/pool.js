// One pool's page.

import { createCharts } from "./charts.js";
import { ageMeter, byId, el, pills, show } from "./dom.js";
import { clock, epochSeconds } from "./format.js";
import { createControls } from "./override.js";

export function poolPage(refresh) {
  const charts = createCharts();
  const controls = createControls(refresh);
  let name;

  function render(pool) {
    const { summary, explanation, settings } = pool;
    show(byId("identity"),
      el("h1", null, summary.pool),
      pills(summary),
      el("p", "quiet", `${settings.source} → ${settings.target}`));
    show(byId("figures"),
      figure(pool.figures.age, ageMeter(summary)),
      [pool.figures.waiting, pool.figures.workers, pool.figures.cpu].map((line) => figure(line)));
    show(byId("why"), why(explanation));
    show(byId("steps"), steps(explanation));
    byId("steps").hidden = !explanation.proposals && !explanation.limits;
    show(byId("details"), details(explanation));
    controls.update(pool);
    charts.update(pool);
    return `${summary.pool}: ${summary.state}`;
  }

  return {
    section: "pool",
    open(opened) {
      name = opened;
      charts.hideTip();
      controls.close();
    },
    path: () => `dashboard/pool?${new URLSearchParams({ name })}`,
    render,
  };
}

const figure = ({ label, value, text, tone = "" }, meter) =>
  el("div", `card figure ${tone}`, el("h2", null, label), el("b", null, value), el("span", null, text), meter);

function why({ verdict, reason, override, problems = [], diagnosis = [], warnings = [] }) {
  const note = ({ label, value, text, tone = "" }, prefix = "") =>
    el("div", `note ${tone}`, el("h3", null, prefix + label, value && el("span", null, ` ${value}`)), text && el("p", null, text));
  return [
    el("h2", null, "Decision"),
    el("p", "verdict", verdict),
    reason && el("p", null, reason),
    override && note({ label: override, tone: "held" }),
    problems.map((line) => note(line)),
    diagnosis.map((line) => note(line, "Diagnosis: ")),
    warnings.map((line) => note(line, "Warning: ")),
  ];
}

function steps({ proposals, limits, verdict }) {
  return [
    el("h2", null, "Step by step"),
    proposals && [el("h3", "stage", "Each rule proposes, and the highest wins"), facts(proposals)],
    limits && [el("h3", "stage", "Then limits apply, in order"), facts(limits)],
    proposals && !limits && el("h3", "stage", "No limit changed it"),
    el("h3", "stage result", verdict),
  ];
}

function details({ readings = [], learnt, changes }) {
  const card = (title, lines, whenEmpty) => el("div", "card", el("h2", null, title), lines ? facts(lines) : el("p", "quiet", whenEmpty));
  return [
    card("Readings", readings),
    card("Learnt", learnt, "Nothing yet."),
    card("Recent changes", changes, "None in the last hour."),
  ];
}

function facts(lines) {
  return el("dl", "facts", lines.map(({ label, value, text, tone = "", heading, at, until }) => {
    const remark = [
      text,
      until && el("em", null, ` (until ${clock(epochSeconds(until))})`),
    ];
    return el("div", heading ? "heading" : tone,
      el("dt", null, at && el("time", { datetime: at }, clock(epochSeconds(at))), label),
      value && el("dd", "value", value),
      remark.some(Boolean) && el("dd", "remark", remark));
  }));
}
