// A team's tasks, by where they are in their life.

import { h } from "./dom.js";
import { numberOf } from "./model.js";
import { badge, empty, excerpt, rest, shown } from "./parts.js";
import { record } from "./records.js";
import { choose, view } from "./view.js";
import { cut, when } from "./words.js";

const SHOWN = { tasks: 20, dependencies: 5 };
/** @type {[string, Task["status"][]][]} */
const COLUMNS = [["In progress", ["in_progress"]], ["Ready", ["pending"]], ["Blocked", ["blocked"]], ["Ended", ["completed", "cancelled"]]];
/** @type {Task["priority"][]} */
const PRIORITIES = ["high", "medium", "low"];

/** Tasks that have ended come latest first, and the others in the order in which they are claimed. @param {Task} one @param {Task} other */
function inOrder(one, other) {
  const age = numberOf(one.id) - numberOf(other.id);
  if (one.status === "completed" || one.status === "cancelled") return (other.ended_at ?? 0) - (one.ended_at ?? 0) || -age;
  return PRIORITIES.indexOf(one.priority) - PRIORITIES.indexOf(other.priority) || age;
}

/** @param {Team | undefined} team @returns {Content} */
export function board(team) {
  if (!team) return empty("There is no team here, and so no board.");
  const { value, error } = record("/v1/teams/{id}/tasks", team.id);
  if (!value?.tasks.length) return empty(error ?? (value ? `${team.name} has no tasks.` : "…"));
  const byId = new Map(value.tasks.map((task) => [task.id, task]));
  /** Shows every task, since the wanted one may be among the rest. @param {string} id */
  const goTo = (id) => {
    const whole = COLUMNS.map(([title]) => [`${team.id} ${title}`, byId.size]);
    if (!document.getElementById(id)) choose({ shown: { ...view.shown, ...Object.fromEntries(whole) } });
    document.getElementById(id)?.focus();
  };
  return h("div.board", {}, COLUMNS.map(([title, statuses], index) => {
    const list = `${team.id} ${title}`;
    const tasks = value.tasks.filter((task) => statuses.includes(task.status)).toSorted(inOrder);
    const count = shown(list, SHOWN.tasks);
    return h("section", { "aria-label": title },
      h("h3", {}, index === 0 ? `${team.name} · ${title}` : title, h("span.quiet", {}, ` ${tasks.length}`)),
      tasks.slice(0, count).map((task) => card(task, byId, goTo)),
      rest(list, { count, total: tasks.length }, "task"),
    );
  }));
}

/** @param {Task} task @param {Map<string, Task>} byId @param {(id: string) => void} goTo @returns {View} */
function card(task, byId, goTo) {
  const ended = task.ended_at && `${task.status} ${when(task.ended_at)}`;
  const about = [task.id, task.assignee, task.priority !== "medium" && `${task.priority} priority`, ended ?? (task.status === "cancelled" && "cancelled")];
  const count = shown(task.id, SHOWN.dependencies);
  return h("article.task", { key: task.id, id: task.id, tabindex: -1, "data-state": task.status },
    excerpt(task.id, task.content, 200),
    task.result && h("div.result", {}, excerpt(`${task.id} result`, task.result, 120)),
    h("p.quiet", {}, about.filter(Boolean).join(" · ")),
    task.depends_on.slice(0, count).map((id) =>
      h("button.link.needs", { type: "button", onclick: () => goTo(id) }, badge(byId.get(id)?.status ?? "", `after ${id}: ${cut(byId.get(id)?.content ?? "", 60)}`)),
    ),
    rest(task.id, { count, total: task.depends_on.length }, "earlier task"),
  );
}
