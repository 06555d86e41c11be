// The top line: the hub, the views, the search and the time zone.
import { byId, el, show } from "./dom.js";
import { qualified, viewerZone, zone } from "./format.js";
import { link } from "./parts.js";
import * as route from "./route.js";

const pages = { "": "Overview", compliance: "Compliance", status: "Status", hubs: "All hubs" };
const searchPause = 200;

let searchTimer = null;

export function showHeader(place) {
  document.title = [qualified(place) || pages[place.view], place.hub, "fleetfold"].filter(Boolean).join(" · ");
  show(byId("views"), Object.entries(pages).map(([page, title]) =>
    link("a", route.page(page), { "aria-current": page === place.view && !place.of && "page" }, title)));
  if (place.hub) byId("hub").value = place.hub;
  if (document.activeElement !== byId("search") || !searchTimer) byId("search").value = place.search;
  Object.assign(byId("zone"), {
    textContent: zone(), disabled: viewerZone === "UTC", title: `Times are in ${zone()}. Click for ${zone() === "UTC" ? viewerZone : "UTC"}.`,
  });
}

export function showHubs(hubs, hub) {
  show(byId("hub"), [...new Set([...hubs, hub])].map((name) => el("option", null, name)));
  byId("hub").value = hub;
}

byId("hub").addEventListener("change", ({ target }) => {
  const { view } = route.current();
  route.go({ ...route.page(view === "hubs" ? "" : view), hub: target.value, at: "", versus: "" });
});
byId("zone").addEventListener("click", () => route.go({ tz: zone() === "UTC" ? "" : "UTC" }, { replace: true }));
byId("search").addEventListener("input", ({ target }) => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(() => {
    route.go({ search: target.value.trim(), limit: "" }, { replace: Boolean(route.current().search) });
    searchTimer = null;
  }, searchPause);
});
