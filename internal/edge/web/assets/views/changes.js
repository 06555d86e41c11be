// What was changed on the hub, and by whom.
import { command, target } from "../command.js";
import { awaited, el, empty } from "../dom.js";
import { number } from "../format.js";
import { aftermath, link, more, pruned, section, timeLink } from "../parts.js";

const alwaysShown = 2;

export function changes(context, answer) {
  const { place, frame, point } = context, onCluster = place.of === "cluster";
  const before = !frame.start && pruned(context);
  return section("changes", "Changes on the hub", answer?.total > 0 && `${number(answer.total)} in this span${onCluster ? ", to it and to what has been on it" : ""}`,
    awaited(answer, "The changes cannot be shown.", ({ items, total, audited }) => {
      if (total === 0) return [empty("None was recorded in this span."), before];
      // The last change that failures followed is the one that an incident is about.
      const suspect = items.find((edit) => edit.thenFailed), isShown = (edit, i) => i < alwaysShown || edit === suspect;
      const others = items.filter((edit, i) => !isShown(edit, i));
      return [
        editList(context, items.filter(isShown)),
        others.length > 0 && el("details", null, el("summary", null, `${number(total - items.length + others.length)} more`),
          editList(context, others), more(items.length, total, "the newest first")),
        before,
        !audited && el("p.muted", null, "The log has no audit events, so it names no user."),
        [onCluster ? [] : target(place), place.of === "run" && ["approvals"]].map((words) =>
          words && command(context, ["history", ...words], { edits: true, from: frame.start, to: point }, { wider: words.length < 2 })),
      ];
    }));
}

export const editList = (context, edits) => el("ol.events.edits", null, edits.map((edit) => entry(context, edit)));

function entry({ place, moment, status }, edit) {
  const { gist, thenFailed } = edit, details = edit.details ? [...edit.details, `${edit.summary}.`] : [];
  return el("li", null, timeLink(edit, moment), el("div", null,
    el("p", null, el("b", null, gist), edit.seen === "inferred" && ", earlier and unobserved", ". ",
      thenFailed && el("b.bad.toned", null, `✕ Then ${aftermath(edit, place.of === "cluster")}. `),
      edit.fact > status.oldest.sequence && link("a.aside", { versus: String(edit.fact - 1) }, null, "Compare with before")),
    details.length > 0 && el("details.muted", null, el("summary", null, details[0]), details.slice(1).map((detail) => el("p", null, detail)))));
}
