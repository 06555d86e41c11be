// Puts a view's answers on the page as they come.
//
// A view has ask(context), which returns its requests by name, the most important first, and layOut(context, answers).
// An answer is undefined while it is awaited, and { error } if the server refused it.
import { showConnection } from "./connection.js";
import { byId, failure, show } from "./dom.js";
import { feed } from "./feed.js";
import { notices } from "./notices.js";
import { heading, why } from "./why.js";

// The others get this long after the first answer, so that the page seldom moves twice.
const grace = 80;

let drawn = null;

/** Reports whether the page shows what its URL asks for, however old that is. */
export const isDrawn = () => drawn?.url === location.search;

export function forget() {
  drawn = null;
  show(byId("notices"));
  show(byId("feed"));
  showConnection({ shows: null });
}

export async function draw(view, context) {
  const { place, signal } = context, asked = Date.now();
  const fill = (id, ...parts) => {
    if (signal.aborted) return;
    show(byId(id), parts);
    byId(id).ariaBusy = null;
  };
  // An answer stands in for the next only while that is to the same question.
  const answers = isDrawn() ? drawn.answers : {};
  const paint = () => {
    if (signal.aborted) return;
    fill("view", view.layOut(context, answers));
    fill("notices", notices(context));
    byId("view").classList.toggle("last-known", Boolean(context.doubt));
    drawn = { url: location.search, answers };
    showConnection({ shows: { asked, context }, error: null });
  };
  let painted = false;
  const requests = Object.entries(view.ask(context)).filter(([, request]) => request).map(async ([name, request]) => {
    answers[name] = await request.catch((error) => (error.refused ? { error } : Promise.reject(error)));
    if (painted) paint();
  });
  const explained = place.why && why(context).catch((error) => [heading(), failure("There is no explanation.", error)]).then((parts) => fill("why", parts));
  const all = Promise.all(requests);
  await Promise.race([all, requests[0]?.then(() => new Promise((resolve) => setTimeout(resolve, grace)))]);
  painted = true;
  paint();
  await all;
  // The feed matters least, so it leaves the server to the view first.
  fill("feed", !view.timeless && await feed(context).catch((error) => failure("The decisions cannot be listed.", error)));
  await explained;
}
