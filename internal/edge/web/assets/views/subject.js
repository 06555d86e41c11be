// The view of one placement, policy, work, run or cluster.
import { command, target } from "../command.js";
import { awaited, el, empty, table } from "../dom.js";
import { count, number, qualified } from "../format.js";
import { chip, clusterLink, counts, link, more, nameLink, notes, pruned, section, timeLink } from "../parts.js";
import * as route from "../route.js";
import { rangeAfter } from "../time.js";
import { chart, legend } from "../timeline.js";
import { changes } from "./changes.js";
import { memberFacts, memberHistory } from "./cluster.js";
import { askComparison, comparison } from "./compare.js";
import { alike, concerns } from "./concerns.js";
import { drain } from "./drain.js";
import { runsOf, stages } from "./run.js";

const mostEvictions = 20;

export const subject = { ask, layOut };

function ask(context) {
  const { ask: get, place, point, frame, position } = context, { of, namespace, name, search, limit } = place;
  const own = { of, namespace, name }, span = { from: frame.start, to: point };
  if (position.sequence === 0) return {};
  return {
    timeline: get("timeline", { ...own, ...span, at: point, fine: true, search, limit }),
    attention: get("attention", { ...own, at: point, alike: alike(place), limit }),
    edits: get("edits", { ...own, ...span, limit }),
    member: of === "cluster" && get("member", { name, ...span, limit: limit || 25 }),
    // A preview folds the whole hub, so it waits to be asked for.
    preview: of === "cluster" && place.drain && get("drain", { cluster: name, at: point }),
    run: of === "run" && get("run", { namespace, name, at: point }),
    runs: of === "placement" && get("state", { entity: "run", namespace, at: point, limit: 1000 }),
    ...askComparison(context),
  };
}

function layOut(context, answers) {
  const { place, moment, position } = context, { timeline, attention, edits, member } = answers, onCluster = place.of === "cluster";
  if (position.sequence === 0) return [title(context), empty("Nothing had been recorded by this moment.")];
  return [
    title(context, timeline?.overall),
    el("div", null, onCluster && memberFacts(member), comparison(context, answers)),
    el("div", { id: "attention" }, awaited(attention, "What needs attention cannot be shown.", ({ items, total }) => concerns(items, total, moment))),
    place.of === "run" && stages(context, answers.run),
    changes(context, edits),
    section("timeline", "Timeline", timeline?.counts && counts(timeline.counts),
      awaited(timeline, "The timeline cannot be shown.", () => history(context, timeline, edits?.items)),
      timeline?.error && unsealed(context)),
    runsOf(context, answers.runs),
    timeline?.evictions?.length > 0 && evictions(context, timeline),
    onCluster && [memberHistory(context, member), drain(context, answers.preview)],
  ];
}

function title(context, overall) {
  const { place, point, doubt } = context;
  return el("div.title", null,
    el("nav.muted", { "aria-label": "Breadcrumb" }, link("a", route.view(), null, "Overview"), ` / ${place.of}`),
    el("h1", null, qualified(place)),
    overall && (overall.state ? chip(overall.state, route.why(overall)) : chip("Absent")),
    overall && doubt && el("b.doubt.toned", null, "as last known"),
    place.of === "policy" && link("a", { ...route.view("policy", place), view: "compliance" }, null, "Episodes and report"),
    command(context, ["get", ...target(place)], { at: point }));
}

/** The archive of segments can be away in the very incident that the page is opened for. */
function unsealed({ status, frame }) {
  const sealed = status.sealed?.through.time, range = frame.from <= Date.parse(sealed) && rangeAfter(sealed, status);
  return range && el("p", null, link("a.unsealed", { range, at: "" }, null, `Look at the last ${range}, which needs no segment`));
}

function history(context, timeline, edits) {
  const { place, frame } = context;
  if (timeline.total === 0 && place.search) return empty(`No row's name holds “${place.search}”.`);
  if (timeline.total === 0 && !timeline.overall) {
    return empty(`There was no such ${place.of} in this span.`, frame.start && [" ", link("a", { range: "all" }, null, "Look at all time")]);
  }
  return [
    !frame.start && pruned(context),
    notes([
      timeline.behind > 0 && `This leaves out the last ${count(timeline.behind, "fact")}, whose decisions are not stored yet.`,
      timeline.earlierRules && `Part of this was decided under rules version ${timeline.earlierRules.join(" and ")}, which this release cannot check.`,
    ].filter(Boolean)),
    legend(), chart(context, timeline, edits), more(timeline.rows.length, timeline.total), commands(context, timeline),
  ];
}

const spanOf = ({ frame, point }, timeline) => ({ from: frame.start, to: point || timeline.to });

function commands(context, timeline) {
  const { place } = context, cluster = place.of === "cluster" && place.name, span = spanOf(context, timeline);
  return [
    command(context, ["history", ...(cluster ? [] : target(place))], { cluster, transitions: true, ...span }),
    timeline.rows.some((row) => row.entity === "policy-cluster") &&
      command(context, ["report", "compliance"], { policy: !cluster && qualified(place), cluster, ...span }),
  ];
}

function evictions(context, timeline) {
  const { place, moment } = context, onCluster = place.of === "cluster", latest = timeline.evictions.slice(-mostEvictions).reverse();
  return section("evictions", "Evictions in this span", latest.length < timeline.evictions.length && `the last ${number(latest.length)}`,
    table("verdicts", [onCluster ? "Placement" : "Cluster", "Verdict", "Request"], latest.map((mark) => [
      onCluster ? nameLink("placement", { name: mark.placement }) : clusterLink(mark.cluster),
      chip(mark.verdict, route.why({ entity: "eviction", name: mark.name }, mark.fact)),
      [timeLink(mark, moment), ` ${mark.name}${mark.carriedOut ? ", carried out" : ""}. `, el("span.muted", null, mark.message)],
    ])),
    command(context, ["report", "evictions"], { cluster: onCluster && place.name, ...spanOf(context, timeline) }, { wider: !onCluster }));
}
