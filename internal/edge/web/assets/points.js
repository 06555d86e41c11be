// Fields in which a moment is typed. Each is named for its parameter in the URL.
import * as api from "./api.js";
import { el } from "./dom.js";
import { exactly, zone } from "./format.js";
import * as route from "./route.js";

/** A field that shows a time. Unless it is edited, its parameter stays as it is, which may be finer than a time. */
export const pointField = (name, label, time) => el("label", null, `${label} `, el("input.point", {
  name, "data-id": time, value: exactly(time), title: "A time, a date, an age such as 2h, or a fact's number", autocomplete: "off", spellcheck: "false",
}));

export const pointForm = (action, ...fields) => el("form.points", null, fields, el("button", null, action));

export function complain(field, message) {
  field.setCustomValidity(message);
  field.reportValidity();
}

/** Returns a point that means the same to whoever gets the link, which an age or a time without its zone would not. */
async function resolve(field) {
  // A time of day is one on the day that the field showed.
  const text = field.value.trim().replace(/^\d\d?:\d\d/, `${field.defaultValue.slice(0, 10)} $&`);
  if (text === "") return "";
  const position = await api.get(api.hubPath(route.current().hub, "position"), { tz: zone(), at: text });
  return /^\d+$/.test(text) ? text : position.moment;
}

document.addEventListener("input", ({ target }) => target.setCustomValidity(""));
document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const changes = {};
  for (const field of event.target.querySelectorAll("input[name]")) {
    try {
      if (field.value !== field.defaultValue) changes[field.name] = await resolve(field);
    } catch (error) {
      return complain(field, error.message.replace(/^At: /, ""));
    }
  }
  // A field is not brought up to date while it has the focus.
  event.target.querySelector("button:not([type])")?.focus();
  if (document.activeElement.matches("input")) document.activeElement.blur();
  route.go(changes);
});
