// Numbers, times and lists in words.

const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} count @returns {string} */
export const compact = (count) => COMPACT.format(count);

/** @param {number} cost @returns {string} */
export const dollars = (cost) => `$${cost.toFixed(cost > 0 && cost < 0.01 ? 4 : 2)}`;

/** @param {Usage} usage @returns {number} */
export const tokens = (usage) => usage.input_tokens + usage.output_tokens;

/** @param {Usage} usage @returns {string} */
export const used = (usage) => `${compact(tokens(usage))} tokens${usage.cost ? `, ${dollars(usage.cost)}` : ""}`;

/** @param {number} at @returns {string} */
export const clock = (at) => CLOCK.format(at);

/** @param {number} at @returns {string} */
export const day = (at) => DAY.format(at);

/** A time, with its day unless that is today. @param {number} at @returns {string} */
export const when = (at) => (day(at) === day(Date.now()) ? clock(at) : `${day(at)} ${clock(at)}`);

/** @param {number} count @param {string} noun @returns {string} */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** The first few of some names, and how many more there are. @param {string[]} names @param {number} [unnamed] @returns {string} */
export function some(names, unnamed = 0) {
  const more = Math.max(names.length - 5, 0) + unnamed;
  return names.slice(0, 5).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

/** @param {number} ms @returns {string} */
export function duration(ms) {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  if (ms < 60_000) return `${Number((ms / 1000).toFixed(ms < 10_000 ? 1 : 0))}s`;
  if (ms < 3_600_000) return `${Math.floor(ms / 60_000)}m`;
  return ms < 172_800_000 ? `${Number((ms / 3_600_000).toFixed(1))}h` : `${Math.floor(ms / 86_400_000)}d`;
}

/** @param {number} ms @returns {string} */
export const ago = (ms) => (ms < 2000 ? "now" : `${duration(Math.round(ms / 1000) * 1000)} ago`);

/** Whether a date can be written. An agent can set a timer beyond the last one. @param {number} at @returns {boolean} */
const isDate = (at) => !Number.isNaN(new Date(at).getTime());

/** A time to come, and how far off it is. @param {number} at @param {number} now @returns {string} */
export function due(at, now) {
  if (!isDate(at)) return "in the far future";
  return at > now ? `in ${duration(Math.ceil((at - now) / 1000) * 1000)}, at ${when(at)}` : `due since ${when(at)}`;
}

/** @type {Partial<Record<Item["kind"], string>>} */
const KINDS = { "check-failed": "failed check", "question-declined": "refusal to answer", "question-expired": "expiry of a question" };

/** What an item is, as a noun. @param {Item["kind"]} kind @returns {string} */
export const kindInWords = (kind) => KINDS[kind] ?? kind;

/** @param {string} text @param {number} length @returns {string} */
export const cut = (text, length) => (text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text);
