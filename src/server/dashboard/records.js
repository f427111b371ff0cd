// Single records, such as an item or a board. Each is read when it is first drawn, and again when it
// is drawn after an event has outdated it.

import * as api from "./api.js";
import { redraw } from "./view.js";

const MOST = 600;

/** @typedef {{route: Route<"get">, ids: Ids, isStale: boolean, isReading: boolean, value?: unknown, error?: string}} Cached */
/** Records by their path, the least recently used first. @type {Map<string, Cached>} */
const cache = new Map();

/**
 * Until it arrives it has neither a value nor an error.
 * @template {Route<"get">} R @param {R} route @param {Ids} ids @returns {{value?: Answer<"get", R>, error?: string}}
 */
export function record(route, ids) {
  const path = api.pathOf(route, ids);
  const entry = cache.get(path) ?? { route, ids, isStale: true, isReading: false };
  if (entry.isStale && !entry.isReading) void read(entry);
  // A map keeps the order of insertion, so this moves the entry to the end.
  cache.delete(path);
  cache.set(path, entry);
  const [oldest = ""] = cache.keys();
  if (cache.size > MOST) cache.delete(oldest);
  return /** @type {{value?: Answer<"get", R>, error?: string}} */ (entry);
}

/** @param {Cached} entry @returns {Promise<void>} */
async function read(entry) {
  Object.assign(entry, { isStale: false, isReading: true });
  try {
    Object.assign(entry, { value: await api.get(entry.route, entry.ids), error: undefined });
  } catch (error) {
    if (error instanceof api.Refusal) entry.value = undefined;
    entry.error = `This could not be read: ${api.causeOf(error)}.`;
  }
  entry.isReading = false;
  redraw();
}

/** What became of an item and why, in the server's words, once they have arrived. @param {string} item @returns {string | undefined} */
export const explanation = (item) => record("/v1/items/{id}/fate", item).value?.explanation;

/** @param {(route: Route<"get">, ids: string[], value: unknown) => boolean} matches @returns {void} */
export function outdateRecords(matches) {
  for (const entry of cache.values()) {
    if (matches(entry.route, [entry.ids].flat(), entry.value)) entry.isStale = true;
  }
}

/** @returns {void} */
export const forgetRecords = () => cache.clear();
