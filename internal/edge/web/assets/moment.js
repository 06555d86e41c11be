// Works out which moment the page is of, and how far what it shows of that can be trusted.
import { age, second, zoned } from "./format.js";

// A live hub's last confirmation can be this old: a watch's timeout, and the wait for a tick.
const confirmationLag = 150 * second;
// A worker is often a few facts behind. It matters once they are this much newer than the last that is decided on.
const decisionLag = 5 * second;

/**
 * point is what every request names, so that all answer for one instant; it is empty for the present. pinned is the same for good.
 * moment is the time that ages run to. doubt, if set, says why the states are only the last ones known.
 */
export async function momentOf(context) {
  const { ask, place, status } = context;
  const position = await ask("position", { at: place.at });
  const point = place.at && (/^\d+$/.test(place.at) ? place.at : position.moment);
  const gaps = position.unobserved.filter((gap) => gap.of === place.of || !["placement", "policy"].includes(place.of));
  const doubt = place.at ? doubtOfThePast(position, gaps, status) : doubtOfThePresent(position, gaps, context);
  return {
    position, point, doubt,
    pinned: point || String(position.answered.sequence),
    moment: Date.parse(place.at || doubt ? position.moment : position.now),
    behind: position.behind > 0 && Date.parse(position.time) - Date.parse(position.answered.time) > decisionLag,
  };
}

const notKnown = "The stored decisions do not show whether the hub was observed then, so this may be only what was last known.";

function doubtOfThePast({ sequence, moment }, gaps, status) {
  const at = Date.parse(moment), afterTheEnd = !status.bridge && at > Date.parse(status.head.time);
  const gap = gaps.find(({ from, to }) => to || !from || afterTheEnd || at - Date.parse(from) > confirmationLag);
  if (!gap || sequence === 0) return null;
  if (!gap.from) return gap.to ? `The hub was first observed at ${zoned(gap.to)}, so this may be incomplete.` : notKnown;
  const span = gap.to ? `from ${zoned(gap.from)} to ${zoned(gap.to)}` : `after ${zoned(gap.from)}`;
  return `The hub was not observed ${span}. This is only what was last known.`;
}

function doubtOfThePresent({ time, now }, gaps, { status, archive }) {
  const since = Math.min(...[time, ...gaps.map((gap) => gap.from ?? time)].map(Date.parse)), silence = Date.parse(now) - since;
  const last = `${zoned(since)}, ${age(silence)} ago`;
  if (archive) return `It ends at ${zoned(time)}, and says nothing of the hub since.`;
  if (!status.bridge) return `No bridge is recording this hub. This is its last known state, of ${last}.`;
  const waiting = gaps.length > 0 && status.projections.some(({ projection, freshness }) => freshness?.stale && ["placement", "compliance"].includes(projection));
  return waiting || silence > confirmationLag ? `Nothing has confirmed the hub's state since ${last}. This is only what was last known.` : null;
}
