// One pool's page.

import { withQuery } from "./address.js";
import { ageMeter, byId, el, figure, pills, show } from "./dom.js";
import { createAhead } from "./forecast.js";
import { clock, epochSeconds, moment } from "./format.js";
import { createControls } from "./override.js";
import { request } from "./request.js";
import { createTimeline } from "./timeline.js";

const poolsRemembered = 50;
const authorTries = 3;

// The forecast's first line is its mode, which needs no card of its own.
const hasPatterns = (explanation) => explanation?.forecast?.length > 1;

const termsOf = (override) => JSON.stringify(override ? [override.pin, epochSeconds(override.until)] : null);

// lastRow gives what the list last said of a pool, for one whose own page has not been loaded.
export function poolPage(refresh, lastRow) {
  const timeline = createTimeline();
  const ahead = createAhead();
  const controls = createControls(refresh);
  const replies = new Map();
  let name, author;

  // Who made an override, and why, is in the history. That is a long read, so it is made once for each override.
  function authorOf(pool) {
    const key = pool.summary.pool + termsOf(pool.override);
    if (author?.key !== key) author = { key, tries: 0 };
    // The first try can come before the event has been recorded.
    if (pool.override && !author.text && author.tries++ < authorTries) findAuthor(pool, author);
    return author.text;
  }

  async function findAuthor({ summary, override, daemon }, wanted) {
    const query = { name: summary.pool, lane: "overrides", limit: 1, since: `${daemon.history_days || 1}d` };
    // The note is whole without an author, and the timeline says why events cannot be read.
    const [mark] = (await request(withQuery("dashboard/marks", query)).catch(() => ({ marks: [] }))).marks;
    if (termsOf(mark?.override) !== termsOf(override)) return;
    wanted.text = [`At ${moment(epochSeconds(mark.time), epochSeconds(daemon.time), false)}`, mark.text, ...(mark.detail ?? [])].filter(Boolean).join(", ");
    refresh();
  }

  function render(pool) {
    const { summary, explanation, settings } = pool;
    show(byId("identity"),
      el("h1", { tabindex: -1 }, summary.pool),
      pills(summary),
      (summary.labels ?? []).map((label) => el("a", { class: "label", href: withQuery("#/", { select: label }) }, label)),
      el("p", "quiet", settings ? `${settings.source} → ${settings.target}` : summary.reason));
    const { age, waiting, workers, cpu } = pool.figures ?? figuresOfRow(summary);
    show(byId("figures"), figure(age, ageMeter(summary)), [waiting, workers, cpu].map((line) => figure(line)));
    controls.update(pool);
    byId("columns").hidden = byId("details").hidden = !explanation;
    byId("holders").hidden = !explanation?.budgets;
    byId("forecast").hidden = !hasPatterns(explanation);
    ahead.update(pool);
    if (explanation) {
      replies.delete(name);
      replies.set(name, pool);
      if (replies.size > poolsRemembered) replies.delete(replies.keys().next().value);
      show(byId("why"), why(explanation, authorOf(pool)));
      show(byId("steps"), steps(explanation));
      byId("steps").hidden = !explanation.proposals && !explanation.limits;
      show(byId("holders"), el("h2", null, "Who holds the budgets"), facts(explanation.budgets ?? []));
      show(byId("patterns"), el("h2", null, "Forecast"), facts(explanation.forecast ?? []));
      show(byId("details"), details(pool));
      timeline.update(pool);
    }
    return `${summary.pool}: ${summary.state}`;
  }

  return {
    section: "pool",
    open(address) {
      name = address.pool;
      byId("pool-report").href = withQuery("#/report", { pool: name, since: address.params.since, until: address.params.until });
      timeline.open(address);
    },
    path: () => `dashboard/pool?${new URLSearchParams({ name })}`,
    last: () => replies.get(name) ?? lastRow(name),
    render,
  };
}

const figuresOfRow = (row) => ({
  age: { label: "Oldest message", value: row.oldest_age, text: row.age_goal, tone: row.age_tone },
  waiting: { label: "Waiting", value: row.waiting },
  workers: { label: "Workers", value: row.workers },
  cpu: { label: "CPU", value: "?" },
});

function why({ verdict, reason, override, problems = [], diagnosis = [], warnings = [] }, author) {
  const note = ({ label, value, text, tone = "" }, prefix = "") =>
    el("div", `note ${tone}`, el("h3", null, prefix + label, value && el("span", null, ` ${value}`)), text && el("p", null, text));
  return [
    el("h2", null, "Decision"),
    el("p", "verdict", verdict),
    reason && el("p", null, reason),
    override && note({ label: override, text: author, tone: "held" }),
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

function details({ explanation, no_changes: noChanges }) {
  const { readings = [], learnt, changes, forecast } = explanation;
  const section = (title, lines, whenEmpty) => [el("h2", null, title), lines ? facts(lines) : el("p", "quiet", whenEmpty)];
  const card = (...parts) => el("div", "card", section(...parts));
  return [
    card("Readings", readings),
    el("div", "card", section("Learnt", learnt, "Nothing yet."), forecast && !hasPatterns(explanation) && section("Forecast", forecast)),
    card("Recent changes", changes, noChanges),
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
