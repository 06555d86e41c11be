// The net change from a moment that was kept to the one that the page shows.
import * as api from "../api.js";
import { command } from "../command.js";
import { awaited, el, empty, table } from "../dom.js";
import { count, number } from "../format.js";
import { about } from "../keyed.js";
import { chip, link, more, notes, section } from "../parts.js";
import { pointField, pointForm } from "../points.js";
import * as route from "../route.js";
import { editList } from "./changes.js";

export function askComparison({ ask, place, point }) {
  const { of, namespace, name, versus, limit } = place;
  if (!versus) return null;
  const span = { from: versus, to: point, limit: limit || 20 }, diff = ask("diff", { of, namespace, name, ...span });
  // The whole hub's edits take every fact between the moments.
  return { versus: ask("position", { at: versus }), diff, editsBetween: !of && api.after(diff, () => ask("diff/edits", span)) };
}

export function comparison(context, { versus, diff, editsBetween }) {
  const { place, position } = context;
  return place.versus && section("comparison", "Two moments compared", link("a", { versus: "" }, null, "Stop comparing"),
    versus?.moment && [
      pointForm("Compare", pointField("versus", "From", versus.moment), pointField("at", "to", position.moment)),
      notes([
        versus.unobserved.some((gap) => gap.to) && "The hub was not observed at the first moment, whose state is only the last one known.",
        versus.sequence > position.sequence && "The first moment is the later one, so this goes back in time.",
      ].filter(Boolean)),
    ],
    awaited(diff, "They cannot be compared.", () => differences(context, diff, editsBetween)));
}

const arrow = ({ previousState, state }) => (previousState === state ? `still ${state}` : `${previousState ?? "new"} → ${state ?? "gone"}`);

function differences(context, { from, to, changes, counts, total, stale = [] }, edits) {
  const same = from.sequence === to.sequence;
  return [
    notes(stale.map((projection) => `The ${projection} projection was out of date at one of them.`)),
    total === 0 ? empty(same ? "They are the same. Move the page in time, or type another moment." : "Nothing differs. What came and went between them is left out.") : [
      el("ul.transitions", null, counts.map((kind) => el("li", null, el("b", null, number(kind.count)), ` ${kind.entity}: ${arrow(kind)}`))),
      table("differences", ["What", "Was", "Became", "Detail"], changes.map((change) => [
        about(change),
        change.previousState ? chip(change.previousState, route.why(change, from.sequence)) : chip("Absent"),
        chip(change.state ?? "Removed", route.why(change, to.sequence)),
        el("span.muted", null, change.detail),
      ])),
      more(changes.length, total, "new failures first"),
    ],
    !context.place.of && awaited(edits, "The changes on the hub cannot be listed.", () => editsMade(context, edits)),
    command(context, ["diff", String(from.sequence), String(to.sequence)], {}, { wider: Boolean(context.place.of) }),
  ];
}

function editsMade(context, { items, total, omitted }) {
  return [
    notes(omitted ? [omitted] : []),
    total > 0 && [el("h3", null, `${count(total, "change")} on the hub between them`), editList(context, items), more(items.length, total, "the newest first")],
  ];
}
