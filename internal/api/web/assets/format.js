// The daemon words nearly everything. These cover what only the browser knows: the charts and the time zone.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (n) => whole.format(n);
export const compact = (n) => short.format(n).replace("K", "k");
export const perSecond = (n) => `${compact(n)}/s`;
export const percent = (n) => `${count(n)}%`;
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds < 10) return `${Math.round(seconds * 10) / 10}s`;
  const total = Math.round(seconds);
  const twoUnits = (large, largeName, small, smallName) => {
    const rest = Math.floor((total % large) / small);
    return count(Math.floor(total / large)) + largeName + (rest ? rest + smallName : "");
  };
  if (total < 60) return `${total}s`;
  if (total < 3600) return twoUnits(60, "m", 1, "s");
  if (total < 2 * 86400) return twoUnits(3600, "h", 60, "m");
  return twoUnits(86400, "d", 3600, "h");
}

export const epochSeconds = (timestamp) => Date.parse(timestamp) / 1000;

export const clock = (seconds, withSeconds = true) => new Date(seconds * 1000).toTimeString().slice(0, withSeconds ? 8 : 5);

const dayFormat = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });
export const day = (seconds) => dayFormat.format(seconds * 1000);

// moment writes a time of day, with its date unless that is today's.
export const moment = (seconds, now, withSeconds = true) => (day(seconds) === day(now) ? "" : `${day(seconds)} `) + clock(seconds, withSeconds);

// period writes a range of time. With no end, it runs to now.
export function period(from, to, now) {
  const withSeconds = (to ?? now) - from < 15 * 60;
  const start = moment(from, now, withSeconds);
  const end = to === undefined ? "now" : day(to) === day(from) ? clock(to, withSeconds) : `${day(to)} ${clock(to, withSeconds)}`;
  return start === end ? start : `${start} to ${end}`;
}

export const timestamp = (seconds) => new Date(seconds * 1000).toISOString().replace(".000", "");
