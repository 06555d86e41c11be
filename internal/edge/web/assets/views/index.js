// Picks the view that a URL asks for. draw.js says what a view is.
import { compliance } from "./compliance.js";
import { hubs } from "./hubs.js";
import { overview } from "./overview.js";
import { status } from "./status.js";
import { subject } from "./subject.js";

const named = new Map(Object.entries({ compliance, hubs, status }));

export const viewFor = (place) => named.get(place.view) ?? (place.of ? subject : overview);
