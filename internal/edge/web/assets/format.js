// Times are written in the viewer's zone or in UTC, and durations as the reports write them.

export const second = 1000, minute = 60 * second, hour = 60 * minute, fullDay = 24 * hour;

export const viewerZone = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC";
let inUTC = false;

export const zone = () => (inUTC ? "UTC" : viewerZone);

export function setZone(name) {
  inUTC = name === "UTC";
}

/** Returns how far the zone's clocks are ahead of UTC at a time. */
export const offset = (time) => (inUTC ? 0 : -new Date(time).getTimezoneOffset() * minute);

const onTheWall = (time) => new Date(new Date(time).getTime() + offset(time));

function zoneLabel(time) {
  const ahead = offset(time);
  return ahead === 0 ? "UTC" : `${ahead > 0 ? "+" : "-"}${new Date(Math.abs(ahead)).toISOString().slice(11, 16)}`;
}

export const iso = (time) => new Date(time).toISOString().replace(".000Z", "Z");
export const stamp = (time) => onTheWall(time).toISOString().slice(0, 19).replace("T", " ");
export const zoned = (time) => `${stamp(time)} ${zoneLabel(time)}`;

/** Keeps all the digits of a time as the server wrote it, which are more than a Date holds. It can be read back as a point. */
export const exactly = (text) => `${stamp(text)}${/\.\d+/.exec(text)?.[0] ?? ""} ${zoneLabel(text)}`;

const days = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
export const day = (time) => days.format(onTheWall(time));

/** Leaves out the date if it is that of the moment shown, and the year if that is. */
export function clock(time, moment) {
  const text = stamp(time), shown = stamp(moment);
  if (text.slice(0, 4) !== shown.slice(0, 4)) return text;
  return text.slice(0, 10) === shown.slice(0, 10) ? text.slice(11) : `${day(time)} ${text.slice(11)}`;
}

/** Rounds to the second, but never to nothing, and leaves out the units that are 0 at the end. */
export function duration(seconds) {
  if (seconds < 1) return seconds > 0 ? `${Number((seconds * second).toPrecision(9))}ms` : "0s";
  const all = Math.round(seconds), parts = [[Math.floor(all / 3600), "h"], [Math.floor(all / 60) % 60, "m"], [all % 60, "s"]];
  return parts.slice(parts.findIndex(([n]) => n), parts.findLastIndex(([n]) => n) + 1).flat().join("");
}

/** Says roughly how long ago something was, in its two largest units. */
export function age(span) {
  const whole = (unit) => Math.floor(Math.max(span, 0) / unit);
  if (span < fullDay) return duration(span < hour ? whole(second) : whole(minute) * 60);
  return `${whole(fullDay)}d${whole(hour) % 24 ? `${whole(hour) % 24}h` : ""}`;
}

export const number = (n) => n.toLocaleString("en");
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;
export const qualified = ({ namespace, name }) => (namespace ? `${namespace}/${name}` : name);
export const plural = (of) => (of === "policy" ? "policies" : `${of}s`);
