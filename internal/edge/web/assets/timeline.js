// Draws rows of states over time. Height tells states apart as well as colour: the worse, the taller.
import { el } from "./dom.js";
import { day, duration, fullDay, hour, iso, minute, second, stamp } from "./format.js";
import { chip, clusterLink, link, nameLink, tone } from "./parts.js";
import * as route from "./route.js";

const steps = [second, 10 * second, minute, 2 * minute, 5 * minute, 10 * minute, 30 * minute, hour, 3 * hour, 6 * hour, 12 * hour,
  fullDay, 2 * fullDay, 7 * fullDay, 30 * fullDay, 90 * fullDay, 365 * fullDay];
const mostTicks = 8;
// These are the shares of a row's width that a state's word and a tick's label need.
const roomForWord = 0.17, roomForTick = 0.08;

const percent = (share) => `${(share * 100).toFixed(3)}%`;
const rollUp = (entity) => entity.replace("-cluster", "");
const markSign = (verdict) => (verdict === "Allowed" ? "▼" : "⊘");

class Scale {
  constructor({ from, to }) {
    this.from = Date.parse(from);
    this.length = Math.max(Date.parse(to) - this.from, 1);
  }

  share(time) {
    return Math.min(Math.max((new Date(time) - this.from) / this.length, 0), 1);
  }

  box({ from, to }) {
    return { left: percent(this.share(from)), width: percent(this.share(to) - this.share(from)) };
  }

  ticks() {
    const step = steps.find((candidate) => this.length / candidate <= mostTicks) ?? this.length / mostTicks;
    const ticks = [];
    for (let at = Math.ceil(this.from / step) * step; at <= this.from + this.length; at += step) {
      const label = at % fullDay === 0 ? day(at) : iso(at).slice(11, step < minute ? 19 : 16);
      ticks.push({ left: percent(this.share(at)), label: 1 - this.share(at) >= roomForTick && label });
    }
    return ticks;
  }
}

export function chart(timeline, place, moment) {
  const scale = new Scale(timeline);
  const ticks = scale.ticks();
  const marks = Map.groupBy(timeline.evictions, (mark) => `${mark.placement}/${mark.cluster}`);
  // A cluster's placements and policies are observed apart, so each has a group with its own gaps.
  const groups = Map.groupBy([timeline.overall, ...timeline.rows].filter(Boolean), (row) => rollUp(row.entity));
  const marksOn = (row) => (row.entity === "placement-cluster" && !row.namespace && marks.get(`${row.name}/${row.cluster}`)) || [];
  return el("div.chart", null,
    el("div.axis", { "aria-hidden": "true" }, el("div.layer", null, ticks.map(({ left, label }) => el("span", { style: { left } }, label)))),
    [...groups].map(([of, rows]) => [
      place.of === "cluster" && el("h3", null, of === "policy" ? "Policies" : "Placements"),
      el("div.group", { role: "list" },
        el("div.layer", null, ticks.map(({ left }) => el("i.tick", { style: { left } }))),
        rows.map((row) => drawRow(row, marksOn(row), scale, place)),
        el("div.layer", null,
          timeline.unobserved.filter((gap) => gap.of === of).map((gap) => el("i.gap", { style: scale.box(gap), role: "img", "aria-label": `Unobserved ${span(gap)}` })),
          place.at && el("i.future", { style: { left: percent(scale.share(moment)) } }))),
    ]));
}

function drawRow(row, marks, scale, place) {
  let label = el("b", null, "Overall");
  if (row.cluster) label = place.of === "cluster" ? nameLink(rollUp(row.entity), row) : clusterLink(row.cluster);
  return el(row.cluster ? "div.row" : "div.row.overall", { role: "listitem" }, label,
    row.state ? chip(row.state, row) : chip("Absent"),
    el("div.track", null, row.segments.map((segment) => drawSegment(row, segment, marks, scale)), marks.map((mark) => drawMark(mark, scale))));
}

const span = ({ from, to }) => `from ${stamp(from)} for ${duration(Date.parse(to) - Date.parse(from))}`;

function drawSegment(row, segment, marks, scale) {
  const title = `${segment.merged ? `${segment.merged} brief states, at worst ` : ""}${segment.state} ${span(segment)}`;
  const obstacles = [segment.to, ...marks.map((mark) => mark.time)].map((at) => scale.share(at) - scale.share(segment.from));
  const roomy = obstacles.every((distance) => distance < 0 || distance >= roomForWord);
  return link(`a.segment.${tone(segment.state)}`, route.why(row, segment.fact), { style: scale.box(segment), title, "aria-label": title, tabindex: "-1" },
    roomy && tone(segment.state) !== "good" && segment.state);
}

function drawMark(mark, scale) {
  const title = `Eviction ${mark.name}: ${mark.verdict} at ${stamp(mark.time)}`;
  return link("a.mark", route.why({ entity: "eviction", name: mark.name }, mark.fact),
    { style: { left: percent(scale.share(mark.time)) }, title, "aria-label": title, tabindex: "-1" }, markSign(mark.verdict));
}

export function legend() {
  const entry = (sample, text) => el("li", null, el("span.track", { "aria-hidden": "true" }, sample), text);
  return el("ul.legend", null,
    entry(el("i.segment.good"), "well"), entry(el("i.segment.busy"), "waiting or unknown"), entry(el("i.segment.bad"), "failing or violated"),
    entry(el("i.gap"), "unobserved"), entry(el("i.mark", null, markSign("Allowed")), "eviction allowed"), entry(el("i.mark", null, markSign("Blocked")), "refused"));
}

/** Lets the arrow keys walk a chart, whose segments would be too many for the tab key. */
export function walk(event) {
  const row = event.target.closest?.(".row");
  const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  if (!row || !move || event.altKey || event.metaKey) return;
  event.preventDefault();
  const rows = [...document.querySelectorAll(".row")];
  const column = [...row.querySelectorAll("a")].indexOf(event.target) + move[1];
  const links = rows[rows.indexOf(row) + move[0]]?.querySelectorAll("a") ?? [];
  links[Math.min(column, links.length - 1)]?.focus();
}
