// Every hub on one screen, the worst first. Each says how far its part can be relied on.
import * as api from "../api.js";
import { command } from "../command.js";
import { awaited, el, empty } from "../dom.js";
import { count, number, plural, second, zoned } from "../format.js";
import { unreached } from "../notices.js";
import { chip, link, notes } from "../parts.js";
import * as route from "../route.js";
import { calm, concerns } from "./concerns.js";

const lists = ["placement", "work", "run", "policy", "cluster"];

export const hubs = {
  timeless: true, ofAllHubs: true, every: 5 * second,
  ask: ({ place, signal }) => ({ answer: api.get("all-hubs/overview", { at: place.at, search: place.search, limit: 3, alike: 1 }, signal) }),
  layOut: (context, { answer }) => [
    el("div.title", null, el("h1", null, "All hubs"), context.place.at && el("b.past.toned", null, `at ${context.place.at}`),
      command(context, ["get"], { "all-hubs": !context.archive, at: context.place.at })),
    awaited(answer, "The hubs cannot be shown.", () => layOut(context, answer.hubs)),
  ],
};

const isFresh = (part) => part.state === "Fresh";

/** A hub without an answer comes first. The others go by their worst concern, as one hub's concerns do, and only then by how many they have. */
function worstFirst(a, b) {
  const rank = ({ answer }) => {
    const { tier, reach } = answer ? answer.attention[0] ?? { tier: Number.MAX_SAFE_INTEGER } : { tier: -1 };
    return { tier, reach: reach ?? 0, total: answer?.totals.attention ?? 0 };
  };
  const [x, y] = [a, b].map(rank);
  return x.tier - y.tier || y.reach - x.reach || y.total - x.total || isFresh(a) - isFresh(b);
}

function layOut(context, parts) {
  if (parts.length === 0) return empty("Nothing has been recorded for any hub.");
  const troubled = parts.filter((part) => part.answer?.totals.attention > 0).length, doubtful = parts.filter((part) => !isFresh(part)).length;
  return [
    el("p.answer", null, `${count(parts.length, "hub")}: ${number(troubled)} with something that needs attention, ${number(doubtful)} not up to date.`),
    el("ul.hubs", null, parts.toSorted(worstFirst).map((part) => hub(context, part))),
  ];
}

function hub({ place }, part) {
  const { answer, state, reason, observedUntil } = part, there = { ...route.view(), hub: part.hub };
  const unheard = unreached(answer ?? {});
  const moment = isFresh(part) && !place.at ? Date.now() : Date.parse(observedUntil ?? answer?.at.time);
  return el(isFresh(part) ? "li" : "li.last-known", { "data-id": part.hub },
    el("div.heading", null, el("h2", null, link("a", there, null, part.hub)), chip(state),
      answer && el("span.muted", null, lists.filter((of) => answer.totals[plural(of)] > 0).map((of) => count(answer.totals[plural(of)], of, plural(of))).join(", "))),
    reason && el("p.reason", null, `${reason[0].toUpperCase()}${reason.slice(1)}.`, observedUntil && ` Last observed at ${zoned(observedUntil)}.`),
    notes(part.notes),
    unheard.length > 0 && el("p.reason.doubt.toned", null, `! Notifications are not reaching ${unheard.join(", ")}. `,
      link("a", { ...route.page("status"), hub: part.hub }, null, "See the receivers")),
    answer && (answer.attention.length > 0 ? concerns(answer.attention, answer.totals.attention, moment, there) : calm(!isFresh(part), place.search)));
}
