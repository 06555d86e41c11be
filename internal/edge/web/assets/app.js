// Loads what the URL asks for, and again whenever it may have changed.
import * as api from "./api.js";
import { byId, el, empty, failure, findLink, show } from "./dom.js";
import { feed } from "./feed.js";
import { count, duration, minute, qualified, second, stamp } from "./format.js";
import { follow } from "./live.js";
import { overview } from "./overview.js";
import { link } from "./parts.js";
import * as route from "./route.js";
import { subject } from "./subject.js";
import { frameOf, momentOf, showTime, step } from "./time.js";
import { walk } from "./timeline.js";
import { heading, openFact, why } from "./why.js";

// Ticks and a failing store cause no decision, so the page also looks by itself.
const pollEvery = 10 * second;
const silentAfter = 2 * minute;
const searchPause = 200;

let loading = null, timer, searchTimer;
// outdated is set by a decision that comes during a load. rest keeps a slow view from using the server up.
let outdated = false, rest = 0;
let previous = route.current(), drawn = null, explained = null;

const viewOf = (place) => JSON.stringify([place.hub, place.of, place.namespace, place.name]);

function navigate() {
  const place = route.current();
  document.title = [qualified(place), place.hub, "fleetfold"].filter(Boolean).join(" · ");
  Object.assign(byId("home"), { href: route.href(route.view()) }).dataset.id = JSON.stringify(route.view());
  if (document.activeElement !== byId("search") || !searchTimer) byId("search").value = place.search;
  byId("why").hidden = !place.why;
  byId("feed").hidden = Boolean(place.why);
  if (viewOf(place) !== viewOf(previous)) {
    byId("view").scrollTo(0, 0);
    show(byId("feed"));
  }
  if (place.why && (place.why !== previous.why || !explained)) {
    explained = null;
    show(byId("why"), heading(), empty("Loading…"));
    byId("why").focus();
  } else if (!place.why && previous.why) {
    (findLink(document, JSON.stringify({ why: previous.why })) ?? byId("view")).focus({ preventScroll: true });
  }
  previous = place;
  document.body.setAttribute("aria-busy", "true");
  load();
}

async function load() {
  clearTimeout(timer);
  loading?.abort();
  const { signal } = (loading = new AbortController());
  const began = performance.now();
  outdated = false;
  try {
    await draw(route.current(), signal);
  } catch (error) {
    if (!signal.aborted) showFailure(error);
  }
  if (signal.aborted) return;
  loading = null;
  document.body.removeAttribute("aria-busy");
  rest = Math.max(second / 2, 3 * (performance.now() - began));
  if (!document.hidden) timer = setTimeout(load, outdated ? rest : pollEvery);
}

function onDecision() {
  if (outdated) return;
  outdated = true;
  if (loading) return;
  clearTimeout(timer);
  timer = setTimeout(load, rest);
}

async function draw(place, signal) {
  const { hubs, default: preferred } = await api.get("hubs", {}, signal);
  const hub = place.hub || (hubs.includes(preferred) ? preferred : hubs[0] ?? preferred);
  show(byId("hub"), [...new Set([...hubs, hub])].map((name) => el("option", null, name)));
  byId("hub").value = hub;
  if (!hubs.includes(hub)) return showNoLog(hub, hubs);
  // Another server, or this one later, may open on another hub.
  if (!place.hub) history.replaceState(null, "", route.href({ hub }));
  previous.hub = place.hub = hub;

  const context = { hub, place, ask: (path, parameters) => api.get(api.hubPath(hub, path), parameters, signal) };
  context.status = await context.ask("");
  Object.assign(context, await momentOf(context));
  context.frame = frameOf(context);
  showTime(context);
  // A browser has few connections to a server, so a tab that nobody sees gives its stream up.
  follow(!place.at && !document.hidden && hub, onDecision);

  const fill = async (id, content) => {
    const parts = await content;
    if (!signal.aborted) show(byId(id), parts);
  };
  context.showEarly = (parts) => drawn?.view !== viewOf(place) && fill("view", parts);
  await Promise.all([
    // The feed matters least, so it leaves the server to the view first.
    fill("view", (place.of ? subject : overview)(context))
      .then(() => fill("feed", feed(context).catch((error) => failure("The decisions cannot be listed.", error)))),
    // An explanation holds still while it is read.
    place.why && explained !== place.why + place.at && fill("why", why(context).then((parts) => {
      explained = place.why + place.at;
      return parts;
    }, (error) => [heading(), failure("There is no explanation.", error)])),
  ]);
  show(byId("notices"), notices(context));
  drawn = { url: location.search, view: viewOf(place), at: Date.now() };
}

function notices({ place, status, moment, recorded }) {
  const silence = Date.now() - Date.parse(status.head.time);
  const last = `${stamp(status.head.time)} UTC, ${duration(silence)} ago`;
  if (place.at) {
    return el("p.past", null, `You are looking at the past: ${stamp(moment)} UTC`, moment <= Date.now() && `, ${duration(Date.now() - moment)} ago`, ".",
      moment - recorded > silentAfter && el("b", null, ` Nothing had been recorded for ${duration(moment - recorded)}: this is what was last known.`));
  }
  return [
    !status.bridge && el("p", null, `No bridge is recording this hub. This is its last known state, of ${last}.`),
    status.bridge && silence > silentAfter && el("p.doubt", null, `The bridge has recorded nothing since ${last}.`),
    !status.worker && status.lag > 0 && el("p.doubt", null, `No worker is running: ${count(status.lag, "fact")} may lack decisions in the feed and in timelines.`),
  ];
}

function clear() {
  follow(null);
  drawn = null;
  show(byId("notices"));
  show(byId("feed"));
}

function showNoLog(hub, hubs) {
  clear();
  byId("time").hidden = true;
  show(byId("view"), el("h1", null, `Nothing has been recorded for hub ${hub}`),
    empty(hubs.length > 0 ? "Choose another hub above." : ["Record one with ", el("code", null, "fleetfold up"), " or ", el("code", null, "fleetfold import"),
      ". This page fills in by itself."]));
}

function showFailure(error) {
  // What was on the page is still worth reading during an outage, if it is marked as old.
  if (drawn?.url === location.search) {
    show(byId("notices"), el("p.bad", null, `${error.message} This was loaded at ${stamp(drawn.at)} UTC. Trying again.`));
    return;
  }
  clear();
  const wrongLink = error.status >= 400 && error.status < 500;
  show(byId("view"), failure("This cannot be shown.", error,
    wrongLink ? link("a", { ...route.view(), at: "" }, null, "Go to the live overview") : el("p.muted", null, "Trying again.")));
}

function onKey(event) {
  if (event.key === "Escape" && route.current().why) return route.go({ why: "" });
  if (event.target.matches("select, input:not([type=range])") || event.metaKey || (event.ctrlKey && !event.altKey)) return;
  const action = { "/": () => byId("search").focus(), "[": () => step(-1), "]": () => step(1) }[event.key];
  if (!action) return walk(event);
  event.preventDefault();
  action();
}

byId("hub").addEventListener("change", ({ target }) => route.go({ ...route.view(), hub: target.value, at: "" }));
byId("search").addEventListener("input", ({ target }) => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(() => {
    route.go({ search: target.value.trim(), limit: "" }, { replace: Boolean(route.current().search) });
    searchTimer = null;
  }, searchPause);
});
byId("why").addEventListener("toggle", openFact, true);
document.addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", () => (document.hidden ? follow(null) : load()));
route.start(navigate);
