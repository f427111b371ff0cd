// The tabs under the timeline: messages, task boards and output. Each follows the selection.

import { h } from "./dom.js";
import { model, nameOf, now } from "./model.js";
import { badge, button, empty, link, statusOf, transcript } from "./parts.js";
import { explanation, record } from "./sync.js";
import { selectedRow } from "./tree.js";
import { choose, view } from "./view.js";
import { ago, clock, cut } from "./words.js";

const SHOWN = { messages: 40, tasks: 50, agents: 24, lines: 4 };
/** @type {[typeof view.tab, string, (focus: Set<string> | undefined) => Content][]} */
const TABS = [["messages", "Messages", messages], ["board", "Task board", board], ["output", "Output", output]];
/** @type {[string, Task["status"][]][]} */
const COLUMNS = [["Blocked", ["blocked"]], ["Ready", ["pending"]], ["In progress", ["in_progress"]], ["Ended", ["completed", "cancelled"]]];

/** @returns {View} */
export function panels() {
  const row = selectedRow();
  const team = model.teams.get(view.selected);
  const members = [...model.threads.values()].filter((thread) => thread.team === row).map((thread) => thread.id);
  const focus = row ? new Set([team?.lead ?? row, ...members]) : undefined;
  return h("section.panels", { key: "panels", "aria-label": "Details" },
    h("div.tabs", {},
      TABS.map(([tab, label]) => button(label, () => choose({ tab }), { id: `tab-${tab}`, "aria-pressed": tab === view.tab })),
      row && button(`${team?.name ?? nameOf(row)} ✕`, () => choose({ selected: "" }), { class: "scope", title: "Show everybody's" }),
    ),
    h("div.panel", { key: view.tab, tabindex: 0 }, TABS.find(([tab]) => tab === view.tab)?.[2](focus)),
  );
}

/** @param {Set<string> | undefined} focus @returns {Content} */
function messages(focus) {
  const items = [...model.items.values()].filter((item) => !focus || focus.has(item.to) || focus.has(item.from));
  if (items.length === 0) return empty("No recent messages.");
  return h("table.messages", {}, h("tbody", {}, items.slice(-SHOWN.messages).reverse().map((item) => {
    const { value, error } = record("/v1/items/{id}", item.id);
    const { state } = item.fate;
    const startedNoTurn = state === "covered" || state === "dropped";
    return h("tr", { key: item.id },
      h("td.quiet", {}, clock(item.at)),
      h("td.route", {}, link(item.from), h("span.quiet", {}, " → "), link(item.to)),
      h("td.quiet", {}, item.kind),
      h("td.body", {}, link(item.id, cut(value?.text ?? error ?? "…", 300) || "(empty)")),
      startedNoTurn ? h("td.explained", {}, badge(state, explanation(item.id))) : h("td", {}, badge(state)),
    );
  })));
}

/** The team that the selection leads, is in or is. With no selection, the latest one, active if any is. @returns {Team | undefined} */
function teamOfBoard() {
  const row = selectedRow();
  const teams = [...model.teams.values()];
  if (!row) return teams.findLast((team) => team.status === "active") ?? teams.at(-1);
  const thread = model.threads.get(row);
  return teams.findLast((team) => team.lead === thread?.id) ?? model.teams.get(thread?.team ?? row);
}

/** @returns {Content} */
function board() {
  const team = teamOfBoard();
  if (!team) return empty("There is no team here, and so no board.");
  const { value, error } = record("/v1/teams/{id}/tasks", team.id);
  if (!value?.tasks.length) return empty(error ?? (value ? `${team.name} has no tasks.` : "…"));
  const byId = new Map(value.tasks.map((task) => [task.id, task]));
  return h("div.board", {}, COLUMNS.map(([title, statuses], index) => {
    const tasks = value.tasks.filter((task) => statuses.includes(task.status));
    if (statuses.includes("completed")) tasks.reverse();
    return h("section", {},
      h("h3", {}, index === 0 ? `${team.name} · ${title}` : title, h("span.quiet", {}, ` ${tasks.length}`)),
      tasks.slice(0, SHOWN.tasks).map((task) => card(task, byId)),
      tasks.length > SHOWN.tasks && h("p.quiet", {}, `and ${tasks.length - SHOWN.tasks} more`),
    );
  }));
}

/** @param {Task} task @param {Map<string, Task>} byId @returns {View} */
function card(task, byId) {
  const about = [task.id, task.assignee, task.priority !== "medium" && `${task.priority} priority`, task.status === "cancelled" && "cancelled"];
  return h("article.task", { key: task.id, id: task.id, tabindex: -1, "data-state": task.status },
    h("p", {}, cut(task.content, 200)),
    h("p.quiet", {}, about.filter(Boolean).join(" · ")),
    task.depends_on.slice(0, 20).map((id) =>
      h("button.link.needs", { type: "button", onclick: () => document.getElementById(id)?.focus() },
        badge(byId.get(id)?.status ?? "", `after ${id}: ${cut(byId.get(id)?.content ?? "", 60)}`)),
    ),
    task.depends_on.length > 20 && h("p.quiet", {}, `and after ${task.depends_on.length - 20} more`),
  );
}

/** @param {Set<string> | undefined} focus @returns {Content} */
function output(focus) {
  const speakers = [...model.threads.values()]
    .filter((thread) => model.output.has(thread.id) && (!focus || focus.has(thread.id)))
    .sort((one, other) => Number(one.status === "stopped") - Number(other.status === "stopped"));
  if (speakers.length === 0) return empty("No recent output.");
  return h("div.outputs", {}, speakers.slice(0, SHOWN.agents).map((thread) => {
    const lines = model.output.get(thread.id) ?? [];
    const shown = focus?.size === 1 ? lines : lines.slice(-SHOWN.lines).map((line) => ({ ...line, text: line.text.slice(-240) }));
    return h("article", { key: thread.id },
      h("h3", {}, link(thread.id), statusOf(thread), h("span.quiet", {}, ago(now() - (lines.at(-1)?.at ?? 0)))),
      transcript(shown),
    );
  }), speakers.length > SHOWN.agents && h("p.quiet", {}, `and ${speakers.length - SHOWN.agents} more: select one in the tree`));
}
