// A staged run, stage by stage, with its gates and who approved them.
import { command, target } from "../command.js";
import { awaited, el, table } from "../dom.js";
import { count, number } from "../format.js";
import { chip, nameLink, section, since, someClusters, time, timeLink } from "../parts.js";
import * as route from "../route.js";
import { tone } from "../states.js";

export function stages(context, answer) {
  const { place, point, moment } = context;
  return section("stages", "Stages", null, awaited(answer, "The run cannot be shown.", ({ run, detail, approvals }) => [
    el("p", null, "It rolls out ", run.resourceIndex ? `resource index ${run.resourceIndex}` : "the latest resources", " of ",
      nameLink("placement", { namespace: place.namespace, name: run.placement }), run.strategy && `, by strategy ${run.strategy}`, ". "),
    el("p", null, el("b", null, detail), " ", since(run, moment)),
    el("ol.stages", null, (run.stages ?? []).map((stage) => {
      const gates = (side) => (stage.gates ?? []).filter((gate) => gate.side === side).map((gate) => drawGate(context, run, stage, gate, approvals));
      return el(`li.${tone(stage.phase)}`, { "aria-current": stage.name === run.stage && "step" }, gates("Before"), drawStage(stage, moment), gates("After"));
    })),
    command(context, ["explain", ...target(place)], { at: point }),
  ]));
}

function drawStage(stage, moment) {
  const { name, phase, clusters, succeeded = 0, start, end } = stage;
  const some = (title, n, names = []) => n > 0 && el("p", null, `${title}: `, someClusters(names, n - names.length));
  return el("div.stage", null,
    el("p", null, el("b", null, name), " ", chip(phase), ` ${number(succeeded)} of ${count(clusters, "cluster")} done`,
      start && el("span.muted", null, ", from ", time(start, moment), end && [" to ", time(end, moment)])),
    some("Failed", stage.failed, stage.failedClusters), some("Updating", stage.updating, stage.updatingClusters));
}

function drawGate({ place, moment }, run, stage, gate, approvals) {
  const request = approvals.find((approval) => approval.name === gate.approval);
  const holds = stage.name === run.stage && run.waitingFor?.some((other) => other.side === gate.side && other.type === gate.type);
  const state = gate.passed ? "Passed" : holds ? "Waiting" : "Not passed";
  return el("p.gate", null, chip(state, request && route.why({ entity: "approval", namespace: place.namespace, name: request.name })), ` ${gate.side} it, `,
    gate.approval ? ["approval ", el("code", null, gate.approval), ". ", request && answerTo(request, moment)]
      : [gate.wait ? `a pause of ${gate.wait}` : `a task of type ${gate.type}`, gate.until && [", until ", time(gate.until, moment)], "."]);
}

function answerTo({ phase, requested, given, message, ignored }, moment) {
  if (phase !== "Approved") {
    return [phase, requested && [", asked at ", time(requested, moment)], ". ", ignored && "The hub ignores the approval that was given, which is for another generation."];
  }
  return [
    el("b", null, `Approved ${given?.by ?? ""}`.trim()), given && [" at ", timeLink(given, moment)], ". ",
    !given?.author && el("span.muted", null, "The log does not name the user. "), message && el("q", null, message),
  ];
}

/** Lists a placement's runs, if it has any. */
export function runsOf(context, answer) {
  const { place, point, moment } = context;
  const own = answer?.items?.filter((run) => run.value.placement === place.name && (run.namespace ?? "") === place.namespace) ?? [];
  return own.length > 0 && section("runs", "Staged runs", null,
    table("runs", ["Name", "State", "Detail"], own.map((run) => [
      nameLink("run", run), chip(run.state, route.why(run)), el("span.muted", null, run.detail, " ", since(run.value, moment)),
    ])),
    command(context, ["get", "runs"], { at: point }, { wider: true }));
}
