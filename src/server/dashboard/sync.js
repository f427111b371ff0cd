// Keeps the model up to date. An event is added to the history, and marks the records that must be
// read again. The page never computes a thread's state itself, so it cannot drift from the server's.

import * as api from "./api.js";
import { apply, forgetHistory, model, owner } from "./model.js";
import { redraw } from "./view.js";

/** The most events that a connection replays. */
const HISTORY = 10_000;
const RETRY_MS = 1000;
const REFRESH_MS = 250;
/** Past this many changed threads, one listing is cheaper than a call for each. */
const FEW_THREADS = 20;
const CACHED_RECORDS = 600;

/** What events have changed since the last refresh. Waiting for that makes a burst of events cost one call for each record. */
const changed = {
  threads: /** @type {Set<string>} */ (new Set()),
  /** The paths of cached records. */
  records: /** @type {Set<string>} */ (new Set()),
  teams: false,
  approvals: false,
};

/** @typedef {{route: Route<"get">, isStale: boolean, value?: unknown, error?: string}} Cached */
/** Records by their path, the least recently used first. @type {Map<string, Cached>} */
const cache = new Map();
let connection = new AbortController();

/**
 * A record that is read on first use. Until it arrives it has neither a value nor an error.
 * @template {Route<"get">} R @param {R} route @param {string} id @returns {{value?: Answer<"get", R>, error?: string}}
 */
export function record(route, id) {
  const path = api.pathOf(route, id);
  const entry = cache.get(path) ?? { route, isStale: true };
  if (entry.isStale) {
    entry.isStale = false;
    api.get(route, id).then(
      (value) => Object.assign(entry, { value, error: undefined }),
      (error) => Object.assign(entry, { error: error.message }),
    ).then(redraw);
  }
  // A map keeps the order of insertion, so this moves the entry to the end.
  cache.delete(path);
  cache.set(path, entry);
  const [oldest = ""] = cache.keys();
  if (cache.size > CACHED_RECORDS) cache.delete(oldest);
  return /** @type {{value?: Answer<"get", R>, error?: string}} */ (entry);
}

/** What became of an item and why, in the server's words, once they have arrived. @param {string} item @returns {string | undefined} */
export const explanation = (item) => record("/v1/items/{id}/fate", item).value?.explanation;

/** Follows the server until this is called again, or the token is refused. @returns {Promise<void>} */
export async function connect() {
  connection.abort();
  connection = new AbortController();
  const { signal } = connection;
  let replayAll = false;
  // A new token may be for another store.
  model.seq = 0;
  while (!signal.aborted) {
    const attempt = new AbortController();
    try {
      await follow(AbortSignal.any([signal, attempt.signal]), replayAll);
    } catch (error) {
      const code = error instanceof api.Refusal ? error.code : "";
      if (signal.aborted) return;
      if (code === "unauthorized") return setLink("locked");
      replayAll = code === "events_expired";
      if (replayAll) continue;
    } finally {
      attempt.abort();
    }
    setLink("offline");
    await sleep(RETRY_MS);
  }
}

/** @param {AbortSignal} signal @param {boolean} replayAll @returns {Promise<void>} */
async function follow(signal, replayAll) {
  const last = await api.get("/v1/events/last");
  model.skew = last.now - Date.now();
  if (replayAll || model.seq === 0 || model.seq > last.seq || model.seq < last.seq - HISTORY) {
    forgetHistory();
    cache.clear();
    model.seq = replayAll ? 0 : Math.max(0, last.seq - HISTORY);
  }
  for (const entry of cache.values()) entry.isStale = true;
  await Promise.all([readThreads(), readTeams(), readApprovals()]);
  setLink("live");

  const listen = async () => {
    for await (const event of api.events(model.seq, signal)) {
      apply(event);
      if (event.seq > last.seq) markChanged(event);
      redraw();
    }
  };
  const keepFresh = async () => {
    while (!signal.aborted) await Promise.all([refresh(), sleep(REFRESH_MS)]);
  };
  await Promise.race([listen(), keepFresh()]);
}

/** @param {StoredEvent} event @returns {void} */
function markChanged(event) {
  const thread = threadOf(event);
  const isOutputOnly = event.type === "progress" && !event.progress.usage;
  if (thread && !isOutputOnly) {
    changed.threads.add(thread);
    // A root's record has what its whole tree has spent.
    changed.threads.add(model.threads.get(thread)?.root ?? thread);
  }
  if ("items" in event) {
    for (const item of event.items) {
      markRecord("/v1/items/{id}", item);
      markRecord("/v1/items/{id}/fate", item);
    }
  }
  switch (event.type) {
    case "approval-requested":
    case "approval-ended":
      changed.approvals = true;
      break;
    case "team-created":
    case "team-closing":
    case "team-archived":
      changed.teams = true;
      break;
    case "task-changed":
      markRecord("/v1/teams/{id}/tasks", event.team);
      break;
    case "turn-ended":
      markRecord("/v1/turns/{id}", event.turn);
      markOpenFates();
      break;
    case "status-changed":
    case "rate-limited":
    case "agent-resumed":
      markOpenFates();
      break;
    case "purged":
      cache.clear();
      break;
  }
}

/** @param {StoredEvent} event @returns {string | undefined} */
function threadOf(event) {
  if ("turn" in event && event.turn) return owner(event.turn);
  return "thread" in event ? event.thread : undefined;
}

/** @param {Route<"get">} route @param {string} id @returns {void} */
function markRecord(route, id) {
  const path = api.pathOf(route, id);
  if (cache.has(path)) changed.records.add(path);
}

/** Until an item is settled, its fate also depends on what its recipient is doing. @returns {void} */
function markOpenFates() {
  for (const [path, entry] of cache) {
    if (entry.route !== "/v1/items/{id}/fate") continue;
    const fate = /** @type {Schemas["Fate"] | undefined} */ (entry.value);
    if (!fate || fate.state === "pending" || fate.state === "in-turn") changed.records.add(path);
  }
}

/** Reads again what has changed. A cached record is only marked, and read when it is next drawn. @returns {Promise<void>} */
async function refresh() {
  const { threads, records, teams, approvals } = changed;
  Object.assign(changed, { threads: new Set(), records: new Set(), teams: false, approvals: false });
  const many = threads.size > Math.max(FEW_THREADS, model.threads.size / 50);
  const reads = many ? [readThreads()] : [...threads].map(readThread);
  if (teams) reads.push(readTeams());
  if (approvals) reads.push(readApprovals());
  if (reads.length === 0 && records.size === 0) return;
  for (const path of records) {
    const entry = cache.get(path);
    if (entry) entry.isStale = true;
  }
  await Promise.all(reads);
  redraw();
}

/** @returns {Promise<void>} */
async function readThreads() {
  const threads = await api.list("/v1/threads");
  model.threads = new Map(threads.map((thread) => [thread.id, thread]));
  await Promise.all(threads.map(findRunningTurn));
}

/** @param {string} id @returns {Promise<void>} */
async function readThread(id) {
  try {
    model.threads.set(id, await api.get("/v1/threads/{id}", id));
  } catch (error) {
    if (!(error instanceof api.Refusal && error.code === "unknown_thread")) throw error;
  }
}

/** A long turn may have started before the events that are replayed. @param {Thread} thread @returns {Promise<void>} */
async function findRunningTurn({ id: thread, status, last_turn: id }) {
  if (!id || model.turns.has(id) || !["working", "blocked", "stopping"].includes(status)) return;
  const turn = await api.get("/v1/turns/{id}", id).catch(() => undefined);
  if (!turn || model.turns.has(id)) return;
  model.turns.set(id, { id, thread, start: turn.started_at, end: turn.end?.at, status: turn.end?.status ?? "running" });
}

/** @returns {Promise<void>} */
async function readTeams() {
  const teams = await api.list("/v1/teams");
  model.teams = new Map(teams.map((team) => [team.id, team]));
}

/** @returns {Promise<void>} */
async function readApprovals() {
  const { approvals } = await api.get("/v1/approvals");
  model.approvals = approvals;
}

/** @param {Link} link @returns {void} */
function setLink(link) {
  model.link = link;
  redraw();
}

/** @param {number} ms @returns {Promise<void>} */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
