// The verdicts that draining a cluster would get.
import { command } from "../command.js";
import { awaited, el, table } from "../dom.js";
import { number } from "../format.js";
import { chip, clusterLink, commas, link, nameLink, notes, section } from "../parts.js";

const mostBlockers = 10;

export function drain(context, preview) {
  const { place, point } = context;
  return section("drain", "Drain preview", "Nothing is evicted.",
    place.drain ? awaited(preview, "There is no preview.", verdicts) : el("p", null, link("a", { drain: "yes" }, null, "Work out what draining it would come to")),
    command(context, ["whatif", "drain", place.name], { at: point }));
}

function verdicts({ evictions, breaches, notes: texts }) {
  const refused = evictions.filter((eviction) => eviction.verdict !== "Allowed").length;
  let answer = `${number(refused)} of ${number(evictions.length)} placements could not be evicted.`;
  if (refused === 0) answer = evictions.length > 0 ? "Every placement could be evicted." : "There is nothing to evict.";
  return [
    el("p.answer", null, answer),
    evictions.length > 0 && table("verdicts", ["Placement", "Verdict", "Why"], evictions.map((eviction) => [
      nameLink("placement", { namespace: eviction.namespace, name: eviction.placement }), chip(eviction.verdict),
      [el("b", null, `${eviction.reason}. `), eviction.message, eviction.verdict === "Blocked" && blockers(eviction.budget?.unavailable ?? [])],
    ])),
    breaches.map(({ placement, available, required, already }) => el("p.note", null, nameLink("placement", { name: placement }),
      ` would have ${available} available where its budget intends ${required}.`, already && " It is breached already.")),
    notes(texts),
  ];
}

function blockers(bindings) {
  const because = ({ why, reservedBy }) => ({ Reserved: `reserved by ${reservedBy}`, Deleting: "deleting" })[why] ?? "not available";
  return bindings.length > 0 && el("p", null, "Counted against the budget: ",
    commas(bindings.slice(0, mostBlockers).map((binding) => [clusterLink(binding.cluster), ` (${because(binding)})`])),
    bindings.length > mostBlockers && " and more", ".");
}
