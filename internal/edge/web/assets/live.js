// Follows a hub's stream of decisions, to know when the page is out of date.
import * as api from "./api.js";
import { byId } from "./dom.js";

let source = null;

function say(state, text) {
  byId("connection").className = state;
  byId("connection").textContent = text;
}

/** Follows one hub, or none. The browser resumes a stream that is cut; one that was refused is opened by the next call. */
export function follow(hub, onDecision) {
  const url = hub && api.url(api.hubPath(hub, "stream")).href;
  if (source?.url === url && source.readyState !== EventSource.CLOSED) return;
  source?.close();
  source = url ? new EventSource(url) : null;
  say("", "");
  source?.addEventListener("decision", onDecision);
  source?.addEventListener("caught-up", () => {
    say("good", "Following");
    onDecision();
  });
  source?.addEventListener("error", () => say("doubt", "Reconnecting"));
}
