// Chooses the page from the address, and keeps it fresh.

import { here, remember } from "./address.js";
import { byId, el, show } from "./dom.js";
import { clock, duration } from "./format.js";
import { overviewPage } from "./overview.js";
import { poolPage } from "./pool.js";
import { reportPage } from "./report.js";
import { Refusal, request } from "./request.js";

const refreshMs = 2000;
const backgroundRefreshMs = 15000;
const scrollRestMs = 150;

// A page has a section, open(address), path(), render(reply) and last(), which gives the newest reply it can still show.
const overview = overviewPage(refresh);
const pool = poolPage(refresh, overview.lastRow);
const report = reportPage();
let page, place, timer, scrollTimer, shownAt, lostBy;
// arriving holds what to restore once the page has something to show.
let arriving;
let latestRequest = 0;

function navigate() {
  const address = here();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  page = address.pool ? pool : address.path === "/report" ? report : overview;
  page.open(address);
  byId("back").hidden = page === overview;
  byId("back").href = overview.address();
  byId("report-link").hidden = page !== overview;
  // A new range on the same page keeps the reader's place.
  const opened = [address.path, address.params.pool].join();
  if (opened !== place) {
    arriving = { scroll: 0, ...history.state };
    shownAt = undefined;
    reveal(null);
  }
  place = opened;
  const last = page.last();
  if (last && lostBy) present(last);
  if (lostBy) showLost(lostBy);
  refresh();
}

function reveal(section) {
  for (const part of document.querySelectorAll("main > section, #loading")) part.hidden = part.id !== section;
}

async function refresh() {
  clearTimeout(timer);
  const thisRequest = ++latestRequest;
  const outcome = await request(page.path()).catch((error) => error);
  if (thisRequest !== latestRequest) return;
  timer = setTimeout(refresh, document.hidden ? backgroundRefreshMs : refreshMs);

  if (outcome instanceof Refusal && outcome.status === 404 && page === pool) {
    showContact();
    showMissing("No such pool", outcome.message);
  } else if (outcome instanceof Error) {
    if (page.last()) present(page.last());
    showLost(outcome);
  } else {
    showContact(outcome.daemon);
    present({ ...outcome, received: Date.now() });
  }
}

function present(reply) {
  shownAt = reply.received / 1000;
  show(byId("notices"), reply.notices.map(({ tone, title, text }) => el("p", `notice ${tone}`, el("strong", null, title), " ", text)));
  reveal(page.section);
  document.title = `${page.render(reply)} · qscaled`;
  if (!arriving) return;
  // Focus goes back to the link that was followed, or else to the new page's heading.
  const link = [...byId(page.section).querySelectorAll("a")].find(({ hash }) => hash === arriving.link);
  (link ?? byId(page.section).querySelector("h1")).focus({ preventScroll: true });
  scrollTo(0, arriving.scroll);
  arriving = undefined;
}

function showMissing(title, text) {
  show(byId("missing-title"), title);
  show(byId("missing-text"), text);
  reveal("missing");
  document.title = `${title} · qscaled`;
}

function showContact(daemon) {
  lostBy = undefined;
  document.body.classList.remove("lost");
  byId("lost").hidden = true;
  if (daemon) show(byId("version"), daemon.version);
  if (daemon?.role === "standby") showLive("held", "Standby");
  else showLive("fine", "Live");
}

function showLost(error) {
  lostBy = error;
  const age = shownAt && ` These figures are from ${clock(shownAt)}, ${duration(Math.round(Date.now() / 1000 - shownAt))} ago.`;
  show(byId("lost"), el("strong", null, "Lost the daemon"), ` (${error.message}).`, age, " Check that qscaled is running. Still trying.");
  byId("lost").hidden = false;
  if (!shownAt) showMissing("Nothing to show yet", "This page will load when the daemon answers.");
  document.body.classList.add("lost");
  showLive("alerting", "Offline");
  document.title = "Offline · qscaled";
}

function showLive(tone, text) {
  byId("live").className = tone;
  show(byId("live"), text);
}

function rememberPlace() {
  if (arriving) return;
  remember({ scroll: scrollY, link: document.querySelector("main a:focus-visible")?.hash });
}

// The browser would restore the scroll before the page has its content.
history.scrollRestoration = "manual";
addEventListener("scroll", () => {
  clearTimeout(scrollTimer);
  scrollTimer = setTimeout(rememberPlace, scrollRestMs);
});
addEventListener("click", rememberPlace, { capture: true });
addEventListener("beforeunload", rememberPlace);
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
navigate();
