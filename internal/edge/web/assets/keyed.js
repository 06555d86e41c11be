// Names what a key is about, with links to the views that it belongs to.
import { qualified } from "./format.js";
import { clusterLink, nameLink } from "./parts.js";

export const rollUp = (entity) => entity.replace(/-cluster$/, "");

export function about(key) {
  switch (key.entity) {
    case "placement":
    case "policy":
      return nameLink(key.entity, key);
    case "work":
    case "run":
      return [`${key.entity} `, nameLink(key.entity, key)];
    case "placement-cluster":
    case "policy-cluster":
    case "work-cluster":
      return [about({ ...key, entity: rollUp(key.entity) }), " on ", clusterLink(key.cluster)];
    case "warning":
      if (["HeartbeatLapsed", "ClusterUnavailable"].includes(key.item)) return clusterLink(key.name);
      if (key.item === "EvictionUnanswered") return `eviction ${key.name}`;
      return about({ ...key, entity: /^(Policy|Work)/.exec(key.item)?.[0].toLowerCase() ?? "placement" });
    case "eviction":
      return key.value ? ["eviction of ", nameLink("placement", { name: key.value.placement }), " from ", clusterLink(key.value.cluster)] : `eviction ${key.name}`;
    case "approval":
      return key.value ? [`approval at stage ${key.value.stage} of `, nameLink("run", { ...key, name: key.value.run })] : `approval ${qualified(key)}`;
    case "freshness":
    case "rules":
      return `${key.name} projection`;
    default:
      return [`${key.entity} ${qualified(key)}`, key.cluster && [" on ", clusterLink(key.cluster)]];
  }
}
