// What needs attention on a hub, and all that it has.
import { command } from "../command.js";
import { awaited, el, empty, table } from "../dom.js";
import { count, number, plural } from "../format.js";
import { chip, clusterLink, counts, more, nameLink, section, since } from "../parts.js";
import * as route from "../route.js";
import { tone } from "../states.js";
import { askComparison, comparison } from "./compare.js";
import { alike, calm, concerns } from "./concerns.js";

export const overview = {
  ask: (context) => ({
    answer: context.ask("overview", { at: context.point, search: context.place.search, limit: context.place.limit || 50, alike: alike(context.place) }),
    ...askComparison(context),
  }),
  layOut: (context, answers) => [
    el("h1.unseen", null, "Overview"),
    comparison(context, answers),
    awaited(answers.answer, "This cannot be shown.", (answer) => lists(context, answer)),
  ],
};

function lists(context, answer) {
  const { place, point, moment, doubt, behind } = context, { attention, totals } = answer;
  if (answer.at.sequence === 0) return empty("Nothing had been recorded by this moment.");
  if (Object.values(totals).every((n) => n === 0)) {
    return empty(place.search ? `No name holds “${place.search}”.` : "The hub has no placements, policies or clusters at this moment.");
  }
  const list = (name, title, content, kind = name) => totals[name] > 0 && section(name, title, number(totals[name]),
    content, more(answer[name].length, totals[name]), command(context, ["get", kind], { at: point }));
  return [
    section("attention", "Needs attention", totals.attention > 0 && number(totals.attention),
      attention.length > 0 ? concerns(attention, totals.attention, moment) : calm(doubt || behind, place.search), command(context, ["get"], { at: point })),
    Object.entries({ placement: "Placements", work: "ManifestWorks", run: "Staged runs", policy: "Policies" })
      .map(([of, title]) => list(plural(of), title, summaries(of, answer[plural(of)], moment))),
    list("clusters", "Clusters", el("ul.clusters", null, answer.clusters.map(cluster)), "members"),
  ];
}

function summaries(of, list, moment) {
  const hasClusters = of !== "run";
  return table(hasClusters ? "summaries" : "runs", ["Name", "State", hasClusters && "Clusters", "Detail"].filter(Boolean), list.map((summary) => [
    nameLink(of, summary),
    chip(summary.state, route.why({ entity: of, namespace: summary.namespace, name: summary.name })),
    hasClusters && counts(summary.counts),
    [summary.detail && el("span.muted", null, summary.detail, " ", since(summary, moment))],
  ].filter(Boolean)));
}

function cluster({ name, health, counts: byState }) {
  const troubled = Object.entries(byState).filter(([state]) => !["good", "gone"].includes(tone(state)));
  const total = Object.values(byState).reduce((sum, n) => sum + n, 0), well = health === "Healthy";
  return el("li", null, clusterLink(name), el("span", null,
    !well && [health ? chip(health, route.why({ entity: "cluster", name })) : el("span.muted", null, "not a known member,"), " "],
    troubled.length > 0 ? counts(Object.fromEntries(troubled)) : el("span.muted", null, total > 0 ? `${count(total, "item")}${well ? ", none in trouble" : ""}` : "idle")));
}
