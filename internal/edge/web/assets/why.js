// The panel that explains a state or a decision.
import * as api from "./api.js";
import { el, failure } from "./dom.js";
import { qualified } from "./format.js";
import { chip, clusterLink, link, time } from "./parts.js";
import * as route from "./route.js";

const caveats = { listed: ", found by a listing", inferred: ", inferred: it happened earlier, unobserved" };

export const heading = () => el("div.heading", null, el("h2", null, "Why"), link("a.close", { why: "" }, { title: "Close (Esc)" }, "Close"));

export async function why({ ask, place, moment, hub }) {
  const question = route.question(place.why);
  const answer = await ask("explanation", { ...question, at: question.at || place.at });
  const cite = (citation, ...text) => fact(hub, citation, moment, text);
  const part = (title, ...content) => el("div.part", null, el("h3", null, title), content);
  const { decision, removals = [], edits = [], notes = [] } = answer;
  return [
    heading(),
    el("div.lead", null, chip(answer.state ?? "Removed"), el("p.summary", null, answer.summary),
      question.at && question.at !== place.at && el("p.muted", null, "As of ", time(answer.at.time, moment), ". ",
        link("a", { at: question.at }, null, "Move the page there"))),
    notes.map((note) => el("p.note", null, note)),
    answer.reasoning.length > 0 && part("Reasoning", el("ul", null, answer.reasoning.map((sentence) => el("li", null, sentence)))),
    answer.rule && part("Rule", el("p", null, answer.rule)),
    decision && part("Cause of the last decision", cite(decision, decision.cause)),
    answer.inputs.length > 0 && part("Facts behind it", answer.inputs.map((input) =>
      cite(input, el("b", null, `${input.object.kind.split(".")[0]} ${qualified(input.object)}`), ` ${input.says}`,
        input.orEarlier && " (or earlier, in the pruned past)"))),
    edits.length > 0 && part("What was changed, and by whom", edits.map((edit) =>
      cite(edit, el("b", null, edit.summary), edit.details && `: ${edit.details.join("; ")}`))),
    removals.length > 0 && part("Removed from", removals.map((removal) => cite(removal, clusterLink(removal.cluster), `: ${removal.because}`))),
  ];
}

/** A sentence that opens onto the recorded fact. */
function fact(hub, citation, moment, text) {
  if (!citation.fact) return el("p.fact", null, text);
  return el("details.fact", { "data-path": api.hubPath(hub, `facts/${citation.fact}`) },
    el("summary", null, text, el("span.muted", null, `Fact ${citation.fact} at `, time(citation.time, moment), caveats[citation.seen])));
}

export async function openFact({ target }) {
  if (!target.open || target.children.length > 1) return;
  const record = target.appendChild(el("pre", { tabindex: "0" }, "Loading…"));
  try {
    record.textContent = JSON.stringify((await api.get(target.dataset.path)).data, null, 2);
  } catch (error) {
    record.replaceWith(failure("The fact cannot be shown.", error));
  }
}
