// The view of one placement, policy or cluster.
import { el, empty, failure, table } from "./dom.js";
import { number, qualified } from "./format.js";
import { concerns } from "./overview.js";
import { chip, clusterLink, counts, link, more, nameLink, section, time } from "./parts.js";
import * as route from "./route.js";
import { chart, legend } from "./timeline.js";

const mostEvictions = 20;

export async function subject({ ask, place, moment, frame, showEarly }) {
  const { of, namespace, name, at, search } = place;
  // Each part fails by itself, so that the rest is still shown. A server that is away fails them all.
  const partly = (promise) => promise.catch((error) => (error.status ? { error } : Promise.reject(error)));
  const tracks = partly(ask("timeline", { of, namespace, name, at, search, limit: place.limit, ...frame.points }));
  // The other answers may need a fold, which the timeline does not wait for.
  tracks.then((timeline) => showEarly(layOut(place, moment, timeline)), () => {});
  return layOut(place, moment, ...await Promise.all([
    tracks,
    partly(ask("overview", { at, search: qualified(place) })),
    of === "cluster" && partly(ask("drain", { cluster: name, at })),
  ]));
}

function layOut(place, moment, timeline, { attention = [], error } = {}, preview = null) {
  const { of, name } = place, { overall } = timeline;
  const own = attention.filter((c) => (of === "cluster" ? c.clusters?.includes(name) : c.of === of && qualified(c) === qualified(place)));
  return [
    el("div.title", null,
      el("nav.muted", { "aria-label": "Breadcrumb" }, link("a", route.view(), null, "Overview"), ` / ${of}`),
      el("h1", null, qualified(place)),
      overall && (overall.state ? chip(overall.state, overall) : chip("Absent"))),
    error ? failure("What needs attention cannot be shown.", error) : concerns(own, moment),
    section("timeline", "Timeline", timeline.counts && counts(timeline.counts), history(timeline, place, moment)),
    preview && section("drain", "Drain preview", "Nothing is evicted.", drain(preview)),
    timeline.evictions?.length > 0 && evictions(timeline.evictions, of, moment),
  ];
}

function history(timeline, place, moment) {
  if (timeline.error) return failure("The timeline cannot be shown.", timeline.error);
  if (timeline.total === 0 && place.search) return empty(`No row's name holds “${place.search}”.`);
  if (timeline.total === 0 && !timeline.overall) {
    return empty(place.of === "cluster" ? "Nothing was on such a cluster in this span." : `There was no such ${place.of} in this span.`,
      place.range !== "all" && [" ", link("a", { range: "all" }, null, "Look at all time")]);
  }
  return [legend(), chart(timeline, place, moment), more(timeline.rows.length, timeline.total)];
}

function drain(preview) {
  if (preview.error) return failure("There is no preview.", preview.error);
  const refused = preview.evictions.filter((eviction) => eviction.verdict !== "Allowed").length;
  let answer = `${number(refused)} of ${number(preview.evictions.length)} placements could not be evicted.`;
  if (refused === 0) answer = preview.evictions.length > 0 ? "Every placement could be evicted." : "There is nothing to evict.";
  return [
    el("p.answer", null, answer),
    preview.evictions.length > 0 && table("verdicts", ["Placement", "Verdict", "Why"], preview.evictions.map((eviction) => [
      nameLink("placement", { namespace: eviction.namespace, name: eviction.placement }), chip(eviction.verdict), eviction.message,
    ])),
    preview.breaches.map(({ placement, available, required, already }) => el("p.note", null, nameLink("placement", { name: placement }),
      ` would have ${available} available where its budget intends ${required}.`, already && " It is breached already.")),
    (preview.notes ?? []).map((note) => el("p.note", null, note)),
  ];
}

function evictions(marks, of, moment) {
  const latest = marks.slice(-mostEvictions).reverse();
  return section("evictions", "Evictions in this span", latest.length < marks.length && `the last ${latest.length}`,
    table("verdicts", [of === "cluster" ? "Placement" : "Cluster", "Verdict", "Request"], latest.map((mark) => [
      of === "cluster" ? nameLink("placement", { name: mark.placement }) : clusterLink(mark.cluster),
      chip(mark.verdict, { entity: "eviction", name: mark.name }, mark.fact),
      [time(mark.time, moment), ` ${mark.name}${mark.carriedOut ? ", carried out" : ""}. `, el("span.muted", null, mark.message)],
    ])));
}
