// The small pieces that all views share.
import { el } from "./dom.js";
import { clock, duration, number, qualified, stamp } from "./format.js";
import * as route from "./route.js";

const good = ["Available", "DiffReported", "Compliant", "Allowed", "Fresh", "Cleared", "Pickable", "Selected"];
const bad = [
  "Failing", "Faulty", "NonCompliant", "Stuck", "BudgetBreached", "Blocked", "Failed", "SelectionFailed",
  "HeartbeatLapsed", "ClusterUnavailable", "InvalidResourceSelectors",
];
const doubtful = [
  "HubDisagrees", "Stale", "Unseen", "Malformed", "Invalid", "Undetermined", "Unscheduled", "Unreachable",
  "TooFewClusters", "NoResources", "OrphanedBindings", "EvictionUnanswered",
];
const tones = ["bad", "doubt", "busy", "good"];

export function tone(state) {
  if (good.includes(state)) return "good";
  if (bad.includes(state)) return "bad";
  if (doubtful.includes(state)) return "doubt";
  return ["Removed", "Absent", "Excluded"].includes(state) ? "gone" : "busy";
}

const signs = { good: "✓", bad: "✕", doubt: "!", busy: "…", gone: "–" };
const sign = (state) => el("span.sign", { "aria-hidden": "true" }, signs[tone(state)]);

export function link(selector, changes, attributes, ...content) {
  return el(selector, { href: route.href(changes), "data-id": JSON.stringify(changes), ...attributes }, content);
}

/** A state, as a sign and a word. With a key, it is a link to its explanation. */
export function chip(state, key, fact) {
  const content = [sign(state), el("span.word", null, state)];
  if (!key) return el(`span.chip.${tone(state)}`, null, content);
  return link(`a.chip.${tone(state)}`, route.why(key, fact), { title: `Why ${state}?` }, content);
}

export const nameLink = (of, subject) => link("a.name", route.view(of, subject), { title: qualified(subject) }, qualified(subject));
export const clusterLink = (name) => nameLink("cluster", { name });

/** Numbers by state, the troubled first. */
export function counts(byState) {
  return el("span.counts", null, Object.entries(byState)
    .sort(([a], [b]) => tones.indexOf(tone(a)) - tones.indexOf(tone(b)) || a.localeCompare(b))
    .map(([state, n]) => el(`span.${tone(state)}`, null, `${number(n)} ${state}`)));
}

export const time = (at, moment) => el("time", { datetime: at, title: `${stamp(at)} UTC` }, clock(at, moment));

export function since(at, moment) {
  return at && el("span.since", null, el("b", null, duration(moment - Date.parse(at))), " since ", time(at, moment));
}

export const section = (id, title, aside, ...content) =>
  el("section", { id }, el("div.heading", null, el("h2", null, title), el("span.muted", null, aside)), content);

const mostRows = 1000;

/** Says that a list is cut short, and offers more of it. */
export function more(shown, total) {
  if (shown >= total) return null;
  const limit = Math.min(shown * 4, mostRows);
  return el("p.more", null, `Showing ${number(shown)} of ${number(total)}, the troubled first. `,
    shown < mostRows ? link("a", { limit: String(limit) }, null, `Show ${number(Math.min(limit, total))}`) : "Search to find the others.");
}
