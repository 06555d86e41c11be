// Times are in UTC everywhere, as on the command line, so that a shared link reads the same to everyone.

export const iso = (time) => new Date(time).toISOString().replace(".000Z", "Z");
export const stamp = (time) => iso(time).slice(0, 19).replace("T", " ");

/** Leaves out the date if it is that of the moment shown. */
export function clock(time, moment) {
  const text = stamp(time);
  return text.slice(0, 10) === stamp(moment).slice(0, 10) ? text.slice(11) : `${day(time)} ${text.slice(11, 16)}`;
}

const days = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
export const day = (time) => days.format(new Date(time));

export const second = 1000, minute = 60 * second, hour = 60 * minute, fullDay = 24 * hour;

export function duration(span) {
  const whole = (unit, within = Infinity) => Math.floor((Math.max(span, 0) % within) / unit);
  if (span < minute) return `${whole(second)}s`;
  if (span < hour) return `${whole(minute)}m`;
  if (span < fullDay) return `${whole(hour)}h ${whole(minute, hour)}m`;
  return `${whole(fullDay)}d ${whole(hour, fullDay)}h`;
}

export const number = (n) => n.toLocaleString("en");
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;
export const qualified = ({ namespace, name }) => (namespace ? `${namespace}/${name}` : name);
