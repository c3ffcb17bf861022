// Chooses the page from the address, and keeps it fresh.

import { byId, el, show } from "./dom.js";
import { clock, duration } from "./format.js";
import { overviewPage } from "./overview.js";
import { poolPage } from "./pool.js";
import { Refusal, request } from "./request.js";

const refreshMs = 2000;
const backgroundRefreshMs = 15000;

const overview = overviewPage(refresh);
const pool = poolPage(refresh);
let page, timer, lastContact;
let latestRequest = 0;

function navigate() {
  const [, name] = location.hash.match(/^#\/pools\/(.+)$/) ?? [];
  page = name ? pool : overview;
  if (name) pool.open(decode(name));
  byId("back").hidden = !name;
  reveal(null);
  refresh();
}

function decode(name) {
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

function reveal(section) {
  for (const id of ["loading", "overview", "pool", "missing"]) byId(id).hidden = id !== section;
}

async function refresh() {
  clearTimeout(timer);
  const thisRequest = ++latestRequest;
  const outcome = await request(page.path()).catch((error) => error);
  if (thisRequest !== latestRequest) return;
  timer = setTimeout(refresh, document.hidden ? backgroundRefreshMs : refreshMs);

  if (outcome instanceof Refusal && outcome.status === 404 && page === pool) {
    showContact();
    show(byId("missing-text"), outcome.message);
    reveal("missing");
    document.title = "No such pool · qscaled";
  } else if (outcome instanceof Error) {
    showLost(outcome);
  } else {
    showContact(outcome.daemon);
    show(byId("notices"), outcome.notices.map(({ tone, title, text }) => el("p", `notice ${tone}`, el("strong", null, title), " ", text)));
    reveal(page.section);
    document.title = `${page.render(outcome)} · qscaled`;
  }
}

function showContact(daemon) {
  lastContact = Date.now() / 1000;
  document.body.classList.remove("lost");
  byId("lost").hidden = true;
  if (daemon) show(byId("version"), daemon.version);
  if (daemon?.role === "standby") showLive("held", "Standby");
  else showLive("fine", "Live");
}

function showLost(error) {
  const age = lastContact && ` These figures are from ${clock(lastContact)}, ${duration(Math.round(Date.now() / 1000 - lastContact))} ago.`;
  show(byId("lost"), el("strong", null, "Lost the daemon"), ` (${error.message}).`, age, " Check that qscaled is running. Still trying.");
  byId("lost").hidden = false;
  document.body.classList.add("lost");
  showLive("alerting", "Offline");
  document.title = "Offline · qscaled";
}

function showLive(tone, text) {
  byId("live").className = tone;
  show(byId("live"), text);
}

addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
navigate();
