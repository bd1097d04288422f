// Numbers and times as people read them.

const numbers = new Intl.NumberFormat();
const brief = new Intl.NumberFormat(undefined, { notation: "compact", maximumFractionDigits: 1 });
const clocks = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
const minutes = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const days = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const fullDays = new Intl.DateTimeFormat(undefined, { dateStyle: "full" });

/** @typedef {string | number} Time */

/** @param {number} n */
export const number = (n) => numbers.format(n);

/** @param {number} n */
export const tokens = (n) => brief.format(n);

/** @param {number} n @param {string} thing */
export const count = (n, thing) => `${number(n)} ${thing}${n === 1 ? "" : "s"}`;

/** @param {Time} time */
export const clock = (time) => clocks.format(new Date(time));

/** @param {Time} time */
export const fullDay = (time) => fullDays.format(new Date(time));

/**
 * The time of day, after the date unless that is today's.
 * @param {Time} time
 * @param {boolean} [seconds]
 */
export function moment(time, seconds = false) {
  const date = new Date(time);
  const ofDay = (seconds ? clocks : minutes).format(date);
  return date.toDateString() === new Date().toDateString() ? ofDay : `${days.format(date)}, ${ofDay}`;
}

/** @param {number | undefined} ms */
export function duration(ms) {
  if (ms === undefined) return "";
  const seconds = Math.floor(ms / 1000);
  if (ms < 9.95) return `${ms.toFixed(1)} ms`;
  if (ms < 999.5) return `${ms.toFixed(0)} ms`;
  if (seconds < 60) return `${(ms / 1000).toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1e3) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}
