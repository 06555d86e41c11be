// Everything on the page is built here, from elements and text. No string is ever read as markup.

const present = (child) => child !== undefined && child !== null && child !== false && child !== "";

/** Makes an element from "tag.class.class", attributes and children. A style attribute is an object. */
export function el(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(" ");
  const { style, ...rest } = attributes ?? {};
  Object.assign(element.style, style);
  for (const [name, value] of Object.entries(rest)) {
    if (present(value)) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(present));
  return element;
}

export const byId = (id) => document.getElementById(id);

/** Replaces a region's content. What did not change stays, with its selection and whether it is open, and the focus follows its link. */
export function show(region, ...content) {
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  patchChildren(region, content.flat(Infinity).filter(present));
  if (focused && !focused.isConnected) (findLink(region, focused.dataset.id) ?? region).focus({ preventScroll: true });
}

function patchChildren(parent, next) {
  const old = [...parent.childNodes];
  next.forEach((node, i) => (old[i] ? patch(old[i], node) : parent.append(node)));
  for (const extra of old.slice(next.length)) extra.remove();
}

/** An element with another id is another thing, and is never turned into it. One that is `data-own` keeps its content. */
function patch(old, next) {
  // A form stays as it is while somebody types in it.
  if (old.isEqualNode(next) || old.matches?.("form:has(input:focus)")) return;
  if (!(old instanceof Element) || old.nodeName !== next.nodeName || old.id !== next.id || old.dataset.id !== next.dataset.id) return old.replaceWith(next);
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    // The content security policy forbids a style as an attribute.
    if (name === "style") old.style.cssText = next.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (!old.hasAttribute("data-own")) patchChildren(old, [...next.childNodes]);
}

export function findLink(region, id) {
  return id ? region.querySelector(`a[data-id="${CSS.escape(id)}"]`) : null;
}

export function table(name, headings, rows) {
  return el(`table.${name}`, null,
    el("thead", null, el("tr", null, headings.map((heading) => el("th", { scope: "col" }, heading)))),
    el("tbody", null, rows.map((cells) => el("tr", null, cells.map((cell, i) => el("td", { "data-heading": headings[i] }, cell))))));
}

export const empty = (...text) => el("p.empty", null, text);

export const loading = () => el("p.empty.loading", null, "Loading…");

export const failure = (title, error, ...more) =>
  el("div.failure", { role: "alert" }, el("strong", null, title), el("p", null, error.message), more);

/** Lays an answer out once it has come, or says why there is none. */
export function awaited(answer, ifRefused, layOut) {
  if (!answer) return loading();
  return answer.error ? failure(ifRefused, answer.error) : layOut(answer);
}
