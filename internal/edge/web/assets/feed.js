// The view's latest changes of state.
import { command, target } from "./command.js";
import { el, empty } from "./dom.js";
import { about } from "./keyed.js";
import { chip, pruned, section, timeLink } from "./parts.js";
import * as route from "./route.js";

const entities = new Map([
  ["placement", "placement,placement-cluster,warning"],
  ["policy", "policy,policy-cluster,warning"],
  ["work", "work,work-cluster,warning"],
  ["run", "run"],
  ["cluster", "placement-cluster,policy-cluster,work-cluster,eviction,warning"],
]);
const everything = "placement,placement-cluster,policy,policy-cluster,work,work-cluster,run,approval,eviction,warning,freshness,malformed,rules";
const mostShown = 40;

/** The changes of state that belong to a view, as the API's filter. */
export function filter({ view, of, namespace, name }) {
  const transitions = true;
  if (view === "compliance") return { transitions, entity: "policy,policy-cluster" };
  if (!entities.has(of)) return { transitions, entity: everything };
  return { transitions, entity: entities.get(of), ...(of === "cluster" ? { cluster: name } : { namespace, name, clusterScoped: !namespace }) };
}

function history(context) {
  const { place, point } = context, onCluster = place.of === "cluster";
  const words = place.view === "compliance" ? ["policies"] : entities.has(place.of) && !onCluster ? target(place) : [];
  return command(context, ["history", ...words], { cluster: onCluster && place.name, transitions: true, to: point });
}

export async function feed(context) {
  const { ask, place, point, moment, position, status } = context;
  // For a quiet view, every refresh would otherwise read the whole archive of segments.
  const sealed = position.sequence > status.sealed?.through.sequence && status.sealed.through;
  const { items, next } = await ask("decisions", { ...filter(place), from: sealed ? sealed.sequence + 1 : "", to: point, order: "newest", limit: mostShown });
  return section("decisions", "Changes of state", place.at ? "up to this moment" : "the latest",
    items.length > 0 ? el("ol.decisions", null, items.map((item) => entry(item, context))) : empty("None."),
    !next && (sealed ? el("p.note", null, "Earlier ones are sealed. Go to ", timeLink({ ...sealed, fact: sealed.sequence }, moment), " to see them.") : pruned(context)),
    history(context));
}

function entry({ event, detail }, { moment, position }) {
  const { data } = event;
  const ended = data.entity === "warning" ? "Cleared" : "Removed", state = data.value?.unreachable ? "Unreachable" : data.state ?? ended;
  return el("li", null, timeLink({ time: event.time, fact: event.factseq }, moment),
    el("div", null, chip(state, route.why(data, event.factseq)), " ", about(data),
      el("p.muted", null, data.previousState && data.previousState !== state && `Was ${data.previousState}. `, detail),
      data.previousState && position.listings.includes(event.time) && el("p.muted.listed", null, "A listing found this, so it may have happened earlier.")));
}
