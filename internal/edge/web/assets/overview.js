import { el, empty, table } from "./dom.js";
import { count, number, qualified } from "./format.js";
import { chip, clusterLink, counts, more, nameLink, section, since, tone } from "./parts.js";

export async function overview({ ask, place, moment }) {
  const answer = await ask("overview", { at: place.at, search: place.search, limit: place.limit || 50 });
  const { attention, placements, policies, clusters, totals } = answer;
  if (answer.at.sequence === 0) return empty("Nothing had been recorded by this moment.");
  if (Object.values(totals).every((n) => n === 0)) {
    return empty(place.search ? `No name holds “${place.search}”.` : "The hub has no placements, policies or clusters at this moment.");
  }
  const calm = el("p.calm.good", null, place.search ? "✓ Nothing that matches needs attention." : "✓ Nothing needs attention.");
  return [
    el("h1.unseen", null, "Overview"),
    section("attention", "Needs attention", totals.attention > 0 && number(totals.attention),
      attention.length > 0 ? concerns(attention, moment) : calm, more(attention.length, totals.attention)),
    totals.placements > 0 && section("placements", "Placements", number(totals.placements),
      summaries("placement", placements, moment), more(placements.length, totals.placements)),
    totals.policies > 0 && section("policies", "Policies", number(totals.policies),
      summaries("policy", policies, moment), more(policies.length, totals.policies)),
    totals.clusters > 0 && section("clusters", "Clusters", number(totals.clusters),
      el("ul.clusters", null, clusters.map(cluster)), more(clusters.length, totals.clusters)),
  ];
}

export function concerns(list, moment) {
  return el("ul.concerns", null, list.map((concern) => el(`li.${tone(concern.type)}`, null,
    chip(concern.type, concern.key),
    el("div", null,
      concern.of ? [el("span.muted", null, `${concern.of} `), nameLink(concern.of, concern)] : el("b", null, title(concern)),
      concern.clusters && concern.of !== "cluster" && [el("span.muted", null, " on "), concern.clusters.map((name, i) => [i > 0 && ", ", clusterLink(name)])],
      concern.more && ` and ${number(concern.more)} more`,
      el("p", null, concern.message),
      concern.cause && el("p", null, concern.cause)),
    since(concern.since, moment))));
}

const title = (concern) => (concern.type === "Stale" ? `The ${concern.name} projection is out of date` : qualified(concern));

function summaries(of, list, moment) {
  return table("summaries", ["Name", "State", "Clusters", "Detail"], list.map((summary) => [
    nameLink(of, summary),
    chip(summary.state, { entity: of, namespace: summary.namespace, name: summary.name }),
    counts(summary.counts),
    el("span.muted", null, summary.detail, summary.since && [" ", since(summary.since, moment)]),
  ]));
}

function cluster({ name, counts: byState }) {
  const troubled = Object.entries(byState).filter(([state]) => !["good", "gone"].includes(tone(state)));
  const total = Object.values(byState).reduce((sum, n) => sum + n, 0);
  return el("li", null, clusterLink(name),
    troubled.length > 0 ? counts(Object.fromEntries(troubled)) : el("span.muted", null, total > 0 ? `${count(total, "item")}, all well` : "nothing on it"));
}
