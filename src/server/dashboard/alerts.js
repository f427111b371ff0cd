// What cannot go on without the operator, and the remedy for each.

import * as actions from "./actions.js";
import { keptWork, needsCleanup } from "./changes.js";
import { h } from "./dom.js";
import { feed } from "./feed.js";
import { budgetForm } from "./forms.js";
import { canRetry } from "./jobs.js";
import { backoffOf, bounds, isSpent, lastActive, model, nameOf, now, tenantHold, threadsWhere } from "./model.js";
import { button, excerpt, link, tabButton } from "./parts.js";
import { choose, view } from "./view.js";
import { counted, duration, some } from "./words.js";

const PRIMARY = { class: "primary" };
/** Of a team's kept work. The tab has all. */
const MEMBERS_SHOWN = 2;

/** @returns {Alert[]} */
export function alerts() {
  const threads = threadsWhere();
  const trees = [...Map.groupBy(threads, (thread) => thread.root).values()].toReversed();
  const members = Map.groupBy(threads, (thread) => thread.team);
  const teams = [...model.teams.values()].toReversed();
  const all = [
    ...trees.map(outOfBudget),
    ...[...Map.groupBy(threads, (thread) => thread.tenant).values()].map(heldTenant),
    ...[...Map.groupBy(threads, (thread) => thread.waits_for_worker).values()].map(withoutWorker),
    ...model.agents.map(rateLimited),
    ...threads.map(failed),
    ...threads.map(stalled),
    ...trees.map(paused),
    ...teams.map(setAside),
    ...teams.map((team) => leftBehind(team, members.get(team.id) ?? [])),
  ];
  return all.filter((alert) => alert !== undefined).filter(({ id }) => !view.dismissed.includes(id));
}

/** @param {Thread[]} threads @returns {string} */
const names = (threads) => some(threads.map(({ id }) => nameOf(id)));

/** @param {string} root @returns {Content} */
const treeOf = (root) => ["The tree of ", link(root)];

/** @param {Thread[]} tree @returns {Alert | undefined} */
function outOfBudget(tree) {
  // A run that has ended for want of budget has paused them too.
  const parked = tree.filter((thread) => thread.status !== "stopped" && thread.park_reason === "budget");
  const root = tree.find((thread) => !thread.parent);
  if (!root || parked.length === 0) return undefined;
  if (parked.every((thread) => thread.status === "paused") && !isSpent(root)) return undefined;
  return {
    id: `budget ${root.id}`,
    state: "parked",
    title: [treeOf(root.id), " ran out of budget"],
    body: [h("p.quiet", {}, `Used: ${bounds(root)[0]?.label ?? "no limit is set now"}. Waiting: ${names(parked)}.`), budgetForm(root)],
    remedies: undefined,
  };
}

/** A hold is no news unless work waits for it to end. @param {Thread[]} ofTenant @returns {Alert | undefined} */
function heldTenant(ofTenant) {
  const held = ofTenant.filter((thread) => thread.status === "starting" && thread.tenant_hold);
  const [first] = held;
  if (!first?.tenant) return undefined;
  const { tenant, tenant_hold: hold } = first;
  return {
    id: `tenant ${tenant} ${hold}`,
    state: "held",
    title: ["The tenant ", h("strong", {}, tenant), ` ${tenantHold(first)}`],
    body: h("p.quiet", {}, `Waiting: ${names(held)}.`, hold === "budget" && ` To raise its quota: POST /v1/tenants/${tenant}/quota`),
    remedies: hold === "host" && button("Lift the hold", () => actions.resumeTenant(tenant, held.map(({ id }) => id)), PRIMARY),
  };
}

/** Workers that are only busy need nobody. @param {Thread[]} waiting for the same cause @returns {Alert | undefined} */
function withoutWorker(waiting) {
  const cause = waiting[0]?.waits_for_worker;
  const canRun = model.workers.some(({ status, agents }) => status === "connected" && waiting.every(({ agent }) => agents.includes(providerOf(agent))));
  if (!cause || canRun) return undefined;
  return { id: `worker ${cause}`, state: "held", title: `Work waits, because ${cause}`, body: h("p.quiet", {}, `Waiting: ${names(waiting)}.`), remedies: undefined };
}

/** @param {string} agent @returns {string} */
const providerOf = (agent) => model.agents.find(({ name }) => name === agent)?.role?.based_on ?? agent;

/** @param {Schemas["AgentInfo"]} agent @returns {Alert | undefined} */
function rateLimited({ name }) {
  if (backoffOf(name) === 0) return undefined;
  const held = threadsWhere((thread) => thread.agent === name && thread.status === "starting");
  return {
    id: `backoff ${name}`,
    state: "throttled",
    title: [h("strong", {}, name), ` is rate-limited for another ${duration(backoffOf(name))}`],
    body: held.length > 0 && h("p.quiet", {}, `Waiting: ${names(held)}.`),
    remedies: button("Lift the backoff", () => actions.liftBackoff(name), PRIMARY),
  };
}

/** @param {Thread} thread @returns {Alert | undefined} */
function failed({ id, status, parked, park_reason: reason, last_turn: turn }) {
  if (status !== "parked" || reason === "budget") return undefined;
  const { entries, isLoaded } = feed("requests", id, 1);
  // Its requests have ended, so resuming alone would run nothing. But what failed may have been a task or a message.
  const [latest] = entries;
  const hasFailedHere = latest && canRetry(latest) && [null, turn].includes(latest.outcome?.turn ?? null);
  const remedy = hasFailedHere
    ? button("Retry", () => actions.retry(latest.outcome?.requests ?? []), PRIMARY)
    : button("Try again", () => actions.resume([id]), PRIMARY);
  return {
    id: `failed ${id}`,
    state: "parked",
    title: [link(id), " has failed, and is parked"],
    body: excerpt(`parked ${id}`, parked ?? "", 140),
    remedies: [isLoaded && remedy, button("Shut down", () => actions.shutDown(id), { key: "stop" })],
  };
}

/** @param {Thread} thread @returns {Alert | undefined} */
function stalled(thread) {
  const { id } = thread;
  if (thread.status !== "working" || !thread.stalled) return undefined;
  return {
    id: `stalled ${id}`,
    state: "stalled",
    title: [link(id), " has stalled"],
    body: h("p.quiet", {}, `Its turn has shown no sign of life for ${duration(now() - (lastActive(thread) ?? now()))}.`),
    remedies: [button("Restart its turn", () => actions.restartTurn(id), PRIMARY), button("Shut down", () => actions.shutDown(id))],
  };
}

/** A pause is no news unless work waits for it to end, or the rest of the tree goes on without them. @param {Thread[]} tree @returns {Alert | undefined} */
function paused(tree) {
  const held = tree.filter((thread) => thread.status === "paused");
  const root = tree.find((thread) => !thread.parent);
  if (!root || held.length === 0) return undefined;
  if (root.status === "paused" && !held.some((thread) => thread.has_work)) return undefined;
  return {
    id: `paused ${root.id}`,
    state: "paused",
    title: [treeOf(root.id), ` has ${counted(held.length, "paused thread")}`],
    body: h("p.quiet", {}, `No work of ${names(held)} runs until you resume.`),
    remedies: button("Resume them", () => actions.resume(held.map(({ id }) => id)), PRIMARY),
  };
}

/** @param {Team} team @returns {Alert | undefined} */
function setAside(team) {
  if (!team.set_aside) return undefined;
  return {
    id: `aside ${team.id}`,
    state: "parked",
    title: ["The team ", link(team.id, team.name), " kept failing, and is set aside"],
    body: excerpt(`aside ${team.id}`, team.set_aside, 140),
    remedies: [button("Try again", () => actions.resumeTeam(team), PRIMARY), button("Clean up", () => actions.cleanUp(team))],
  };
}

/** @param {Team} team @param {Thread[]} members @returns {Alert | undefined} */
function leftBehind(team, members) {
  if (team.status !== "archived") return undefined;
  const work = members.filter((member) => member.kept ?? member.unmerged);
  const isAbandoned = model.threads.get(team.lead)?.status === "stopped" && needsCleanup(team, members);
  if (work.length === 0 && !isAbandoned) return undefined;
  const id = `left ${team.id} ${team.created_at}`;
  const name = link(team.id, team.name);
  return {
    id,
    state: "kept",
    title: isAbandoned ? ["The lead of ", name, " has stopped, and its worktrees are still there"] : [name, " has ended with work that is kept"],
    body: [
      work.slice(0, MEMBERS_SHOWN).map(keptWork),
      work.length > MEMBERS_SHOWN && tabButton(`Show all ${work.length}`, "changes", team.id),
    ],
    remedies: [
      needsCleanup(team, members) && button("Clean up", () => actions.cleanUp(team), PRIMARY),
      work.some((member) => member.kept?.path) && button("Discard", () => actions.discard(team), { key: "discard" }),
      button("Dismiss", () => choose({ dismissed: [...view.dismissed, id] }), { key: "dismiss", title: "It stays under Changes" }),
    ],
  };
}
