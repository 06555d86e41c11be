// The lines above every view, which say what it rests on.
import { el } from "./dom.js";
import { age, count, exactly, zoned } from "./format.js";
import { link } from "./parts.js";
import * as route from "./route.js";

export function notices({ place, archive, status, position, moment, doubt, behind }) {
  if (!position) return archive && el("p.past", null, ofArchive(archive));
  const ago = Date.parse(position.now) - moment;
  const failing = unreached(status);
  return [
    archive && el("p.past", null, ofArchive(archive), " ", !place.at && doubt),
    place.at && el("p.past", null, ago >= 0 ? `You are looking at the past: ${exactly(position.moment)}, ${age(ago)} ago`
      : `This moment has not come yet: ${exactly(position.moment)}`, ` (fact ${position.sequence}).`),
    doubt && (place.at || !archive) && el("p.doubt", null, el("b", null, "Unobserved. "), doubt),
    behind && el("p.doubt", null, `The worker is behind: this is as of ${zoned(position.answered.time)}, and leaves out ${count(position.behind, "fact")}.`),
    !status.worker && status.lag > 0 && el("p.doubt", null, `No worker is running: ${count(status.lag, "fact")} may lack decisions in the feed and in timelines.`),
    status.projections.map(({ projection, fault }) => fault && el("p.bad", null, `The ${projection} projection has a fault: ${fault}`)),
    failing.length > 0 && el("p.doubt", null, `Notifications are not reaching ${failing.join(", ")}. `, link("a", route.page("status"), null, "See the receivers")),
  ];
}

/** Names the receivers that are told nothing. */
export const unreached = ({ receivers = [] }) => receivers.filter((receiver) => receiver.failingSince || !receiver.notifier).map((receiver) => receiver.name);

const ofArchive = (name) => [el("b", null, "Archive. "), `This is the file ${name}, and not a live hub.`];
