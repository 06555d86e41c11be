// The time control: which moment the page shows, and the span around it.
import * as api from "./api.js";
import { byId } from "./dom.js";
import { filter, isNews } from "./feed.js";
import { fullDay, hour, iso, minute, second, stamp } from "./format.js";
import * as route from "./route.js";

const ranges = new Map([["15m", 15 * minute], ["1h", hour], ["6h", 6 * hour], ["24h", fullDay], ["7d", 7 * fullDay], ["30d", 30 * fullDay], ["all", Infinity]]);
const defaultRange = "7d";
// Browsers refuse a page that rewrites its URL many times a second.
const scrubPause = 150;

const scrub = byId("scrub"), typed = byId("moment");
let shown = null;
let scrubbing = null;

/** Returns the time of the page's point, and that of the last fact up to it. */
export async function momentOf({ ask, place, status }) {
  const at = place.at ? await ask("position", { at: place.at }) : status.head;
  const recorded = Date.parse((at.sequence > 0 ? at : status.oldest).time);
  return { moment: /^\d{4}-/.test(place.at) ? Date.parse(place.at) : recorded, recorded };
}

/** Returns the span of the slider and of timelines. In the past it holds still while the moment is in it. */
export function frameOf({ hub, place, status, moment }) {
  const range = ranges.has(place.range) ? place.range : defaultRange;
  const old = shown?.hub === hub && shown.frame.range === range && shown.status.oldest.hash === status.oldest.hash ? shown.frame : null;
  if (place.at && old && moment >= old.from && moment <= old.to) return old;
  const first = Date.parse(status.oldest.time), last = Date.parse(status.head.time), length = ranges.get(range);
  const to = Math.min(last, Math.max(moment + length / 2, first + length));
  const from = Math.max(first, to - length);
  // Without a worker, a timeline ends where the decisions do.
  const end = status.head.sequence - (status.worker ? 0 : status.lag) || status.head.sequence;
  // The log's ends are finer than a millisecond, so they are not given as times.
  return { range, from, to, points: { from: from > first ? iso(from) : "", to: to < last ? iso(to) : end } };
}

export function showTime(context) {
  const { place, frame, moment } = (shown = context);
  byId("time").hidden = false;
  byId("time").classList.toggle("past", Boolean(place.at));
  byId("live").textContent = place.at ? "Back to live" : "Live";
  byId("live").setAttribute("aria-pressed", String(!place.at));
  byId("later").disabled = !place.at;
  byId("range").value = frame.range;
  if (!scrubbing) {
    const step = Math.max(1, Math.round((frame.to - frame.from) / second / 500));
    const max = Math.ceil(frame.to / second);
    // The steps are counted back from the end, so that the end can be reached.
    Object.assign(scrub, { step, max, min: max - Math.ceil((max - frame.from / second) / step) * step });
    scrub.value = place.at ? Math.floor(moment / second) : max;
    scrub.setAttribute("aria-valuetext", `${stamp(moment)} UTC`);
    if (document.activeElement !== typed) typed.value = stamp(moment);
  }
}

function pointOfSlider() {
  const time = scrub.valueAsNumber * second, { head, oldest } = shown.status;
  if (time >= Date.parse(head.time)) return "";
  return time <= Date.parse(oldest.time) ? String(oldest.sequence) : iso(Math.min(Math.max(time, shown.frame.from), shown.frame.to));
}

function onScrub() {
  typed.value = stamp(scrub.valueAsNumber * second);
  scrubbing ??= setTimeout(() => {
    scrubbing = null;
    route.go({ at: pointOfSlider() }, { replace: Boolean(route.current().at) });
  }, scrubPause);
}

function complain(message) {
  typed.setCustomValidity(message);
  typed.reportValidity();
}

async function onType(event) {
  event.preventDefault();
  // A time of day is one on the day that is shown.
  const text = typed.value.trim().replace(/^\d\d:\d\d(:\d\d)?$/, `${stamp(shown.moment).slice(0, 10)} $&`)
    .replace(/^(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d)(:\d\d)?$/, (_, date, time, seconds = ":00") => `${date}T${time}${seconds}Z`);
  try {
    const at = await api.get(api.hubPath(shown.hub, "position"), { at: text });
    typed.blur();
    // An age would mean another moment to whoever gets the link.
    route.go({ at: text === "" || /^\d{4}-/.test(text) ? text : String(at.sequence) });
  } catch (error) {
    complain(error.message.replace(/^At: /, ""));
  }
}

/** Moves to the view's previous or next change of state. */
export async function step(direction) {
  const place = route.current();
  if (!shown || (direction > 0 && !place.at)) return;
  const ask = (path, parameters) => api.get(api.hubPath(shown.hub, path), parameters);
  try {
    const { sequence } = await ask("position", { at: place.at });
    if (direction < 0 && sequence <= shown.status.oldest.sequence) return;
    const bounds = direction > 0 ? { from: sequence + 1 } : { to: sequence - 1, order: "newest" };
    const { items } = await ask("decisions", { ...filter(place), ...bounds });
    const found = items.find(isNews) ?? items.at(-1);
    if (found || direction > 0) route.go({ at: found?.event.factseq ?? "" });
  } catch (error) {
    complain(error.message);
  }
}

scrub.addEventListener("input", onScrub);
typed.addEventListener("input", () => typed.setCustomValidity(""));
byId("time").addEventListener("submit", onType);
byId("live").addEventListener("click", () => route.go({ at: "" }));
byId("earlier").addEventListener("click", () => step(-1));
byId("later").addEventListener("click", () => step(1));
byId("range").addEventListener("change", ({ target }) => route.go({ range: target.value === defaultRange ? "" : target.value }));
