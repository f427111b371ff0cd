// What the operator can do. Each reports what came of it, and what cannot be undone asks first.

import { Refusal, post } from "./api.js";
import { isAtRest, isUnder, model, nameOf, owner, threadsWhere } from "./model.js";
import { outlook, outlooks } from "./outlook.js";
import { outdateRecords } from "./records.js";
import { readEverything } from "./sync.js";
import { choose, reveal, view } from "./view.js";
import { counted, some } from "./words.js";

const NOTICE_MS = 10_000;
const NO_ANSWER = "The server does not answer, so this may not have taken effect. Check it once the page is live again.";

/** The names of the actions that are under way. A second click on one does nothing. @type {Set<string>} */
const underWay = new Set();
/** The idempotency key of each action that may not have arrived, so that trying again does it only once. @type {Map<string, string>} */
const keys = new Map();

/**
 * @template T
 * @param {string} name the same for the same action
 * @param {(key: string) => Promise<T>} act
 * @param {(answer: T, before: Map<string, Thread>) => string} tell is called once the model has caught up
 * @returns {Promise<boolean>} whether it took effect
 */
async function perform(name, act, tell) {
  if (underWay.has(name)) return false;
  underWay.add(name);
  const key = keys.get(name) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  keys.set(name, key);
  const before = new Map(model.threads);
  choose({ notice: { text: "Waiting for the server…", failed: false } });
  try {
    const result = await act(key);
    await readEverything();
    keys.delete(name);
    const notice = { text: tell(result, before), failed: false };
    choose({ notice });
    setTimeout(() => {
      if (view.notice === notice) choose({ notice: undefined });
    }, NOTICE_MS);
    return true;
  } catch (error) {
    choose({ notice: { text: error instanceof Refusal ? `Refused: ${error.message}` : NO_ANSWER, failed: true } });
    return false;
  } finally {
    underWay.delete(name);
  }
}

/** @param {Approval} approval @param {boolean} allow @returns {Promise<boolean>} */
export const answer = ({ id, thread }, allow) => perform(`answer ${id}`,
  () => post(allow ? "/v1/approvals/{id}/approve" : "/v1/approvals/{id}/deny", id, {}),
  () => `${nameOf(thread)} was ${allow ? "allowed" : "denied"}.`);

// An answer and a refusal share their name, so that only one of them is ever under way.

/** @param {Question} question @param {string} text @returns {Promise<boolean>} */
export const answerQuestion = ({ id, thread }, text) => perform(`answer ${id}`,
  () => post("/v1/questions/{id}/answer", id, { text }),
  (_, before) => `Answered ${nameOf(thread)}. Now ${outlook(thread, before)}.`);

/** @param {Question} question @param {string} reason @returns {Promise<boolean>} */
export const declineQuestion = ({ id, thread }, reason) => perform(`answer ${id}`,
  () => post("/v1/questions/{id}/decline", id, { reason }),
  (_, before) => `Declined to answer ${nameOf(thread)}. Now ${outlook(thread, before)}.`);

/** @param {Timer} timer @returns {void} */
export function cancelTimer({ id, thread, schedule }) {
  const cancel = () => perform(`cancel ${id}`, () => post("/v1/timers/{id}/cancel", id, {}), () => {
    outdateRecords((route) => route === "/v1/threads/{id}/timers");
    return `The timer of ${nameOf(thread)} is cancelled.`;
  });
  choose({
    question: {
      title: `Cancel this ${schedule ? "recurring prompt" : "reminder"} of ${nameOf(thread)}?`,
      text: schedule ? "It never comes again. A job that it has begun goes on." : "Its job may then end without the work that the reminder was for.",
      choices: [["Cancel the timer", cancel]],
    },
  });
}

/** @param {string} tenant @param {string[]} held the threads that wait for it @returns {Promise<boolean>} */
export const resumeTenant = (tenant, held) => perform(`resume tenant ${tenant}`,
  () => post("/v1/tenants/{name}/resume", tenant, {}),
  (_, before) => `The hold is lifted. ${outlooks(held, before)}`);

/** @param {string} text @param {{agent: string, cwd?: string, budget?: Schemas["Budget"]}} options @returns {Promise<boolean>} */
export function startJob(text, options) {
  /** @param {string} key */
  const start = async (key) => {
    const { id } = await post("/v1/threads", [], { ...options, name: "lead", key });
    await post("/v1/threads/{id}/prompt", id, { text, key });
    return id;
  };
  return perform(`start ${JSON.stringify([text, options])}`, start, (id) => {
    choose({ selected: id, tab: "jobs" });
    reveal(`#${id}`);
    return `The job is queued for a new lead, and ${outlook(id, new Map())}.`;
  });
}

/**
 * A prompt lifts only its own thread's suspension, and the lead of a finished run needs its team too.
 * @template T @param {string} id @param {() => Promise<T>} ask @returns {Promise<T>}
 */
async function wakeWithTeam(id, ask) {
  const resting = threadsWhere((thread) => thread.id !== id && isUnder(thread, id) && isAtRest(thread) && !thread.parked);
  const result = await ask();
  await resumeEach(resting.map((thread) => thread.id));
  return result;
}

/** @param {string} thread @param {string} text @param {boolean} steer @returns {Promise<boolean>} */
export const prompt = (thread, text, steer) => perform(`prompt ${thread} ${text}`,
  (key) => wakeWithTeam(thread, () => post("/v1/threads/{id}/prompt", thread, { text, steer, key })),
  ({ delivery }, before) => {
    if (delivery === "steered") return `Steered: ${nameOf(thread)}'s running turn has it.`;
    const wasInTurn = before.get(thread)?.status === "working";
    const refusal = steer && wasInTurn ? "Its running turn could not take it. " : "";
    return `${refusal}Queued for ${nameOf(thread)}'s next turn. Now ${outlook(thread, before)}.`;
  });

/** @param {string[]} requests all to one thread @returns {Promise<boolean>} */
export function retry(requests) {
  const thread = owner(requests[0] ?? "");
  /** @param {string} key */
  const ask = async (key) => {
    for (const id of requests) await post("/v1/requests/{id}/retry", id, { key: `${key} ${id}` });
  };
  return perform(`retry ${requests.join()}`, (key) => wakeWithTeam(thread, () => ask(key)),
    (_, before) => `Queued again for ${nameOf(thread)}. Now ${outlook(thread, before)}.`);
}

/** @param {string} thread @param {boolean} tree @returns {Promise<boolean>} */
export const pause = (thread, tree) => perform(`pause ${thread}`,
  () => post("/v1/threads/{id}/suspend", thread, { tree }),
  () => `${nameOf(thread)} is paused${tree ? ", with all below it" : ""}. No request has ended, and a turn that was cut off runs again when you resume.`);

/** Resuming a whole tree would also wake those that have parked. @param {string[]} threads @returns {Promise<unknown>} */
const resumeEach = (threads) => Promise.all(threads.map((id) => post("/v1/threads/{id}/resume", id, {})));

/** @param {string[]} threads @returns {Promise<boolean>} */
export const resume = (threads) => perform(`resume ${threads.join()}`,
  () => resumeEach(threads),
  (_, before) => `No longer held. ${outlooks(threads, before)}`);

/** @param {string} thread @returns {Promise<boolean>} */
export function restartTurn(thread) {
  const restart = async () => {
    await post("/v1/threads/{id}/suspend", thread, {});
    await resumeEach([thread]);
  };
  return perform(`restart ${thread}`, restart, () => `${nameOf(thread)}'s turn is cancelled, and its work is queued again.`);
}

/** @param {string} root @param {Schemas["Budget"]} budget @returns {Promise<boolean>} */
export const raiseBudget = (root, budget) => perform(`budget ${root}`,
  () => post("/v1/threads/{id}/budget/raise", root, budget),
  ({ resumed, reached }, before) => {
    if (reached) return "The budget is set, but is used up already, so nothing runs.";
    const raised = model.threads.get(root);
    if (raised) before.set(root, { ...raised, turns: before.get(root)?.turns ?? 0, budget: null });
    return `The budget is set. ${outlooks(resumed, before) || "No thread was waiting for it."}`;
  });

/** @param {string} agent @returns {Promise<boolean>} */
export function liftBackoff(agent) {
  const held = threadsWhere((thread) => thread.agent === agent && thread.status === "starting").map((thread) => thread.id);
  return perform(`lift ${agent}`, () => post("/v1/agents/{name}/resume", agent, {}),
    (_, before) => `The backoff is lifted. ${outlooks(held, before) || "No thread was waiting for it."}`);
}

/** @param {Team} team @returns {Promise<boolean>} */
export const resumeTeam = ({ id, name }) => perform(`resume ${id}`,
  () => post("/v1/teams/{id}/resume", id, {}),
  () => (model.teams.get(id)?.set_aside ? `${name} has failed again.` : `${name} takes work again.`));

/** @param {string} thread @returns {void} */
export function shutDown(thread) {
  /** @param {boolean} force */
  const stop = (force) => () => perform(`stop ${thread}`,
    () => post("/v1/threads/{id}/stop", thread, { force }),
    ({ status }) => `${nameOf(thread)} is ${status}.`);
  choose({
    question: {
      title: `Shut down ${nameOf(thread)}?`,
      text: "It and every thread below it will never run again.",
      choices: [["After its turn", stop(false)], ["Now", stop(true)]],
    },
  });
}

/** The highest archived team at or above this one. Its cleanup looks at all those below. @param {string} id @returns {string | undefined} */
function highestArchived(id) {
  const team = model.teams.get(id);
  if (team?.status !== "archived") return undefined;
  return highestArchived(model.threads.get(team.lead)?.team ?? "") ?? id;
}

/** @param {Thread} member @returns {void} */
export function merge(member) {
  const files = some(member.unmerged?.files ?? [], member.unmerged?.more);
  choose({
    question: {
      title: `Merge the work of ${nameOf(member.id)}?`,
      text: `This changes ${files || "files"} in ${nameOf(member.parent ?? "")}'s directory, and the page cannot undo it.`,
      choices: [["Merge it", () => bringIn(member)]],
    },
  });
}

/** @param {Thread} member @returns {Promise<boolean>} */
function bringIn({ id, team, parent }) {
  const bring = async () => {
    const merged = await post("/v1/teams/{id}/members/{name}/merge", [team ?? "", id], {});
    // What cleanup kept for this work's sake can now go.
    const archived = highestArchived(team ?? "");
    if (archived) await post("/v1/teams/{id}/cleanup", archived, {});
    return merged;
  };
  return perform(`merge ${id}`, bring, ({ files, skipped = [] }) => {
    const brought = files.length > 0 ? `Merged into ${nameOf(parent ?? "")}'s directory: ${some(files)}.` : `${nameOf(id)} had nothing to merge.`;
    return skipped.length > 0 ? `${brought} Not brought: ${some(skipped.map(({ path, reason }) => `${path} (${reason})`))}.` : brought;
  });
}

/** @param {Team} team @param {Schemas["Cleanup"]} how @returns {Promise<boolean>} */
const clean = ({ id, name }, how) => perform(`clean ${id}`,
  () => post("/v1/teams/{id}/cleanup", id, how),
  ({ unread, kept, discarded = [] }) => [
    `${name} is cleaned up, with ${counted(unread.length, "unread item")}.`,
    kept.length > 0 ? `The work of ${some(kept.map((work) => work.member))} is kept: see Changes.` : "No work is kept.",
    ...discarded.map((work) => `What ${work.member} had is under the git ref ${work.saved_as}.`),
  ].join(" "));

/** @param {Team} team @returns {void} */
export function cleanUp(team) {
  // This stops nobody and loses nothing.
  if (team.status === "archived") {
    void clean(team, {});
    return;
  }
  choose({
    question: {
      title: `Clean up ${team.name}?`,
      text: "Its members stop for good, and nothing of the team wakes its lead again. Unmerged work is kept.",
      choices: [["If nobody is at work", () => clean(team, {})], ["Cancel their turns too", () => clean(team, { force: true })]],
    },
  });
}

/** @param {Team} team which is archived @returns {void} */
export function discard(team) {
  choose({
    question: {
      title: `Remove all worktrees of ${team.name}?`,
      text: "What is not committed there is saved under a git ref, apart from very large ignored files. Commits that are not merged stay on their branch.",
      choices: [["Remove them", () => clean(team, { acknowledge_uncommitted: true })]],
    },
  });
}
