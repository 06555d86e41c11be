// The URL holds all that the page shows, so any view can be shared.

const names = ["hub", "view", "of", "namespace", "name", "from", "at", "versus", "range", "search", "limit", "drain", "why", "tz"];
let listener = () => {};

// Each of a view's thousands of links starts from the present URL.
let parsed = { search: null };

export function current() {
  if (parsed.search !== location.search) parsed = { search: location.search, place: parse(new URLSearchParams(location.search)) };
  return { ...parsed.place };
}

function parse(query) {
  const place = Object.fromEntries(names.map((name) => [name, query.get(name) ?? ""]));
  // A notification may be of one of these, which have an explanation and no view.
  return ["eviction", "approval"].includes(place.of) ? { ...place, ...view(), ...why({ ...place, entity: place.of }) } : place;
}

/** Returns the present URL with some changes. An empty value removes a parameter. */
export function href(changes) {
  const entries = Object.entries({ ...current(), ...changes }).filter(([, value]) => value);
  // Colons and commas are harmless in a query, and keep it readable.
  return `?${new URLSearchParams(entries).toString().replaceAll("%3A", ":").replaceAll("%2C", ",")}`;
}

export function go(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", href(changes));
  listener();
}

/** The changes that lead to the view of one thing, or else to the overview, at the same moment. */
export const view = (of = "", { namespace = "", name = "" } = {}) =>
  ({ view: "", of, namespace, name, from: "", search: "", limit: "", drain: "", why: "" });

/** The changes that lead to a view with a name. Those of the present alone leave the moment behind. */
export const page = (name) => ({ ...view(), view: name, ...(["status", "hubs"].includes(name) && { at: "", versus: "" }) });

const questionParts = ["entity", "namespace", "name", "cluster", "item", "at"];

/** The change that asks why a key is as it is, at a fact or else at the page's moment. */
export function why(key, fact = "") {
  const parts = { ...key, at: fact };
  return { why: questionParts.map((part) => encodeURIComponent(parts[part] ?? "")).join(",") };
}

export function question(text) {
  const values = text.split(",").map(decodeURIComponent);
  return Object.fromEntries(questionParts.map((part, i) => [part, values[i] ?? ""]));
}

export function start(onChange) {
  listener = onChange;
  addEventListener("popstate", onChange);
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-id]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(JSON.parse(link.dataset.id));
  });
  onChange();
}
