// What each chart shows. A colour is the name of a variable in base.css.

import { compact, count, duration, percent, perSecond } from "./format.js";

const wholeSteps = Array.from({ length: 19 }, (_, power) => [1, 2, 5].map((n) => n * 10 ** power)).flat();
export const timeSteps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, ...wholeSteps.map((days) => days * 86400)];

const rateSteps = [0.1, 0.2, 0.5, ...wholeSteps];
const hasReadings = (column) => column?.some((value) => value !== null);
const maxGuide = ({ max }) => ({ level: max, name: `max ${count(max)}`, color: "quiet" });

// A guide is a level to compare against. The axis always reaches one that is kept, and a line turns red above a limit.
export function panelsFor({ settings, series }) {
  const { target_age_seconds: targetAge, alert_age_seconds: alertAge, cpu_percent: targetCPU } = settings;
  const panels = [
    {
      title: "Oldest message", height: 140, format: duration, tick: duration, steps: timeSteps,
      rail: "others", showsGaps: series.notes?.some(({ gap }) => gap),
      lines: [{ column: "age", name: "oldest", color: "age", fill: true, limit: targetAge ?? alertAge }],
      guides: [
        { level: targetAge, name: `target ${duration(targetAge)}`, color: "quiet", keep: true },
        { level: alertAge, name: `alert at ${duration(alertAge)}`, color: "alerting", keep: !targetAge },
      ],
    },
    {
      title: "Backlog", height: 100, format: count, tick: compact, steps: wholeSteps,
      lines: [
        { column: "waiting", name: "waiting", color: "backlog", fill: true },
        { column: "in_flight", name: "in flight", color: "quiet" },
      ],
      guides: [],
    },
    {
      title: "Workers", height: 100, format: count, tick: compact, steps: wholeSteps, rail: "changes",
      lines: [
        { column: "desired", name: "asked for", color: "text", stepped: true },
        { column: "workers_ready", name: "ready", color: "workers", fill: true, stepped: true },
        ...(hasReadings(series.forecast) ? [{ column: "forecast", name: "forecast", color: "forecast", stepped: true, dashed: true }] : []),
      ],
      guides: [maxGuide(settings)],
    },
  ];
  if (hasReadings(series.expected)) {
    panels.splice(2, 0, {
      title: "Arrivals a second", height: 80, format: perSecond, tick: compact, steps: rateSteps,
      lines: [
        { column: "arrived", name: "came", color: "age", fill: true },
        { column: "expected", name: "expected", color: "forecast", dashed: true },
      ],
      guides: [],
    });
  }
  if (targetCPU || hasReadings(series.cpu)) {
    panels.push({
      title: "CPU", height: 80, format: percent, tick: percent, steps: wholeSteps,
      lines: [{ column: "cpu", name: "CPU", color: "cpu", fill: true }],
      guides: [{ level: targetCPU, name: `target ${percent(targetCPU)}`, color: "quiet", keep: true }],
    });
  }
  return panels.map((panel) => ({ ...panel, guides: panel.guides.filter(({ level }) => level > 0) }));
}

export function panelsAhead(settings) {
  const acts = settings.forecast === "auto" && !settings.dry_run;
  return [
    {
      title: "Expected arrivals a second", height: 80, tick: compact, steps: rateSteps,
      lines: [{ column: "expected", color: "forecast", fill: true }],
      guides: [],
    },
    {
      title: acts ? "Workers that it will ask for" : "Workers that it would ask for (not acted on)", height: 80, tick: compact, steps: wholeSteps,
      lines: [{ column: "workers", color: acts ? "workers" : "quiet", fill: true, stepped: true }],
      guides: settings.max > 0 ? [maxGuide(settings)] : [],
    },
  ];
}
