// Says whether what the page shows is up to date. It goes by the clock, so that it needs no word from a server that has stopped.
import { byId, el, show } from "./dom.js";
import { second, zoned } from "./format.js";

const patience = 4 * second;

// heard is when the server last answered, and unheard why it has not since. error is why the last load failed.
// shows has the context of what is on the page and when that was asked for, and news since when it has been outdated.
// unrecorded names the hub if it has no bridge, which a slow view would tell too late.
const state = { heard: Date.now(), unheard: null, unrecorded: null, error: null, shows: null, news: null };

export function showConnection({ news, ...changes } = {}) {
  Object.assign(state, changes);
  if (changes.heard) state.unheard = null;
  if (changes.shows === null || changes.shows?.asked > state.news) Object.assign(state, { news: null, error: null });
  state.news ??= news;

  const trouble = state.error ?? state.unheard, cutOff = Boolean(trouble) || Date.now() - state.heard > patience;
  const [tone, text] = cutOff ? ["bad", "Not receiving updates"] : describe(state);
  if (byId("connection").textContent !== text) Object.assign(byId("connection"), { className: tone, textContent: text });
  document.body.classList.toggle("cut-off", cutOff);
  show(byId("silence"), cutOff && state.shows && el("p.bad", null, el("b", null, "Not receiving updates. "), trouble?.message ?? "The server does not answer.",
    ` This was loaded at ${zoned(state.shows.asked)}. Trying again.`));
}

function describe({ shows, news, unrecorded }) {
  if (!shows) return ["", ""];
  const { hub, archive, place, doubt, position } = shows.context;
  if (archive) return ["past", "Archive"];
  if (place.at || !position) return ["", ""];
  if (doubt || unrecorded === hub) return ["doubt", "Not being observed"];
  return shows.context.behind || (news && Date.now() - news > patience) ? ["doubt", "Catching up"] : ["good", "Following"];
}

setInterval(showConnection, second / 2);
