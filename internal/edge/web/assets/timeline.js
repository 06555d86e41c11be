// Draws rows of states over time. Height tells states apart as well as colour: the worse, the taller.
import { el } from "./dom.js";
import { duration, plural, qualified, second, stamp } from "./format.js";
import { rollUp } from "./keyed.js";
import { aftermath, chip, clusterLink, link, nameLink, times } from "./parts.js";
import * as route from "./route.js";
import { Scale } from "./scale.js";
import { tone } from "./states.js";

// These are the shares of a row's width that a state's word, a mark and a change's words need.
const roomForWord = 0.17, roomForMark = 0.03, roomForChange = 0.2;

const evictionSign = (verdict) => (verdict === "Allowed" ? "▼" : "⊘");
const ownerOf = (key) => `${rollUp(key.entity)} ${qualified(key)}`;

/** The edits may be awaited still. In the past the axis keeps the frame's end, and nothing is drawn after the moment. */
export function chart({ place, frame }, timeline, edits = []) {
  const scale = new Scale(Date.parse(timeline.from), Math.max(Date.parse(timeline.to), place.at ? frame.to : 0));
  const ticks = scale.ticks(), onCluster = place.of === "cluster";
  const evictions = Map.groupBy(timeline.evictions, (mark) => `placement ${mark.placement} ${mark.cluster}`);
  // On a cluster each row has its own changes. Otherwise they are all rows', and have a lane.
  const changes = Map.groupBy(onCluster ? edits : [], (edit) => ownerOf(edit.of)), shared = bunches(onCluster ? [] : edits, scale);
  // A cluster's placements, policies and works are observed apart, so each has a group with its own gaps.
  const groups = Map.groupBy([timeline.overall, ...timeline.rows].filter(Boolean), (row) => rollUp(row.entity));
  return el("div.chart", null,
    el("div.axis", { "aria-hidden": "true" }, el("div.layer", null, ticks.map(({ style, label }) => el("span", { style }, label)))),
    !onCluster && lane(shared, scale),
    [...groups].map(([of, rows]) => [
      onCluster && of !== "cluster" && el("h3", null, plural(of)),
      el("div.group", { role: "list" },
        el("div.layer", null, ticks.map(({ style }) => el("i.tick", { style })), shared.map(([{ time }]) => el("i.changed", { style: scale.at(time) }))),
        rows.map((row) => drawRow(row, onCluster, scale, evictions.get(`${ownerOf(row)} ${row.cluster}`) ?? [], bunches(changes.get(ownerOf(row)) ?? [], scale))),
        el("div.layer", null,
          timeline.unobserved.filter((gap) => gap.of === of).map((gap) =>
            el("i.gap", { style: scale.box(gap), role: "img", "aria-label": `Unobserved from ${stamp(gap.from)} to ${stamp(gap.to)}` })),
          place.at && el("i.future", { style: scale.at(timeline.to) }))),
    ]));
}

function drawRow(row, onCluster, scale, evictions, changes) {
  let label = el("b", null, onCluster ? "Health" : "Overall");
  if (row.cluster) label = onCluster ? nameLink(rollUp(row.entity), row) : clusterLink(row.cluster);
  const marked = [...evictions, ...changes.map(([first]) => first)].map((mark) => mark.time);
  return el(row.cluster ? "div.row" : "div.row.overall", { role: "listitem" }, label,
    row.state ? chip(row.state, route.why(row)) : chip("Absent"),
    el("div.track", null, row.segments.map((segment) => drawSegment(row, segment, marked, scale)),
      evictions.map((mark) => drawEviction(mark, scale)), changes.map((bunch) => drawChange(bunch, scale))),
    times(row.seconds ?? {}));
}

function drawSegment(row, segment, marked, scale) {
  const { from, to, state, step, merged, unobservedSeconds: unobserved = 0 } = segment;
  const word = step ? `${state} at ${step}` : state, observed = Math.max((Date.parse(to) - Date.parse(from)) / second - unobserved, 0);
  const title = `${merged ? `${merged} brief states, at worst ` : ""}${word} from ${stamp(from)} for ${duration(observed)}` +
    (unobserved ? `, and ${duration(unobserved)} unobserved` : "");
  const roomy = [to, ...marked].map((at) => scale.share(at) - scale.share(from)).every((distance) => distance < 0 || distance >= roomForWord);
  return link(`a.segment.${tone(state)}`, route.why(row, segment.longest), { style: scale.box(segment), title, "aria-label": title, tabindex: "-1" },
    roomy && !["good", "gone"].includes(tone(state)) && (step ? `at ${step}` : state));
}

function drawEviction(mark, scale) {
  const title = `Eviction ${mark.name}: ${mark.verdict} at ${stamp(mark.time)}`;
  return link("a.mark", route.why({ entity: "eviction", name: mark.name }, mark.fact),
    { style: scale.at(mark.time), title, "aria-label": title, tabindex: "-1" }, evictionSign(mark.verdict));
}

/** Gathers the edits whose marks would cover each other. They are given newest first, and returned oldest first. */
function bunches(edits, scale) {
  const all = [];
  for (const edit of edits.toReversed()) {
    if (all.length > 0 && scale.share(edit.time) - scale.share(all.at(-1)[0].time) < roomForMark) all.at(-1).push(edit);
    else all.push([edit]);
  }
  return all;
}

function drawChange(bunch, scale) {
  const title = bunch.slice(-10).map((edit) => `${stamp(edit.time)} ${[edit.summary, ...edit.details ?? []].join("; ")}`).join("\n");
  return link("a.mark.change", { at: String(bunch.at(-1).fact) }, { style: scale.at(bunch[0].time), title, "aria-label": title, tabindex: "-1" }, "◆");
}

/** The changes that bear on all rows, each with a few words where there is room. */
function lane(all, scale) {
  return el("div.row.lane", null, el("b", null, "Changes"), el("span"), el("div.track", null, all.map((bunch, i) => {
    const span = { from: bunch[0].time, to: all[i + 1]?.[0].time ?? scale.from + scale.length };
    const named = bunch.findLast((edit) => edit.thenFailed) ?? bunch.at(-1);
    return [drawChange(bunch, scale), scale.share(span.to) - scale.share(span.from) >= roomForChange &&
      el("span.words", { style: scale.box(span) }, named.gist, bunch.length > 1 && ` (+${bunch.length - 1})`,
        named.thenFailed && el("b.bad", null, `then ${aftermath(named)}`))];
  })));
}

export function legend() {
  const entry = (sample, text) => el("li", null, el("span.track", { "aria-hidden": "true" }, sample), text);
  return el("ul.legend", null,
    entry(el("i.segment.good"), "well"), entry(el("i.segment.busy"), "waiting or unknown"), entry(el("i.segment.doubt"), "unreachable or in doubt"),
    entry(el("i.segment.bad"), "failing or violated"), entry(el("i.gap"), "unobserved"), entry(el("i.mark.change", null, "◆"), "change"),
    entry(el("i.mark", null, evictionSign("Allowed")), "eviction"), entry(el("i.mark", null, evictionSign("Blocked")), "refused"));
}
