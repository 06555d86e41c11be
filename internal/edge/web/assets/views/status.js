// How well a hub is being recorded, decided on and notified of, now.
import { command } from "../command.js";
import { el, empty, table } from "../dom.js";
import { count, number, second, zoned } from "../format.js";
import { chip, notes, section, time } from "../parts.js";

export const status = { timeless: true, every: second, ask: () => ({}), layOut };

const holder = (who) => (who ? `${who.purpose}, process ${who.pid} on ${who.host}` : el("b.doubt.toned", null, "! none"));

function layOut(context) {
  const { hub, status: { head, oldest, prunedTo, lag, bridge, worker, sealed, sealingFault, projections, coverage, receivers = [] } } = context;
  const now = Date.now();
  return [
    el("div.title", null, el("h1", null, `Status of hub ${hub}`), command(context, ["status"])),
    el("dl.facts", null, Object.entries({
      "Last fact": `${number(head.sequence)}, ${zoned(head.time)}`,
      "Oldest moment": [zoned(oldest.time), prunedTo && `. What came before is in the archive ${prunedTo}.`],
      "Bridge": holder(bridge),
      "Worker": [holder(worker), lag > 0 && `, ${count(lag, "fact")} behind`],
      "Sealed": sealed && `through fact ${number(sealed.through.sequence)}, in ${sealed.archive}`,
    }).map(([term, value]) => value && [el("dt", null, term), el("dd", null, value)])),
    el("div", null, notes(sealingFault && [`Sealing has been failing since ${zoned(sealingFault.since)}: ${sealingFault.problem}`])),
    section("receivers", "Receivers", receivers.length > 0 && number(receivers.length),
      receivers.length === 0 ? empty("Nobody is notified of this hub.") :
        table("receivers", ["Receiver", "State", "Lag", "Alerts", "Deliveries"], receivers.map((r) => receiver(r, now)))),
    section("projections", "Projections", null, table("verdicts", ["Projection", "State", "Decisions"], projections.map((p) => projection(p, context.status, now)))),
    section("coverage", "Kinds", null, table("kinds", ["Kind", "Coverage", "Confirmed"], coverage.filter((kind) => kind.state !== "absent").map((kind) => [
      kind.kind, kind.state, [kind.confirmed && time(kind.confirmed, now), " ", kind.reason],
    ]))),
  ];
}

function receiver({ name, notifier, lag, waiting = 0, firing = 0, delivered = 0, lastDelivery, failingSince, lastError, skippedAt }, now) {
  return [
    [el("b", null, name), el("p.muted", null, notifier ? holder(notifier) : "No process notifies it.")],
    [chip(failingSince ? "Failing" : notifier ? "Delivering" : "Stopped"), failingSince && el("p", null, "since ", time(failingSince, now))],
    count(lag, "decision"),
    `${number(firing)} firing, ${number(waiting)} waiting`,
    [
      number(delivered), lastDelivery && [", the last at ", time(lastDelivery, now)],
      lastError && el(failingSince ? "p.bad.toned" : "p.muted", null, failingSince ? lastError : `Its last error has passed: ${lastError}`),
      skippedAt && el("p", null, "At ", time(skippedAt, now), " it passed over decisions that were gone."),
    ],
  ];
}

/** A projection that has decided on all facts is not called fresh, since the facts may not be. */
function projection({ projection: name, decisions, decidedThrough, fault, freshness }, { head, worker }, now) {
  const state = (fault && "Faulty") || (freshness?.stale && "Stale") || (decidedThrough < head.sequence && (worker ? "Deciding" : "Behind")) || "Decided";
  return [name, chip(state), [
    `${number(decisions.events)}, through fact ${number(decidedThrough)} of ${number(head.sequence)}. `, fault,
    freshness?.stale && ["Out of date since ", time(freshness.since, now), "."],
  ]];
}
