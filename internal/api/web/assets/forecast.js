// What a pool's forecast expects, ahead of now.

import { byId, el, show } from "./dom.js";
import { duration } from "./format.js";
import { panelsAhead } from "./panels.js";
import { createPlot, panelTitle } from "./plot.js";

export function createAhead() {
  const root = byId("ahead");
  const darkScheme = matchMedia("(prefers-color-scheme: dark)");
  let pool, layout;
  let plots = [];

  const frame = () => ({ from: pool.ahead.time[0], to: pool.ahead.time.at(-1), changes: [] });

  function draw() {
    root.hidden = !pool?.ahead;
    if (root.hidden || !root.clientWidth) return;
    const { ahead, settings } = pool;
    const panels = panelsAhead(settings);
    const wanted = JSON.stringify([panels, root.clientWidth, darkScheme.matches]);
    if (wanted !== layout) {
      plots.forEach((plot) => plot.destroy());
      byId("ahead-panels").replaceChildren();
      plots = panels.map((panel, i) => {
        const box = el("div", "panel", panelTitle(panel));
        byId("ahead-panels").append(box);
        return createPlot(box, panel, root.clientWidth, i === panels.length - 1, frame);
      });
    }
    layout = wanted;
    panels.forEach(({ lines }, i) => plots[i].setData([ahead.time, ...lines.map(({ column }) => ahead[column])]));
    show(byId("ahead-text"), `The next ${duration(ahead.step * ahead.time.length)} · means of each ${duration(ahead.step)} · before any limit or backlog`);
  }

  addEventListener("resize", draw);
  darkScheme.addEventListener("change", draw);

  return {
    update(latest) {
      pool = latest;
      draw();
    },
  };
}
