// Asks each second how the hub is. That brings the news, and shows whether the server and its store still answer:
// an open stream would look the same whether they had nothing to say or had stopped.
import * as api from "./api.js";
import { showConnection } from "./connection.js";
import { second } from "./format.js";
import * as route from "./route.js";

const every = second, recent = 2 * second, timeout = 15 * second;

let last = null, onNews;

async function beat(wanted) {
  const signal = AbortSignal.timeout(timeout);
  const { hubs, default: preferred, archive } = await api.get("hubs", {}, signal);
  const hub = wanted || (hubs.includes(preferred) ? preferred : hubs[0] ?? preferred);
  const status = hubs.includes(hub) ? await api.get(api.hubPath(hub), {}, signal) : null;
  showConnection({ heard: Date.now(), unrecorded: status && !status.bridge && hub });
  return { hub, hubs, archive, status, at: Date.now() };
}

const gist = ({ hubs, status }) =>
  JSON.stringify([hubs, status?.head, status?.lag, status?.bridge, status?.worker, status?.projections.map((projection) => projection.fault)]);

/** Returns the hubs and the status of one, or without a name of the server's choice. The status is null if it has no log. */
export async function latest(hub) {
  if (last?.hub === hub && Date.now() - last.at < recent) return last;
  return (last = await beat(hub));
}

async function keepAsking() {
  try {
    if (document.hidden) return;
    const before = last, now = await beat(route.current().hub);
    // A load that has asked meanwhile may be about another hub.
    if (last !== before) return;
    last = now;
    if (!before || gist(before) !== gist(now)) {
      showConnection({ news: Date.now() });
      onNews();
    }
  } catch (error) {
    last = null;
    showConnection({ unheard: error });
  } finally {
    setTimeout(keepAsking, every);
  }
}

export function start(listener) {
  onNews = listener;
  setTimeout(keepAsking, every);
}
