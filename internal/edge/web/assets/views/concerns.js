// The list of what needs attention.
import { el } from "../dom.js";
import { count, number, plural, qualified } from "../format.js";
import { chip, link, mostRows, nameLink, since, someClusters } from "../parts.js";
import * as route from "../route.js";
import { tone } from "../states.js";

/** How many of a group to ask for, unless the reader has asked for more. */
export const alike = (place) => (place.limit ? "" : 3);

/** With `also`, the links lead to another hub. */
export function concerns(list, total, moment, also) {
  const groups = [...Map.groupBy(list, (concern) => concern.group).values()];
  const unlisted = total - groups.reduce((sum, [first]) => sum + first.alike, 0);
  const all = (text) => (list.length < mostRows ? link("a", { ...also, limit: also ? "" : String(mostRows) }, null, text) : "Search to find them.");
  return el("div.concerns", null,
    groups.map((group) => el(`div.alike.${tone(group[0].type)}`, null,
      group[0].alike > 1 && el("h3", null, sumUp(group[0])),
      el("ul", null, group.map((concern) => entry(concern, moment, also))),
      group[0].alike > group.length && el("p.more", null, `${number(group[0].alike - group.length)} more like these. `, all("Show all")))),
    unlisted > 0 && el("p.more", null, `${number(unlisted)} more, none of them worse. `, all("Show all")));
}

function sumUp({ alike: n, of, type, reach }) {
  return `${type}: ${of ? count(n, of, plural(of)) : number(n)}${reach && of !== "cluster" ? `, each on ${count(reach, "cluster")}` : ""}`;
}

function entry(concern, moment, also) {
  const { of, clusters = [], cause, causeOn, reach } = concern;
  return el("li", null,
    chip(concern.type, { ...also, ...route.why(concern.key) }),
    el("div", null,
      of ? [el("span.muted", null, `${of} `), nameLink(of, concern, also)] : el("b", null, title(concern)),
      clusters.length > 0 && of !== "cluster" && [el("span.muted", null, " on "),
        concern.more && el("b", null, `${number(reach)} clusters: `), someClusters(clusters, concern.more, also)],
      el("p", null, concern.message),
      cause && el("p", null, reach > 1 && el("span.muted", null, `${causeOn}: `), cause)),
    el("div.onset", null, since(concern, moment), concern.since && concern.sinceOverall && el("p.muted", null, "on some cluster")));
}

const title = (concern) => (concern.type === "Stale" ? `The ${concern.name} projection is out of date` : qualified(concern));

/** Only a hub that was observed can be called well. */
export function calm(doubtful, search) {
  const nothing = search ? "Nothing that matches" : "Nothing";
  return doubtful ? el("p.calm.doubt", null, `! ${nothing} needed attention when last known.`) : el("p.calm.good", null, `✓ ${nothing} needs attention.`);
}
