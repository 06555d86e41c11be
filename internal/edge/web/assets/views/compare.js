// The net change from a moment that was kept to the one that the page shows.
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
  return versus && { versus: ask("position", { at: versus }), diff: ask("diff", { of, namespace, name, from: versus, to: point, limit: limit || 20 }) };
}

export function comparison(context, { versus, diff }) {
  const { place, position } = context;
  return place.versus && section("comparison", "Two moments compared", link("a", { versus: "" }, null, "Stop comparing"),
    versus?.moment && [
      pointForm("Compare", pointField("versus", "From", versus.moment), pointField("at", "to", position.moment)),
      notes([
        versus.unobserved.some((gap) => gap.to) && "The hub was not observed at the first moment, whose state is only the last one known.",
        versus.sequence > position.sequence && "The first moment is the later one, so this goes back in time.",
      ].filter(Boolean)),
    ],
    awaited(diff, "They cannot be compared.", () => differences(context, diff)));
}

const arrow = ({ previousState, state }) => (previousState === state ? `still ${state}` : `${previousState ?? "new"} → ${state ?? "gone"}`);

function differences(context, { from, to, changes, counts, total, edits, totalEdits, editsOmitted, stale = [] }) {
  const same = from.sequence === to.sequence;
  return [
    notes([editsOmitted, ...stale.map((projection) => `The ${projection} projection was out of date at one of them.`)].filter(Boolean)),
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
    totalEdits > 0 && [el("h3", null, `${count(totalEdits, "change")} on the hub between them`), editList(context, edits), more(edits.length, totalEdits, "the newest first")],
    command(context, ["diff", String(from.sequence), String(to.sequence)]),
  ];
}
