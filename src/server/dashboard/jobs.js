// What was asked for, and what came of it.

import * as actions from "./actions.js";
import { workButtons } from "./changes.js";
import { h } from "./dom.js";
import { latestOf } from "./feed.js";
import { model, nameOf, owner, stateOf } from "./model.js";
import { badge, button, empty, excerpt, link, rest, shown, tabButton } from "./parts.js";
import { some, when } from "./words.js";

const SHOWN = 10;

/** @param {Job} job @returns {boolean} */
export function canRetry({ id, outcome }) {
  const status = model.threads.get(owner(id))?.status;
  return Boolean(outcome && outcome.status !== "completed") && status !== "stopped" && status !== "stopping";
}

/** @param {string} list @param {string[]} threads @returns {Content} */
export function jobs(list, threads) {
  const latest = latestOf("requests", threads, shown(list, SHOWN));
  if (latest.count === 0) return empty(latest.status ?? "No job is stored here.");
  /** A retry is a newer request with the same text. @param {Job} job @param {number} index */
  const isRetried = (job, index) => latest.entries.slice(0, index).some(({ id, text }) => owner(id) === owner(job.id) && text === job.text);
  return h("div.jobs", {}, latest.status && empty(latest.status), latest.entries.map((job, index) => card(job, isRetried(job, index))), rest(list, latest, "job"));
}

/** @param {Job} job @returns {View} */
export function verdict({ id, outcome }) {
  const thread = model.threads.get(owner(id));
  if (!outcome) return badge(thread ? stateOf(thread) : "open", thread ? `open, ${stateOf(thread)}` : "open");
  if (outcome.status !== "completed") return badge(outcome.status);
  return outcome.left?.length ? badge("unfinished", `completed, and left ${outcome.left.length}`) : badge("completed");
}

/** @param {Job} job @param {boolean} isRetried @returns {View} */
function card(job, isRetried) {
  const { id, outcome } = job;
  return h("article", { key: id },
    h("div.top", {},
      h("p", {}, link(owner(id)), h("span.quiet", {}, ` · asked by ${nameOf(job.from)} at ${when(job.admitted_at)}`)),
      verdict(job),
      canRetry(job) && (isRetried ? h("span.quiet", {}, "asked again") : button("Retry", () => actions.retry([id]))),
    ),
    h("div.asked", {}, excerpt(`job ${id}`, job.text, 300)),
    outcome && h("div.result", {}, excerpt(`result ${id}`, outcome.text, 1200)),
    outcome?.left?.length ? h("ul.left", {}, outcome.left.map((left) => h("li", {}, leftOver(left)))) : undefined,
  );
}

/** An outcome has what was left when it ended. @param {Schemas["Left"]} left @returns {Content} */
function leftOver(left) {
  if (left.kind === "task") return [h("span", {}, `Left: ${left.text}`), tabButton("Board", "board", left.team)];
  if (left.kind !== "unmerged") return h("span", {}, `Left: ${left.text}`);
  const member = model.threads.get(left.thread);
  const text = `Left: ${left.member}'s changes to ${some(left.files, left.more) || "its worktree"}`;
  return member?.unmerged ? [h("span", {}, text), workButtons(member)] : h("span.quiet", {}, `${text}. They no longer wait for a merge.`);
}
