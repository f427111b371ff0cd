// Each thread's histories, read from the store a page at a time, newest first, as far back as the
// page has wanted.

import * as api from "./api.js";
import { model, numberOf } from "./model.js";
import { redraw } from "./view.js";

/** A browser has six connections to a server, and an action should not have to wait for one. */
const READERS = 3;
const PAGE = { forNews: 8, most: 500 };
/** How many more entries than were wanted a feed keeps, as new ones arrive. */
const SLACK = 500;

/**
 * @template T
 * @typedef {object} Kind
 * @property {(thread: string, limit: number, before?: T) => Promise<{items: T[], next: unknown}>} read newest first
 * @property {(entry: T) => number} number rises with each entry
 * @property {(entry: T) => number} [place] one more than how many came before it, if that is not its number
 * @property {(entry: T) => number} time
 * @property {(entry: T) => boolean} mayChange
 */

/** @type {{[K in keyof Histories]: Kind<Histories[K]>}} */
const KINDS = {
  items: {
    read: (thread, limit, before) => api.get("/v1/threads/{id}/items/latest", thread, { limit, before: before?.id }),
    number: (item) => numberOf(item.id),
    time: (item) => item.admitted_at,
    mayChange: (item) => item.state === "pending" || item.state === "in-turn",
  },
  turns: {
    read: (thread, limit, before) => api.get("/v1/threads/{id}/turns", thread, { limit, before: before?.envelope.turn }),
    number: (turn) => numberOf(turn.envelope.turn),
    time: (turn) => turn.started_at,
    mayChange: (turn) => !turn.end,
  },
  requests: {
    read: (thread, limit, before) => api.get("/v1/threads/{id}/requests", thread, { limit, before: before?.id }),
    number: (job) => numberOf(job.id),
    place: (job) => job.earlier + 1,
    time: (job) => job.admitted_at,
    mayChange: (job) => !job.outcome,
  },
  transcript: {
    read: async (thread, limit, before) => {
      const { items, next } = await api.get("/v1/threads/{id}/transcript", thread, { limit, newest: true, before: before?.seq });
      return { items: items.toReversed(), next };
    },
    number: (entry) => entry.seq,
    time: (entry) => entry.at,
    mayChange: (entry) => entry.open,
  },
};

/** @template T @typedef {Feed<T> & {kind: keyof Histories, thread: string, wanted: number, isStale: boolean, isReading: boolean}} Held */
/** @type {Map<string, Held<any>>} */
const feeds = new Map();
/** @type {(() => Promise<void>)[]} */
const queue = [];
let readers = 0;

/**
 * What is known of a history now. What it lacks of the latest `wanted` entries is read, and then drawn.
 * @template {keyof Histories} K @param {K} kind @param {string} thread @param {number} wanted @returns {Feed<Histories[K]>}
 */
export function feed(kind, thread, wanted) {
  const key = `${kind} ${thread}`;
  const held = feeds.get(key) ?? { kind, thread, wanted, entries: [], isLoaded: false, isWhole: false, isStale: true, isReading: false };
  feeds.set(key, held);
  held.wanted = Math.max(held.wanted, wanted);
  const isShort = !held.error && !held.isWhole && held.entries.length < held.wanted;
  if ((held.isStale || isShort) && !held.isReading && model.link === "live") {
    held.isReading = true;
    queue.push(() => update(held, KINDS[kind]));
    void work();
  }
  return held;
}

/**
 * The latest entries of several threads' histories together.
 * @template {"items" | "turns" | "requests"} K @param {K} kind @param {string[]} threads @param {number} count @returns {Latest<Histories[K]>}
 */
export function latestOf(kind, threads, count) {
  const { number, place = number, time } = KINDS[kind];
  const all = threads.map((thread) => feed(kind, thread, count));
  const known = all.flatMap((one) => one.entries).toSorted((one, other) => time(other) - time(one));
  const entries = known.slice(0, count);
  const isComplete = all.every((one) => one.isLoaded);
  return {
    entries,
    count: entries.length,
    total: all.reduce((sum, { entries: [newest] }) => sum + (newest ? place(newest) : 0), 0),
    isWhole: known.length <= count && all.every((one) => one.isWhole),
    status: all.find((one) => one.error)?.error ?? (isComplete ? undefined : whyNotRead()),
  };
}

/** @returns {string} */
export const whyNotRead = () => (model.link === "offline" ? "This is not read, because the server does not answer." : "Reading…");

/** @param {(kind: keyof Histories, thread: string) => boolean} matches @returns {void} */
export function outdateFeeds(matches) {
  for (const held of feeds.values()) {
    if (matches(held.kind, held.thread)) held.isStale = true;
  }
}

/** @returns {void} */
export function forgetFeeds() {
  feeds.clear();
  queue.length = 0;
}

/** @returns {Promise<void>} */
async function work() {
  if (readers === READERS) return;
  readers += 1;
  for (let next = queue.shift(); next; next = queue.shift()) await next();
  readers -= 1;
}

/** @template T @param {Held<T>} held @param {Kind<T>} kind @returns {Promise<void>} */
async function update(held, kind) {
  const needsNews = held.isStale && held.entries.length > 0;
  if (held.isStale && !needsNews) held.isWhole = false;
  held.isStale = false;
  try {
    if (needsNews) await readNews(held, kind);
    while (!held.isWhole && held.entries.length < held.wanted) {
      const page = await kind.read(held.thread, Math.min(held.wanted - held.entries.length, PAGE.most), held.entries.at(-1));
      held.entries = [...held.entries, ...page.items];
      held.isWhole = page.next === null;
    }
    Object.assign(held, { isLoaded: true, error: undefined });
  } catch (error) {
    held.error = `This could not be read: ${api.causeOf(error)}.`;
  }
  held.isReading = false;
  redraw();
}

/** Reads from the newest entry back to the first that is known and has nothing older that may have changed. @template T @param {Held<T>} held @param {Kind<T>} kind */
async function readNews(held, { read, number, mayChange }) {
  const known = held.entries;
  const until = number(known.findLast(mayChange) ?? /** @type {T} */ (known[0]));
  const most = held.wanted + SLACK;
  /** @type {T[]} */
  const news = [];
  while (news.length < most) {
    const page = await read(held.thread, Math.min(PAGE.forNews + news.length, PAGE.most), news.at(-1));
    news.push(...page.items);
    const oldest = news.at(-1);
    if (page.next === null || !oldest) {
      Object.assign(held, { entries: news, isWhole: true });
      return;
    }
    if (number(oldest) <= until) {
      news.push(...known.filter((entry) => number(entry) < number(oldest)));
      break;
    }
  }
  Object.assign(held, { entries: news.slice(0, most), isWhole: held.isWhole && news.length < most });
}
