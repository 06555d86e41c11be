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

/** Replaces a region's content. Parts that did not change stay, with their selection, and the focus follows its link. */
export function show(region, ...content) {
  const next = content.flat(Infinity).filter(present);
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  next.forEach((part, i) => {
    const old = region.children[i];
    if (!old) region.append(part);
    else if (!old.isEqualNode(part)) old.replaceWith(part);
  });
  while (region.children.length > next.length) region.lastElementChild.remove();
  if (focused && !focused.isConnected) (findLink(region, focused.dataset.id) ?? region).focus({ preventScroll: true });
}

export function findLink(region, id) {
  return id ? region.querySelector(`a[data-id="${CSS.escape(id)}"]`) : null;
}

export function table(name, headings, rows) {
  return el(`table.${name}`, null,
    el("thead", null, el("tr", null, headings.map((heading) => el("th", { scope: "col" }, heading)))),
    el("tbody", null, rows.map((cells) => el("tr", null, cells.map((cell) => el("td", null, cell))))));
}

export const empty = (...text) => el("p.empty", null, text);

export const failure = (title, error, ...more) =>
  el("div.failure", { role: "alert" }, el("strong", null, title), el("p", null, error.message), more);
