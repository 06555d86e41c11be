// The time control: the slider, the steps, and the span around the moment.
import * as api from "./api.js";
import { byId } from "./dom.js";
import { filter } from "./feed.js";
import { exactly, fullDay, hour, iso, minute, second, zoned } from "./format.js";
import { complain } from "./points.js";
import * as route from "./route.js";

const ranges = new Map([["15m", 15 * minute], ["1h", hour], ["6h", 6 * hour], ["24h", fullDay], ["7d", 7 * fullDay], ["30d", 30 * fullDay], ["all", Infinity]]);
const defaultRange = "7d";
// Browsers refuse a page that rewrites its URL many times a second.
const scrubPause = 150;

const scrub = byId("scrub"), typed = byId("moment");
let shown = null;
let scrubbing = null, stepping = Promise.resolve();

/** Returns the span of the slider and of timelines, and its start as a point. In the past it holds still while the moment is in it. */
export function frameOf({ hub, place, status, position }) {
  const range = ranges.has(place.range) ? place.range : defaultRange, moment = Date.parse(position.moment);
  const old = shown?.hub === hub && shown.frame.range === range && shown.status.oldest.hash === status.oldest.hash ? shown.frame : null;
  if (place.at && old && moment >= old.from && moment <= old.to) return old;
  const first = Date.parse(status.oldest.time), last = Math.max(Date.parse(status.head.time), moment), length = ranges.get(range);
  const to = Math.min(last, Math.max(moment + length / 2, first + length));
  const from = Math.max(first, to - length);
  // The log's start is finer than a millisecond, so it is not given as a time.
  return { range, from, to, start: from > first ? iso(from) : "" };
}

/** Returns the longest range that, back from the present, stays clear of a time. */
export const rangeAfter = (time, { head }) => [...ranges].findLast(([, length]) => Date.parse(head.time) - length > Date.parse(time))?.[0];

export function showTime(context) {
  const { place, frame, position } = (shown = context);
  byId("time").hidden = false;
  byId("time").classList.toggle("past", Boolean(place.at));
  const present = context.archive || context.doubt ? "Last known" : "Live";
  byId("live").textContent = place.at ? `Back to ${context.archive ? "the end" : "live"}` : present;
  byId("live").ariaPressed = String(!place.at);
  byId("compare").ariaPressed = String(Boolean(place.versus));
  byId("later").disabled = !place.at;
  byId("range").value = frame.range;
  if (scrubbing) return;
  const step = Math.max(1, Math.round((frame.to - frame.from) / second / 500));
  const max = Math.ceil(frame.to / second);
  // The steps are counted back from the end, so that the end can be reached.
  Object.assign(scrub, { step, max, min: max - Math.ceil((max - frame.from / second) / step) * step });
  scrub.value = place.at ? Math.floor(Date.parse(position.moment) / second) : max;
  scrub.ariaValueText = zoned(position.moment);
  if (document.activeElement !== typed) typed.value = typed.defaultValue = exactly(position.moment);
}

export function hideTime() {
  shown = null;
  byId("time").hidden = true;
}

function pointOfSlider() {
  const time = scrub.valueAsNumber * second, { head, oldest } = shown.status;
  if (time >= Date.parse(head.time)) return "";
  return time <= Date.parse(oldest.time) ? String(oldest.sequence) : iso(Math.min(Math.max(time, shown.frame.from), shown.frame.to));
}

/** Moves the page at once, and then at intervals for as long as the slider does. */
function followSlider(sent) {
  scrubbing = null;
  if (!shown) return;
  const at = pointOfSlider();
  if (at === sent) return shown.place.at === at && showTime(shown);
  route.go({ at }, { replace: Boolean(route.current().at) });
  scrubbing = setTimeout(followSlider, scrubPause, at);
}

/** Moves to the view's previous or next change of state. Each step starts where the one before it has ended. */
export function step(direction) {
  stepping = stepping.then(() => takeStep(direction)).catch((error) => complain(typed, error.message));
}

async function takeStep(direction) {
  const place = route.current();
  if (!shown || (direction > 0 && !place.at)) return;
  const ask = (path, parameters) => api.get(api.hubPath(place.hub, path), parameters);
  const { sequence, time, moment } = await ask("position", { at: place.at });
  // From a later time, or from the present, the last fact is still a step back.
  const last = /^\d+$/.test(place.at) || (place.at && time === moment) ? sequence - 1 : sequence;
  if (direction < 0 && last < shown.status.oldest.sequence) return;
  const { items: [found] } = await ask("decisions", { ...filter(place), limit: 1, ...(direction > 0 ? { from: sequence + 1 } : { to: last, order: "newest" }) });
  if (found || direction > 0) route.go({ at: found?.event.factseq ?? "" });
}

export function toggleComparing() {
  if (shown) route.go({ versus: shown.place.versus ? "" : shown.pinned });
}

scrub.addEventListener("input", () => {
  typed.value = typed.defaultValue = zoned(scrub.valueAsNumber * second);
  if (!scrubbing) followSlider();
});
byId("live").addEventListener("click", () => route.go({ at: "" }));
byId("earlier").addEventListener("click", () => step(-1));
byId("later").addEventListener("click", () => step(1));
byId("compare").addEventListener("click", toggleComparing);
byId("range").addEventListener("change", ({ target }) => route.go({ range: target.value === defaultRange ? "" : target.value }));
