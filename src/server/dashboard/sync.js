// Keeps the model true. An event is applied to history, and marks what to read again; so the
// present is never computed here, and cannot drift from the server's.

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

/** What events have outdated: thread ids, `teams`, `approvals`, and the paths of cached records. */
const stale = /** @type {Set<string>} */ (new Set());
/** @type {Map<string, {value?: unknown, error?: string}>} */
const cache = new Map();
let connection = new AbortController();

/**
 * A record that is read on first use. Until it arrives it has neither a value nor an error.
 * @template T @param {string} path @returns {{value?: T, error?: string}}
 */
export function record(path) {
  const entry = cache.get(path) ?? {};
  if (!cache.delete(path) || stale.delete(path)) {
    api.get(path).then(
      (value) => Object.assign(entry, { value, error: undefined }),
      (error) => Object.assign(entry, { error: error.message }),
    ).then(redraw);
  }
  // Put back last, so that the first is the one least recently used.
  cache.set(path, entry);
  const [oldest = ""] = cache.keys();
  if (cache.size > CACHED_RECORDS && cache.delete(oldest)) stale.delete(oldest);
  return /** @type {{value?: T, error?: string}} */ (entry);
}

/** Follows the server until this is called again, or the token is refused. @returns {Promise<void>} */
export async function connect() {
  connection.abort();
  const { signal } = (connection = new AbortController());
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
    await pause(RETRY_MS);
  }
}

/** @param {AbortSignal} signal @param {boolean} replayAll @returns {Promise<void>} */
async function follow(signal, replayAll) {
  /** @type {{seq: number, now: number}} */
  const last = await api.get("/v1/events/last");
  model.skew = last.now - Date.now();
  if (replayAll || model.seq === 0 || model.seq > last.seq || model.seq < last.seq - HISTORY) {
    forgetHistory();
    cache.clear();
    model.seq = replayAll ? 0 : Math.max(0, last.seq - HISTORY);
  }
  for (const path of cache.keys()) stale.add(path);
  await Promise.all([readThreads(), readTeams(), readApprovals()]);
  setLink("live");

  const listen = async () => {
    for await (const event of api.events(model.seq, signal)) {
      apply(event);
      if (event.seq > last.seq) outdate(event);
      redraw();
    }
  };
  const keepFresh = async () => {
    while (!signal.aborted) await Promise.all([refresh(), pause(REFRESH_MS)]);
  };
  await Promise.race([listen(), keepFresh()]);
}

/** @param {StoredEvent} event @returns {void} */
function outdate(event) {
  const turn = "turn" in event ? event.turn : undefined;
  const thread = turn ? owner(turn) : "thread" in event ? event.thread : undefined;
  const isTalk = event.type === "progress" && !("usage" in event.progress);
  // A root's record has what its whole tree has spent.
  if (thread && !isTalk) stale.add(thread).add(model.threads.get(thread)?.root ?? thread);
  if (event.type.startsWith("approval-")) stale.add("approvals");
  if (event.type === "purged") cache.clear();
  if (event.type.startsWith("team-")) stale.add("teams");

  const paths = "items" in event ? event.items.map((item) => `/v1/items/${item}`) : [];
  if (event.type === "turn-ended") paths.push(`/v1/turns/${turn}`);
  if (event.type === "task-changed") paths.push(`/v1/teams/${event.team}/tasks`);
  for (const path of paths) if (cache.has(path)) outdated.add(path);
}

/** Cached records that become stale at the next refresh, so that a burst costs one call each. */
const outdated = /** @type {Set<string>} */ (new Set());

/** @returns {Promise<void>} */
async function refresh() {
  const threads = [...stale].filter((id) => id.startsWith("th_") && stale.delete(id));
  const many = threads.length > Math.max(FEW_THREADS, model.threads.size / 50);
  const reads = many ? [readThreads()] : threads.map(readThread);
  if (stale.delete("teams")) reads.push(readTeams());
  if (stale.delete("approvals")) reads.push(readApprovals());
  if (reads.length + outdated.size === 0) return;
  for (const path of outdated) stale.add(path);
  outdated.clear();
  await Promise.all(reads);
  redraw();
}

/** @returns {Promise<void>} */
async function readThreads() {
  /** @type {Thread[]} */
  const threads = await api.list("/v1/threads");
  model.threads = new Map(threads.map((thread) => [thread.id, thread]));
  await Promise.all(threads.map(findRunningTurn));
}

/** @param {string} id @returns {Promise<void>} */
async function readThread(id) {
  try {
    model.threads.set(id, await api.get(`/v1/threads/${id}`));
  } catch (error) {
    if (!(error instanceof api.Refusal && error.code === "unknown_thread")) throw error;
  }
}

/** A long turn may have started before the events that are replayed. @param {Thread} thread @returns {Promise<void>} */
async function findRunningTurn({ id: thread, status, last_turn: id }) {
  if (!id || model.turns.has(id) || !["working", "blocked", "stopping"].includes(status)) return;
  /** @type {TurnInfo | undefined} */
  const turn = await api.get(`/v1/turns/${id}`).catch(() => undefined);
  if (!turn || model.turns.has(id)) return;
  model.turns.set(id, { id, thread, start: turn.started_at, end: turn.end?.at, status: turn.end?.status ?? "running" });
}

/** @returns {Promise<void>} */
async function readTeams() {
  /** @type {Team[]} */
  const teams = await api.list("/v1/teams");
  model.teams = new Map(teams.map((team) => [team.id, team]));
}

/** @returns {Promise<void>} */
async function readApprovals() {
  /** @type {{approvals: Approval[]}} */
  const { approvals } = await api.get("/v1/approvals");
  model.approvals = approvals;
}

/** @param {Link} link @returns {void} */
function setLink(link) {
  model.link = link;
  redraw();
}

/** @param {number} ms @returns {Promise<void>} */
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
