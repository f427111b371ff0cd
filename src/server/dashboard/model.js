// The present state of the runtime, as the server last told it, and what follows from that.

import { compact, dollars, tokens } from "./words.js";

export const model = {
  /** @type {Link} */
  link: "connecting",
  /** The server's time when the connection was lost. @type {number | undefined} */
  lostAt: undefined,
  /** How far the server's clock is ahead of ours, in milliseconds. */
  skew: 0,
  /** @type {Map<string, Thread>} */
  threads: new Map(),
  /** @type {Map<string, Team>} */
  teams: new Map(),
  /** @type {Approval[]} */
  approvals: [],
  /** Oldest first. @type {Question[]} */
  questions: [],
  /** @type {Schemas["AgentInfo"][]} */
  agents: [],
  /** @type {Schemas["WorkerInfo"][]} */
  workers: [],
  /** @type {Schemas["Defaults"]} */
  defaults: { agent: null, cwd: null },
  /** When each thread last showed a sign of life. Its record has that only as of its last stored change. @type {Map<string, number>} */
  active: new Map(),
  /** The latest warning about each thread's session. Only events have these. @type {Map<string, {at: number, cause: string}>} */
  warnings: new Map(),
  /** The latest check of each thread's work, which is likewise only an event. @type {Map<string, Schemas["WorkCheckedEvent"]>} */
  checks: new Map(),
};

/** The server's time. It stands still while the server is gone, so that no turn seems to go on. @returns {number} */
export const now = () => model.lostAt ?? Date.now() + model.skew;

/** @type {Record<string, "thread" | "team" | "turn" | "item">} */
const ID_KINDS = { th: "thread", tm: "team", tn: "turn", it: "item" };

/** What an id names, by the patterns that the API gives ids. `host` and `runtime` name none of these. @param {string} id */
export const kindOf = (id) => ID_KINDS[id.split("_")[0] ?? ""];

/** The thread that an item, a turn, a question or a timer belongs to. @param {string} id @returns {string} */
export const owner = (id) => `th_${id.split("_")[1]}`;

/** The last number of an id. A thread's items count from 1, and so do its turns. @param {string} id @returns {number} */
export const numberOf = (id) => Number(id.split("_").at(-1));

/** Most roots are called `lead`, so a root's name has its id too. @param {string} id a thread, `host` or `runtime` @returns {string} */
export function nameOf(id) {
  const thread = model.threads.get(id);
  if (!thread?.name) return id;
  return thread.parent ? thread.name : `${thread.name} ${id}`;
}

/** @param {(thread: Thread) => unknown} [matches] @returns {Thread[]} */
export const threadsWhere = (matches = () => true) => [...model.threads.values()].filter(matches);

/** @param {string} team @returns {Thread[]} */
export const membersOf = (team) => threadsWhere((thread) => thread.team === team);

/** Whether a thread is this one or a descendant of it. @param {Thread | undefined} thread @param {string} top @returns {boolean} */
export const isUnder = (thread, top) => thread !== undefined && (thread.id === top || isUnder(model.threads.get(thread.parent ?? ""), top));

/** @param {Thread} thread @returns {number | undefined} */
export const lastActive = (thread) => Math.max(thread.last_active ?? 0, model.active.get(thread.id) ?? 0) || undefined;

/** For how many more milliseconds an agent is rate-limited. @param {string} name @returns {number} */
export const backoffOf = (name) => Math.max((model.agents.find((agent) => agent.name === name)?.rate_limited_until ?? 0) - now(), 0);

/** The commands suspend their lead's tree when they end. If it has no work, nothing is amiss. @param {Thread} thread @returns {boolean} */
export function isAtRest(thread) {
  const root = model.threads.get(thread.root);
  if (thread.status !== "paused" || thread.has_work || root?.status !== "paused" || root.has_work) return false;
  return Object.keys(root.metadata).some((label) => label.startsWith("teamwake."));
}

/** Why no turn of a thread's tenant starts, as the rest of a sentence about the tenant. @param {Thread} thread @returns {string | undefined} */
export function tenantHold({ tenant_hold: hold }) {
  if (!hold) return undefined;
  return hold === "budget" ? "has used up its budget" : "is held";
}

/** The one word for what a thread is doing. @param {Thread} thread @returns {string} */
export function stateOf(thread) {
  if (["offline", "standby"].includes(model.link) && thread.status !== "stopped") return "unknown";
  if (thread.status === "working" && thread.stalled) return "stalled";
  if (thread.status === "starting" && thread.tenant_hold) return "held";
  if (thread.waits_for_worker) return "held";
  if (thread.status === "starting" && backoffOf(thread.agent) > 0) return "throttled";
  if (isAtRest(thread)) return thread.parked ? "parked" : "at rest";
  return thread.status;
}

/**
 * Each bound of a root's budget, the nearest to being reached first.
 * @param {Thread} thread @returns {{share: number, label: string}[]}
 */
export function bounds({ budget, spent }) {
  if (!budget || !spent) return [];
  const all = [
    { amount: spent.cost, most: budget.cost, show: dollars, unit: "" },
    { amount: tokens(spent), most: budget.tokens, show: compact, unit: " tokens" },
    { amount: spent.turns, most: budget.turns, show: String, unit: " turns" },
  ];
  const set = [];
  for (const { amount, most, show, unit } of all) {
    if (typeof most !== "number") continue;
    set.push({ share: most === 0 ? 1 : amount / most, label: `${show(amount)} of ${show(most)}${unit}` });
  }
  return set.toSorted((one, other) => other.share - one.share);
}

/** @param {Thread} root @returns {boolean} */
export const isSpent = (root) => bounds(root).some(({ share }) => share >= 1);
