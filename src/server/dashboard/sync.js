// Keeps the page up to date. An event only says what must be read again. The page never computes a
// state or a history from events, so it cannot drift from the store.

import * as api from "./api.js";
import { forgetFeeds, outdateFeeds } from "./feed.js";
import { kindOf, model, now, owner, threadsWhere } from "./model.js";
import { forgetRecords, outdateRecords } from "./records.js";
import { enterProject, redraw } from "./view.js";

/** How many past events a connection looks through for warnings. */
const LOOK_BACK = 2000;
const RETRY_MS = 1000;
const REFRESH_MS = 250;
/** Not all that a turn does is an event, so running turns are also looked at this often. */
const POLL_MS = 2000;
/** Past this many changed threads, one listing is cheaper than a call for each. */
const FEW_THREADS = 20;

/** What has changed since the last refresh. Waiting for that makes a burst of events cost one call for each record. */
const nothing = () => ({ threads: /** @type {Set<string>} */ (new Set()), everything: false, teams: false, approvals: false, questions: false, agents: false, workers: false });
let changed = nothing();
/** Refreshes run one after the other, so that an older answer never replaces a newer one. @type {Promise<unknown>} */
let lastRefresh = Promise.resolve();
let connection = new AbortController();

/** Follows the server until this is called again, or the token is refused. @returns {Promise<void>} */
export async function connect() {
  connection.abort();
  connection = new AbortController();
  const { signal } = connection;
  // A new token may be for another store.
  Object.assign(model, { threads: new Map(), teams: new Map(), approvals: [], questions: [], agents: [], workers: [], active: new Map(), warnings: new Map(), checks: new Map() });
  forgetHistory();
  setLink("connecting");
  let fromOldest = false;
  while (!signal.aborted) {
    const attempt = new AbortController();
    let isStandby = false;
    try {
      await follow(AbortSignal.any([signal, attempt.signal]), fromOldest);
    } catch (error) {
      const code = error instanceof api.Refusal ? error.code : "";
      if (signal.aborted) return;
      if (code === "unauthorized") return setLink("locked");
      isStandby = code === "standby";
      fromOldest = code === "events_expired";
      if (fromOldest) continue;
    } finally {
      attempt.abort();
    }
    setLink(isStandby ? "standby" : "offline");
    await sleep(RETRY_MS);
  }
}

/** @param {AbortSignal} signal @param {boolean} fromOldest @returns {Promise<void>} */
async function follow(signal, fromOldest) {
  const last = await api.get("/v1/events/last");
  model.skew = last.now - Date.now();
  model.defaults = await api.get("/v1/defaults");
  enterProject(model.defaults.cwd ?? null);
  await readEverything();
  outdateFeeds(() => true);
  outdateRecords(() => true);
  setLink("live");

  const listen = async () => {
    for await (const event of api.events(fromOldest ? 0 : Math.max(0, last.seq - LOOK_BACK), signal)) {
      remember(event);
      if (event.seq > last.seq) markChanged(event);
    }
  };
  /** @param {() => Promise<void>} read @param {number} ms */
  const repeat = async (read, ms) => {
    while (!signal.aborted) await Promise.all([read(), sleep(ms)]);
  };
  await Promise.race([listen(), repeat(refresh, REFRESH_MS), repeat(markRunningTurns, POLL_MS), repeat(readSignsOfLife, 10 * POLL_MS)]);
}

/** @returns {void} */
function forgetHistory() {
  forgetFeeds();
  forgetRecords();
}

/** Keeps what only events have. @param {StoredEvent} event @returns {void} */
function remember(event) {
  if (event.type === "work-checked") model.checks.set(event.thread, event);
  if (event.type === "session-warning" || event.type === "session-failed") model.warnings.set(event.thread, event);
}

/** @param {StoredEvent} event @returns {void} */
function markChanged(event) {
  const thread = threadOf(event);
  if (event.type === "progress") model.active.set(owner(event.turn), event.at);
  if (thread) outdateFeeds((kind, id) => id === thread && concerns(event, kind));
  if (thread && (event.type !== "progress" || event.progress.usage)) {
    changed.threads.add(thread);
    // A root's record has what its whole tree has spent.
    changed.threads.add(model.threads.get(thread)?.root ?? thread);
  }
  switch (event.type) {
    case "approval-requested":
    case "approval-ended":
      changed.approvals = true;
      break;
    case "question-asked":
    case "question-ended":
      changed.questions = true;
      break;
    case "timer-set":
    case "timer-fired":
    case "timer-cancelled":
      outdateRecords((route, [id]) => route === "/v1/threads/{id}/timers" && id === thread);
      break;
    case "tenant-changed":
    case "tenant-exhausted":
      for (const { id } of threadsWhere(({ tenant }) => tenant === event.tenant)) changed.threads.add(id);
      outdateRecords((route) => route === "/v1/items/{id}/fate");
      break;
    case "team-created":
    case "team-closing":
    case "team-archived":
      changed.teams = true;
      break;
    case "task-changed":
      outdateRecords((route, [team]) => route === "/v1/teams/{id}/tasks" && team === event.team);
      break;
    case "turn-ended":
    case "files-changed":
    case "work-merged":
    case "worktree-swept":
      outdateRecords((route, [, member]) => route === "/v1/teams/{id}/members/{name}/diff" && member === thread);
      break;
    case "rate-limited":
    case "agent-resumed":
    case "role-changed":
      changed.agents = true;
      outdateRecords((route) => route === "/v1/items/{id}/fate");
      break;
    case "worker-joined":
    case "worker-left":
      changed.workers = true;
      break;
    case "worker-awaited":
      outdateRecords((route) => route === "/v1/items/{id}/fate");
      break;
    case "actor-set-aside":
      changed.everything = true;
      break;
    case "purged":
      // The threads first, or the page would ask anew for the histories of those that are gone.
      void readEverything().then(forgetHistory, forgetHistory);
      break;
    default:
  }
  redraw();
}

/** Whether an event may have changed this kind of its thread's history. @param {StoredEvent} event @param {keyof Histories} kind @returns {boolean} */
function concerns(event, kind) {
  const isRequest = event.type === "item-admitted" && (event.kind === "prompt" || event.kind === "request");
  return {
    items: event.type.startsWith("item") || event.type.startsWith("turn"),
    turns: event.type.startsWith("turn"),
    requests: isRequest || event.type === "requests-ended",
    transcript: true,
  }[kind];
}

/** @param {StoredEvent} event @returns {string | undefined} */
function threadOf(event) {
  if ("turn" in event && event.turn) return owner(event.turn);
  if ("thread" in event) return event.thread;
  if ("item" in event) return owner(event.item);
  if ("timer" in event) return owner(event.timer);
  if ("question" in event) return typeof event.question === "string" ? owner(event.question) : event.question.thread;
  if ("items" in event) return event.items[0] && owner(event.items[0]);
  if ("outcome" in event) return event.outcome.thread;
  return undefined;
}

/** Reads the whole present state, as it is after this call has begun. @returns {Promise<void>} */
export function readEverything() {
  changed.everything = true;
  return refresh();
}

/** @returns {Promise<void>} */
function refresh() {
  const next = lastRefresh.then(readChanged, readChanged);
  lastRefresh = next;
  return next;
}

/** @returns {Promise<void>} */
async function readChanged() {
  const { threads, everything, teams, approvals, questions, agents, workers } = changed;
  changed = nothing();
  const many = everything || threads.size > Math.max(FEW_THREADS, model.threads.size / 50);
  const reads = many ? [readThreads()] : [...threads].map(readThread);
  if (everything || teams) reads.push(readTeams());
  if (everything || approvals) reads.push(readApprovals());
  if (everything || questions) reads.push(readQuestions());
  if (everything || agents) reads.push(readAgents());
  if (everything || workers) reads.push(readWorkers());
  if (reads.length === 0) return;
  outdateRecords((_, [id = ""], value) => ["item", "turn"].includes(kindOf(id) ?? "") && threads.has(owner(id)) && !isFinal(value));
  await Promise.all(reads);
  redraw();
}

/** Whether this is an item, a fate or a turn that will not change again. @param {unknown} record @returns {boolean} */
function isFinal(record) {
  const { state, end } = /** @type {Partial<Item & Turn>} */ (record ?? {});
  return Boolean(end) || ["delivered", "covered", "dropped"].includes(state ?? "");
}

/** A tool's result, the end of a stall and a worker's load are no events. @returns {Promise<void>} */
async function markRunningTurns() {
  const running = threadsWhere((thread) => thread.status === "working" || thread.status === "blocked");
  for (const { id } of running.filter((thread) => thread.stalled)) changed.threads.add(id);
  outdateFeeds((kind, thread) => kind === "transcript" && running.some(({ id }) => id === thread));
  changed.workers ||= model.workers.length > 0;
  // Nor is it one that a thread has stopped waiting for a worker.
  for (const { id } of threadsWhere((thread) => thread.waits_for_worker).slice(0, FEW_THREADS)) changed.threads.add(id);
  // This also notices a server that has stopped answering and left its connections open.
  await api.get("/v1/events/last");
}

/** Nor is a heartbeat. @returns {Promise<void>} */
async function readSignsOfLife() {
  for (const { id } of threadsWhere((thread) => thread.status === "working")) {
    const activity = await api.get("/v1/threads/{id}/activity", id).catch(unlessRefused);
    if (activity?.last_active) model.active.set(id, activity.last_active);
  }
}

/** A refusal for one thread is no sign that the server has gone. @param {unknown} error @returns {undefined} */
function unlessRefused(error) {
  if (!(error instanceof api.Refusal)) throw error;
}

/** @returns {Promise<void>} */
async function readThreads() {
  const threads = await api.list("/v1/threads");
  model.threads = new Map(threads.map((thread) => [thread.id, thread]));
}

/** @param {string} id @returns {Promise<void>} */
async function readThread(id) {
  try {
    model.threads.set(id, await api.get("/v1/threads/{id}", id));
  } catch (error) {
    if (!(error instanceof api.Refusal && error.code === "unknown_thread")) throw error;
  }
}

/** @returns {Promise<void>} */
async function readTeams() {
  const teams = await api.list("/v1/teams");
  model.teams = new Map(teams.map((team) => [team.id, team]));
}

/** @returns {Promise<void>} */
async function readApprovals() {
  model.approvals = (await api.get("/v1/approvals")).approvals;
}

/** @returns {Promise<void>} */
async function readQuestions() {
  model.questions = (await api.get("/v1/questions")).questions;
}

/** @returns {Promise<void>} */
async function readAgents() {
  model.agents = (await api.get("/v1/agents")).agents;
}

/** @returns {Promise<void>} */
async function readWorkers() {
  model.workers = (await api.get("/v1/workers")).workers;
}

/** @param {Link} link @returns {void} */
function setLink(link) {
  model.lostAt = link === "offline" ? now() : undefined;
  model.link = link;
  redraw();
}

/** @param {number} ms @returns {Promise<void>} */
const sleep = (ms) => new Promise((resolve) => { setTimeout(resolve, ms); });
