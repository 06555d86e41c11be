// The panel that explains a state or a decision. That of a state follows the page's moment.
import * as api from "./api.js";
import { command, target } from "./command.js";
import { byId, el, failure } from "./dom.js";
import { qualified, zoned } from "./format.js";
import { rollUp } from "./keyed.js";
import { chip, clusterLink, link, notes, time } from "./parts.js";
import * as route from "./route.js";

const caveats = { listed: ", found by a listing", inferred: ", inferred: it happened earlier, unobserved" };
const explainable = ["placement", "policy", "work", "run", "approval", "eviction", "warning", "cluster"];

export const heading = () => el("div.heading", null, el("h2", null, "Why"), link("a.close", { why: "" }, { title: "Close (Esc)" }, "Close"));

export async function why(context) {
  const { ask, place, point, moment, hub, doubt } = context;
  const question = route.question(place.why), fixed = question.at && question.at !== point;
  const answer = await ask("explanation", { ...question, at: question.at || point });
  const cite = (citation, ...text) => fact(hub, citation, moment, text);
  const part = (title, ...content) => el("div.part", { "data-id": title }, el("h3", null, title), content);
  const { decision, removals = [], edits = [] } = answer, of = rollUp(question.entity);
  return [
    heading(),
    el("div.lead", null, chip(answer.state ?? "Removed"), el("p.summary", null, answer.summary),
      el("p.muted.as-of", null, `As of ${zoned(answer.at.time)} (fact ${answer.at.sequence}). `,
        fixed ? link("a", { at: question.at }, null, "Move the page there") : "This follows the page.", !fixed && doubt && " It is only what was last known."),
      notes(answer.notes)),
    answer.reasoning.length > 0 && part("Reasoning", el("ul", null, answer.reasoning.map((sentence) => el("li", null, sentence)))),
    answer.rule && part("Rule", el("p", null, answer.rule)),
    decision && part("Cause of the last decision", cite(decision, decision.cause)),
    answer.inputs.length > 0 && part("Facts behind it", answer.inputs.map((input) =>
      cite(input, el("b", null, `${input.object.kind.split(".")[0]} ${qualified(input.object)}`), ` ${input.says}`,
        input.orEarlier && " (or earlier, in the pruned past)"))),
    edits.length > 0 && part("What was changed, and by whom", edits.map((edit) =>
      cite(edit, el("b", null, edit.summary), edit.details && `: ${edit.details.join("; ")}`))),
    removals.length > 0 && part("Removed from", removals.map((removal) => cite(removal, clusterLink(removal.cluster), `: ${removal.because}`))),
    explainable.includes(of) ? command(context, ["explain", ...target({ ...question, of })], { cluster: question.cluster, at: answer.at.sequence })
      : decision && command(context, ["explain", decision.id]),
  ];
}

/** A sentence that opens onto the recorded fact. */
function fact(hub, citation, moment, text) {
  if (!citation.fact) return el("p.fact", null, text);
  return el("details.fact", { "data-id": api.hubPath(hub, `facts/${citation.fact}`) },
    el("summary", null, text, el("span.muted", null, `Fact ${citation.fact} at `, time(citation.time, moment), caveats[citation.seen])),
    el("div", { "data-own": true }));
}

async function openFact({ target: details }) {
  const holder = details.lastElementChild;
  if (!details.open || holder.querySelector("pre")) return;
  const record = el("pre", { tabindex: "0" }, "Loading…");
  holder.replaceChildren(record);
  try {
    record.textContent = JSON.stringify((await api.get(details.dataset.id)).data, null, 2);
  } catch (error) {
    record.replaceWith(failure("The fact cannot be shown.", error));
  }
}

byId("why").addEventListener("toggle", openFact, true);
