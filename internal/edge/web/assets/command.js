// Shows the command that gives what a part of the page does.
import { el } from "./dom.js";
import { plural } from "./format.js";

// Control characters, and the marks that reorder the text around them.
const hidden = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

const spelledOut = (character) => [...new TextEncoder().encode(character)].map((byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");

/** Makes any text one word of a POSIX shell, on one line, with nothing in it that the reader cannot see. */
function quote(word) {
  if (/^[\w@%+:,./-]+$/.test(word)) return word;
  if (word.search(hidden) >= 0) return `$'${word.replace(/['\\!]/g, spelledOut).replace(hidden, spelledOut)}'`;
  return `'${word.replace(/['\\]/g, "'\\$&'")}'`;
}

/** The kind and the name of a thing. A bare name would match in every namespace. */
export const target = ({ of, namespace, name }) => (of === "cluster" ? ["members", name] : [plural(of), `${namespace ?? ""}/${name}`]);

/**
 * Takes the words after "fleetfold", and flags by name. A flag that is true has no value, and one that is empty is left out.
 * A command that cannot be narrowed to what the page shows is `wider`.
 */
export function command({ hub, archive }, words, flags = {}, { wider = false } = {}) {
  const store = archive ? { archive } : { hub: hub !== "default" && !flags["all-hubs"] && hub };
  const options = Object.entries({ ...flags, ...store }).filter(([, value]) => value)
    .flatMap(([name, value]) => [name.length > 1 ? `--${name}` : `-${name}`, ...(value === true ? [] : [value])]);
  // A name must not pass for a flag.
  const dashed = words.findIndex((word) => word.startsWith("-"));
  const all = dashed < 0 ? [...words, ...options] : [...words.slice(0, dashed), ...options, "--", ...words.slice(dashed)];
  return el("p.command", null, el("code", null, ["fleetfold", ...all].map((word) => quote(String(word))).join(" ")),
    el("button.copy", { type: "button", "aria-label": "Copy the command" }, "Copy"), wider && el("span.wider", null, "It gives the whole hub's."));
}

document.addEventListener("click", ({ target: button }) => {
  if (!button.matches(".copy")) return;
  // Without TLS there is no clipboard, and the selection has to do.
  getSelection().selectAllChildren(button.previousElementSibling);
  navigator.clipboard?.writeText(button.previousElementSibling.textContent).catch(() => {});
});
