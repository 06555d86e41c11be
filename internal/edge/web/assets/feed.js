import { el, empty } from "./dom.js";
import { qualified } from "./format.js";
import { chip, clusterLink, nameLink, section, time } from "./parts.js";

const entities = {
  placement: "placement,placement-cluster,warning",
  policy: "policy,policy-cluster,warning",
  cluster: "placement-cluster,policy-cluster,eviction,warning",
};
const everything = "placement,placement-cluster,policy,policy-cluster,eviction,warning,freshness,malformed";
const mostShown = 40;

/** The decisions that belong to a view, as the API's filter. */
export function filter({ of, namespace, name }) {
  if (!Object.hasOwn(entities, of)) return { entity: everything };
  return of === "cluster" ? { entity: entities[of], cluster: name } : { entity: entities[of], namespace, name };
}

/** A decision that leaves its key's state as it was is only a change of detail. */
export const isNews = ({ event: { data } }) => data.state !== data.previousState || data.entity === "eviction";

export async function feed({ ask, place, moment }) {
  const { items } = await ask("decisions", { ...filter(place), to: place.at, order: "newest" });
  // The filter's empty namespace matches any, but a view's means none.
  const own = ({ event: { data } }) => !place.of || place.of === "cluster" || qualified(data) === qualified(place);
  const news = items.filter(isNews).filter(own).slice(0, mostShown);
  return section("decisions", "Decisions", place.at ? "up to this moment" : "as they are made",
    news.length > 0 ? el("ol.decisions", null, news.map((item) => entry(item, moment))) : empty("None yet."));
}

function entry({ event, detail }, moment) {
  const { data } = event;
  const ended = data.entity === "warning" ? "Cleared" : "Removed";
  return el("li", null, time(event.time, moment),
    el("div", null, chip(data.state ?? ended, data, event.factseq), " ", about(data),
      el("p.muted", null, data.previousState && data.previousState !== data.state && `Was ${data.previousState}. `, detail)));
}

function about(data) {
  switch (data.entity) {
    case "placement":
    case "policy":
      return nameLink(data.entity, data);
    case "placement-cluster":
    case "policy-cluster":
      return [nameLink(data.entity.replace("-cluster", ""), data), " on ", clusterLink(data.cluster)];
    case "warning":
      if (["HeartbeatLapsed", "ClusterUnavailable"].includes(data.item)) return clusterLink(data.name);
      if (data.item === "EvictionUnanswered") return `eviction ${data.name}`;
      if (data.item.startsWith("Work")) return `work ${qualified(data)}`;
      return nameLink(data.item.startsWith("Policy") ? "policy" : "placement", data);
    case "eviction":
      return data.value ? ["eviction of ", nameLink("placement", { name: data.value.placement }), " from ", clusterLink(data.value.cluster)] : `eviction ${data.name}`;
    case "freshness":
      return `${data.name} projection`;
    default:
      return qualified(data);
  }
}
