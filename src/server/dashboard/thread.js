// The side panel for a thread: its state, what can be done to it, its latest result and its turns.

import * as actions from "./actions.js";
import { hasWorkLeft, keptWork } from "./changes.js";
import { h } from "./dom.js";
import { feed, latestOf } from "./feed.js";
import { budgetForm, promptForm } from "./forms.js";
import { verdict } from "./jobs.js";
import { bounds, isAtRest, isUnder, lastActive, model, now, tenantHold, threadsWhere } from "./model.js";
import { awaited } from "./outlook.js";
import { badge, button, excerpt, facts, gauge, heading, link, rest, shown, statusOf, tabButton } from "./parts.js";
import { record } from "./records.js";
import { turnState } from "./timeline.js";
import { setOpened, view } from "./view.js";
import { ago, counted, due, duration, used, when } from "./words.js";

const TURNS_SHOWN = 8;

/** @param {Thread} thread @returns {Content} */
export function ofThread(thread) {
  const { id, status, spent } = thread;
  const active = lastActive(thread);
  const team = model.teams.get(thread.team ?? "");
  const warning = model.warnings.get(id);
  const takesWork = status !== "stopped" && status !== "stopping";
  const editsBudget = view.opened[`budget ${id}`] ?? false;
  return [
    heading(thread.name ?? id, id, statusOf(thread)),
    isAtRest(thread) && !thread.parked && h("p.quiet", {}, "Its command has ended, and nothing waits to run. A prompt wakes it."),
    thread.parked && h("div.warning", {}, excerpt(`parked ${id}`, thread.parked, 300)),
    warning && h("div.caution", {}, excerpt(`warning ${id}`, `${when(warning.at)}: ${warning.cause}`, 300)),
    facts([
      ["Agent", thread.agent + (thread.model ? `, ${thread.model}` : "")],
      ["Role", model.agents.find(({ name }) => name === thread.agent)?.role?.description],
      ["Waits for", awaited(thread)],
      ["Worker", thread.waits_for_worker ? h("span.warning", {}, `It waits, because ${thread.waits_for_worker}`) : thread.worker],
      ["Tenant", thread.tenant && [thread.tenant, thread.tenant_hold && h("span.warning", {}, ` ${tenantHold(thread)}, so no turn starts`)]],
      ["Reports to", thread.parent && link(thread.parent)],
      ["Team", team && link(team.id, team.name)],
      ["Directory", thread.cwd && h("span.path", {}, thread.cwd)],
      ["Last active", active && ago(now() - active)],
      ["Used", `${counted(thread.turns, "turn")}, ${used(thread.usage)}`],
      ["Whole tree", spent && spent.turns > thread.turns && `${counted(spent.turns, "turn")}, ${used(spent)}`],
      ["Budget", thread.budget && [
        bounds(thread).length > 0 ? bounds(thread).map(gauge) : "No limit. ",
        takesWork && button(editsBudget ? "Close" : "Change", () => setOpened(`budget ${id}`, !editsBudget), { class: "link" }),
      ]],
    ]),
    editsBudget && budgetForm(thread),
    takesWork && promptForm(id),
    status !== "stopped" && controls(thread),
    hasWorkLeft(thread) && keptWork(thread),
    timers(id),
    latestCheck(id),
    latestJob(id),
    h("h3", { key: "turns" }, "Turns"),
    turns(id),
  ];
}

/** @param {Thread} thread @returns {View} */
function controls(thread) {
  const { id, status } = thread;
  const below = threadsWhere((other) => other.id !== id && isUnder(other, id) && other.status !== "stopped");
  const paused = [thread, ...below].filter((other) => other.status === "paused").map((other) => other.id);
  const isHeld = status === "paused" || status === "parked";
  return h("div.actions", { key: "actions" },
    isHeld ? button("Resume", () => actions.resume([id])) : button("Pause", () => actions.pause(id, false)),
    below.some((other) => other.status !== "paused") && button("Pause all below too", () => actions.pause(id, true), { key: "pause" }),
    below.some((other) => other.status === "paused") && button("Resume all below too", () => actions.resume(paused), { key: "resume" }),
    button("Shut down", () => actions.shutDown(id), { key: "stop", class: "danger" }),
  );
}

/** @param {string} id @returns {Content} */
function timers(id) {
  const { value, error } = record("/v1/threads/{id}/timers", id);
  if (!value?.timers.length) return error && h("p.warning", { key: "timers" }, `Its timers: ${error}`);
  return [
    h("h3", { key: "timers" }, "Timers"),
    value.timers.map((timer) => h("article.item.timer", { key: timer.id, "data-state": "waiting" },
      h("div.top", {},
        h("p", {}, recurrence(timer), h("span.quiet", {}, ` · ${due(timer.due_at, now())}`)),
        button("Cancel", () => actions.cancelTimer(timer)),
      ),
      excerpt(timer.id, timer.text, 200),
    )),
  ];
}

/** @param {Timer} timer @returns {string} */
function recurrence({ schedule }) {
  if (!schedule) return "Reminder";
  return schedule.every_s ? `Prompt every ${period(schedule.every_s)}` : `Prompt at ${schedule.cron} in ${schedule.time_zone ?? "UTC"}`;
}

/** In the largest unit that needs no rounding. @param {number} seconds @returns {string} */
function period(seconds) {
  if (seconds % 3600 === 0) return `${seconds / 3600}h`;
  return seconds % 60 === 0 ? `${seconds / 60}m` : `${seconds}s`;
}

/** @param {string} id @returns {Content} */
function latestCheck(id) {
  const check = model.checks.get(id);
  if (!check) return undefined;
  const result = check.refusal === null || check.refusal === undefined ? badge("completed", "passed") : badge("failed");
  return [
    h("h3", { key: "check" }, `Latest check${check.task ? ` of ${check.task}` : ""}, at ${when(check.at)}`, result),
    check.refusal && excerpt(`check ${id}`, check.refusal, 300),
  ];
}

/** @param {string} id @returns {Content} */
function latestJob(id) {
  const [job] = feed("requests", id, 1).entries;
  return job && [
    h("h3", { key: "job" }, "Latest job", verdict(job)),
    excerpt(`latest ${job.id}`, job.outcome?.text ?? job.text, 300),
    h("div.actions", { key: "tabs" }, tabButton("Its jobs", "jobs", id), tabButton("Its transcript", "transcript", id)),
  ];
}

/** @param {string} id @returns {Content} */
function turns(id) {
  const list = `turns ${id}`;
  const latest = latestOf("turns", [id], shown(list, TURNS_SHOWN));
  if (latest.count === 0) return h("p.quiet", {}, latest.status ?? "None is stored.");
  return [
    h("ul.list.turns", {}, latest.entries.map((turn) => h("li", { key: turn.envelope.turn },
      link(turn.envelope.turn),
      h("span.quiet", {}, `${when(turn.started_at)} · ${duration((turn.end?.at ?? now()) - turn.started_at)}`),
      badge(turnState(turn)),
    ))),
    rest(list, latest, "turn"),
  ];
}
