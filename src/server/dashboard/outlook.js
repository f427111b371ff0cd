// What has come of an action on threads, in words. That a call succeeded does not mean that anything runs.

import { backoffOf, isSpent, model, nameOf, now, tenantHold } from "./model.js";
import { due, duration, some } from "./words.js";

/**
 * What a thread does now, as a clause.
 * @param {string} id @param {Map<string, Thread>} before the threads as they were before the action @returns {string}
 */
export function outlook(id, before) {
  const thread = model.threads.get(id);
  if (!thread) return "it is gone";
  if (thread.turns > (before.get(id)?.turns ?? 0)) return "it has started a turn";
  const root = before.get(thread.root);
  // A thread learns of its budget only when it asks for a turn.
  const isRefused = root !== undefined && isSpent(root);
  const outOfBudget = "its tree is out of budget, so nothing runs until that is raised";
  const backoff = backoffOf(thread.agent);
  switch (thread.status) {
    case "starting":
      if (isRefused) return outOfBudget;
      if (thread.tenant_hold) return `its tenant ${thread.tenant} ${tenantHold(thread)}, so nothing runs`;
      if (thread.waits_for_worker) return `it waits, because ${thread.waits_for_worker}`;
      return backoff > 0 ? `${thread.agent} is rate-limited, so nothing runs for another ${duration(backoff)}` : "it is about to start a turn";
    case "parked":
      return thread.park_reason === "budget" ? outOfBudget : `it is parked, because ${thread.parked}`;
    case "working":
      return "it is still in its running turn";
    case "blocked":
    case "checking":
    case "waiting":
      return `it waits for ${awaited(thread) || "others"}`;
    case "idle":
      return "it has nothing to do, so nothing runs";
    default:
      return `it is ${thread.status}`;
  }
}

/** The same for several threads, as sentences. @param {string[]} ids @param {Map<string, Thread>} before @returns {string} */
export function outlooks(ids, before) {
  const groups = Map.groupBy(ids, (id) => outlook(id, before));
  return [...groups].map(([clause, alike]) => `${alike.length > 1 ? "Each of " : ""}${some(alike.map(nameOf))}: ${clause}.`).join(" ");
}

/** All that a thread waits for, or nothing. @param {Thread} thread @returns {string} */
export function awaited({ id, status, waits_for: others = [], reminder_at: reminder }) {
  if (status === "stopped") return "";
  return [
    model.approvals.some(({ thread }) => thread === id) && "an approval",
    model.questions.some(({ thread }) => thread === id) && "your answer to its question",
    status === "checking" && "the check of its work",
    some(others.map(nameOf)),
    reminder && `a reminder ${due(reminder, now())}`,
  ].filter(Boolean).join("; ");
}
