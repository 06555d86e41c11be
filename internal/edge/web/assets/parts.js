// The small pieces that all views share.
import { el } from "./dom.js";
import { age, clock, count, duration, exactly, number, qualified, second } from "./format.js";
import * as route from "./route.js";
import { byTrouble, sign, tone } from "./states.js";

export function link(selector, changes, attributes, ...content) {
  return el(selector, { href: route.href(changes), "data-id": JSON.stringify(changes), ...attributes }, content);
}

/** A state, as a sign and a word. With the changes that ask why, it is a link to its explanation. */
export function chip(state, why) {
  const content = [el("span.sign", { "aria-hidden": "true" }, sign(state)), el("span.word", null, state)];
  return why ? link(`a.chip.${tone(state)}`, why, { title: `Why ${state}?` }, content) : el(`span.chip.${tone(state)}`, null, content);
}

export const nameLink = (of, subject, also) => link("a.name", { ...also, ...route.view(of, subject) }, { title: qualified(subject) }, qualified(subject));
export const clusterLink = (name, also) => nameLink("cluster", { name }, also);

export const commas = (items) => items.map((item, i) => [i > 0 && ", ", item]);

/** Names the first of some clusters, and counts the others. */
export const someClusters = (names, others, also) => [commas(names.map((name) => clusterLink(name, also))), others > 0 && ` and ${number(others)} more`];

/** Numbers by state, the troubled first. */
export const counts = (byState) => el("span.counts", null, byTrouble(byState).map(([state, n]) => el(`span.${tone(state)}`, null, `${number(n)} ${state}`)));

/** Seconds by state, the troubled first. */
export const times = (byState) =>
  el("span.counts.times", null, byTrouble(byState).map(([state, seconds]) => el(`span.${tone(state)}`, null, `${state} ${duration(seconds)}`)));

export const time = (at, moment) => el("time", { datetime: at, title: exactly(at) }, clock(at, moment));

/** A time that moves the page there. Many facts can share one, so it goes by the fact if there is one. */
export const timeLink = ({ time: at, fact }, moment) => link("a.when", { at: String(fact ?? at) }, null, time(at, moment));

/** What a listing found may have been so for long, so its age is only the least that it can be. */
export function since({ since: at, orEarlier }, moment) {
  if (!at) return null;
  const span = moment - Date.parse(at);
  const length = orEarlier ? span >= second && el("b", null, `over ${age(span)}`) : el("b", null, age(span));
  return el("span.since", null, length, " since ", time(at, moment), orEarlier && " or earlier");
}

/** Says what failed after an edit, and how soon: a failure days later is seldom its doing. */
export function aftermath({ time: edited, thenFailed, firstFailed }, onCluster) {
  const delay = Date.parse(firstFailed) - Date.parse(edited), when = delay < second ? "at once" : `${age(delay)} later`;
  return `${onCluster ? "it failed here" : `${count(thenFailed, "cluster")} failed`}, ${thenFailed > 1 ? "the first " : ""}${when}`;
}

export const section = (id, title, aside, ...content) =>
  el("section", { id }, el("div.heading", null, el("h2", null, title), el("span.muted", null, aside)), content);

export const notes = (texts = []) => texts.map((text) => el("p.note", null, text));

export const mostRows = 1000;

/** Says that a list is cut short, and offers more of it. */
export function more(shown, total, order = "the troubled first") {
  if (shown >= total) return null;
  const limit = Math.min(shown * 4, mostRows);
  return el("p.more", null, `Showing ${number(shown)} of ${number(total)}, ${order}. `,
    shown < mostRows ? link("a", { limit: String(limit) }, null, `Show ${number(Math.min(limit, total))}`) : "The command gives them all.");
}

/** Says that a span which begins with the log does not begin with the hub's history. */
export function pruned({ status, moment }) {
  return status.prunedTo && el("p.note.pruned", null, "What came before ", time(status.oldest.time, moment),
    ` was pruned from the store. It is in the archive ${status.prunedTo}.`);
}
