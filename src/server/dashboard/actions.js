// What the operator can do. Each reports its result, and what cannot be undone asks first.

import { post } from "./api.js";
import { nameOf } from "./model.js";
import { choose, view } from "./view.js";

const NOTICE_MS = 6000;

/**
 * @template T @param {Promise<T>} call @param {(answer: T) => string} tell
 * @returns {Promise<boolean>} whether it took effect
 */
async function report(call, tell) {
  const notice = await call.then(
    (answer) => ({ text: tell(answer), failed: false }),
    (error) => ({ text: String(error.message), failed: true }),
  );
  choose({ notice });
  if (notice.failed) return false;
  setTimeout(() => {
    if (view.notice === notice) choose({ notice: undefined });
  }, NOTICE_MS);
  return true;
}

/** @param {Approval} approval @param {boolean} allow @returns {Promise<boolean>} */
export function answer({ id, thread }, allow) {
  const call = post(allow ? "/v1/approvals/{id}/approve" : "/v1/approvals/{id}/deny", id, {});
  return report(call, () => `${nameOf(thread)} was ${allow ? "allowed" : "denied"}.`);
}

/** The last prompt that may not have arrived. Sending it again uses the same idempotency key. */
let unconfirmed = { thread: "", text: "", key: "" };

/** @param {string} thread @param {string} text @param {boolean} steer @returns {Promise<boolean>} */
export function prompt(thread, text, steer) {
  if (unconfirmed.thread !== thread || unconfirmed.text !== text) {
    unconfirmed = { thread, text, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  }
  const call = post("/v1/threads/{id}/prompt", thread, { text, steer, key: unconfirmed.key });
  return report(call, ({ delivery }) => {
    unconfirmed.thread = "";
    return delivery === "steered" ? `${nameOf(thread)}'s running turn has it.` : `Sent to ${nameOf(thread)}.`;
  });
}

/** @param {string} thread @param {"pause" | "resume"} control @param {boolean} tree @returns {Promise<boolean>} */
export function control(thread, control, tree) {
  const call = post(`/v1/threads/{id}/${control}`, thread, { tree });
  return report(call, () => `${nameOf(thread)} is ${control}d${tree ? ", with all below it" : ""}.`);
}

/** @param {string} thread @returns {void} */
export function shutDown(thread) {
  /** @param {boolean} force */
  const stop = (force) => () => {
    const call = post("/v1/threads/{id}/stop", thread, { force });
    return report(call, ({ status }) => `${nameOf(thread)} is ${status}.`);
  };
  choose({
    question: {
      title: `Shut down ${nameOf(thread)}?`,
      text: "It and every thread below it will never run again.",
      choices: [["After its turn", stop(false)], ["Now", stop(true)]],
    },
  });
}

/** @param {Team} team @returns {void} */
export function cleanUp(team) {
  /** @param {boolean} force */
  const clean = (force) => () => {
    const call = post("/v1/teams/{id}/cleanup", team.id, { force });
    return report(call, ({ unread, kept }) => {
      const branches = kept.length ? ` Unmerged work is kept on ${kept.map((work) => work.branch).join(", ")}.` : "";
      return `${team.name} is archived. Unread items: ${unread.length}.${branches}`;
    });
  };
  choose({
    question: {
      title: `Clean up ${team.name}?`,
      text: "Its members stop for good, and nothing of the team wakes its lead again. Unmerged work is kept.",
      choices: [["If nobody is at work", clean(false)], ["Cancel their turns too", clean(true)]],
    },
  });
}
