// What only a cluster's view has: how the hub knows it, and what happened to it.
import { command } from "../command.js";
import { awaited, el, empty } from "../dom.js";
import { number } from "../format.js";
import { chip, more, notes, pruned, section, timeLink } from "../parts.js";
import { tone } from "../states.js";

const bearsOnHealth = ({ what }) => ["bad", "doubt", "good"].includes(tone(what));

export function memberFacts(answer) {
  return [
    el("ul.registrations", null, (answer?.member?.registrations ?? []).map(({ kind, health, why, labels = {}, taints = [] }) => el("li", null,
      el("span.muted", null, `As a ${kind.split(".")[0]} `), chip(health), why && ` ${why}`, " ",
      Object.entries(labels).map(([key, value]) => el("code.tag", null, `${key}=${value}`)),
      taints.map((taint) => el("code.tag.doubt", null, `taint ${taint}`))))),
    notes(answer?.notes),
  ];
}

export function memberHistory(context, answer) {
  const { place, frame, point, moment } = context;
  return section("history", "What happened to it", answer?.total > 0 && `${number(answer.total)} in this span`,
    awaited(answer, "Its history cannot be shown.", ({ history, total }) => [
      total === 0 ? empty("Nothing in this span.") : el("ol.events", null, history.map((event) => el("li", null, timeLink(event, moment),
        el("p", null, bearsOnHealth(event) ? chip(event.what) : el("b", null, event.what), " ",
          event.kind && el("span.muted", null, `as a ${event.kind.split(".")[0]}. `), event.text)))),
      more(history.length, total, "the newest first"),
      !frame.start && pruned(context),
      command(context, ["history", "members", place.name], { from: frame.start, to: point }),
    ]));
}
