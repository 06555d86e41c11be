// The keyboard's shortcuts. All else is reached with the tab key.
import { byId } from "./dom.js";
import * as route from "./route.js";
import { step, toggleComparing } from "./time.js";

const shortcuts = new Map([["/", () => byId("search").focus()], ["[", () => step(-1)], ["]", () => step(1)], ["c", toggleComparing]]);
const moves = new Map([["ArrowLeft", [0, -1]], ["ArrowRight", [0, 1]], ["ArrowUp", [-1, 0]], ["ArrowDown", [1, 0]]]);

/** Lets the arrow keys walk a chart, whose segments would be too many for the tab key. */
function walk(event) {
  const row = event.target.closest(".row"), move = moves.get(event.key);
  if (!row || !move || event.altKey) return;
  event.preventDefault();
  const rows = [...document.querySelectorAll(".row:has(a)")];
  const column = [...row.querySelectorAll("a")].indexOf(event.target) + move[1];
  const links = rows[rows.indexOf(row) + move[0]]?.querySelectorAll("a") ?? [];
  links[Math.min(column, links.length - 1)]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && route.current().why) return route.go({ why: "" });
  if (event.target.matches("select, input:not([type=range])") || event.metaKey || (event.ctrlKey && !event.altKey)) return;
  if (!shortcuts.has(event.key)) return walk(event);
  event.preventDefault();
  shortcuts.get(event.key)();
});
