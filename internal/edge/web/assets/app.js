// Loads what the URL asks for, and again whenever it may have changed.
import * as api from "./api.js";
import { showConnection } from "./connection.js";
import { byId, el, empty, failure, findLink, loading, show } from "./dom.js";
import { draw, forget, isDrawn } from "./draw.js";
import { second, setZone } from "./format.js";
import { showHeader, showHubs } from "./header.js";
import "./keys.js";
import { momentOf } from "./moment.js";
import { link } from "./parts.js";
import * as pulse from "./pulse.js";
import * as route from "./route.js";
import { frameOf, hideTime, showTime } from "./time.js";
import { viewFor } from "./views/index.js";
import { heading } from "./why.js";

// Ages grow and deadlines pass without any news.
const reloadEvery = 10 * second;

let running = null, timer;
// outdated is set by news that comes during a load. rest keeps a slow view from using the server up.
let outdated = false, rest = 0;
let previous = null;

const identity = (place) => place && JSON.stringify([place.hub, place.view, place.of, place.namespace, place.name]);

function navigate() {
  const place = route.current();
  setZone(place.tz);
  showHeader(place);
  // Nothing of another hub or view may stand under this one's name, even for a moment.
  if (identity(place) !== identity(previous)) {
    forget();
    show(byId("view"), loading());
    byId("view").scrollTo(0, 0);
    if (place.hub !== previous?.hub) hideTime();
  }
  byId("why").hidden = !place.why;
  byId("feed").hidden = Boolean(place.why);
  if (place.why && (place.why !== previous?.why || place.hub !== previous.hub)) {
    show(byId("why"), heading(), loading());
    byId("why").focus();
  } else if (!place.why && previous?.why) {
    (findLink(document, JSON.stringify({ why: previous.why })) ?? byId("view")).focus({ preventScroll: true });
  }
  previous = place;
  for (const region of [document.body, byId("view"), byId("feed"), byId("why")]) region.ariaBusy = "true";
  showConnection({ shows: null });
  load();
}

async function load() {
  clearTimeout(timer);
  running?.abort();
  const { signal } = (running = new AbortController());
  const began = performance.now(), place = route.current();
  outdated = false;
  try {
    await visit(place, signal);
  } catch (error) {
    if (!signal.aborted) showFailure(error);
  }
  if (signal.aborted) return;
  running = null;
  for (const region of document.querySelectorAll("[aria-busy]")) region.ariaBusy = null;
  rest = Math.max(second / 2, 2 * (performance.now() - began));
  if (!document.hidden) timer = setTimeout(load, outdated ? rest : Math.max(rest, viewFor(place).every ?? reloadEvery));
}

/** News can change the past too, by showing that it was unobserved. The next regular load is soon enough for that. */
function onNews() {
  if (outdated || (route.current().at && isDrawn())) return;
  outdated = true;
  if (running) return;
  clearTimeout(timer);
  timer = setTimeout(load, rest);
}

async function visit(place, signal) {
  const { hub, hubs, archive, status } = await pulse.latest(place.hub);
  signal.throwIfAborted();
  // Another server, or this one later, may open on another hub.
  if (!place.hub && status) history.replaceState(null, "", route.href({ hub }));
  if (status) previous.hub = place.hub = hub;
  showHubs(hubs, hub);
  const view = viewFor(place), context = { hub, place, archive, status, signal };
  context.ask = (path, parameters) => api.get(api.hubPath(hub, path), parameters, signal);
  if (!status && !view.ofAllHubs) return showNoLog(hub, hubs);
  if (view.timeless) {
    hideTime();
  } else {
    Object.assign(context, await momentOf(context));
    context.frame = frameOf(context);
    showTime(context);
  }
  await draw(view, context);
}

function showNoLog(hub, hubs) {
  forget();
  hideTime();
  show(byId("view"), el("h1", null, `Nothing has been recorded for hub ${hub}`),
    empty(hubs.length > 0 ? "Choose another hub above." : ["Record one with ", el("code", null, "fleetfold up"), " or ", el("code", null, "fleetfold import"),
      ". This page fills in by itself."]));
}

function showFailure(error) {
  // What was on the page is still worth reading during an outage, if it is marked as old.
  if (isDrawn()) return showConnection({ error });
  forget();
  if (route.current().why) show(byId("why"), heading(), failure("There is no explanation.", error));
  show(byId("view"), failure("This cannot be shown.", error,
    error.refused ? link("a", { ...route.view(), at: "", versus: "" }, null, "Go to the live overview") : el("p.muted", null, "Trying again.")));
}

document.addEventListener("visibilitychange", () => document.hidden || load());
pulse.start(onNews);
route.start(navigate);
