// The tabs under the timeline. Each follows the selection.

import { board } from "./board.js";
import { changes, hasWorkLeft } from "./changes.js";
import { h } from "./dom.js";
import { jobs } from "./jobs.js";
import { messages } from "./messages.js";
import { isUnder, lastActive, membersOf, model, nameOf, threadsWhere } from "./model.js";
import { button, rest, shown } from "./parts.js";
import { transcripts } from "./transcript.js";
import { selectedRow } from "./tree.js";
import { choose, view } from "./view.js";
import { workers } from "./workers.js";

/** Each thread costs a call, so with nothing selected only the most recently active are read. */
const THREADS_READ = 200;
/** @type {[Tab, string][]} */
const TABS = [["jobs", "Jobs"], ["messages", "Messages"], ["transcript", "Transcript"], ["board", "Board"], ["changes", "Changes"], ["workers", "Workers"]];

/** @returns {View} */
export function panels() {
  const row = selectedRow();
  const [thread, team] = [model.threads.get(row), model.teams.get(row)];
  const below = threadsWhere((other) => (thread ? isUnder(other, row) : !team || membersOf(row).some(({ id }) => isUnder(other, id))));
  const unmerged = below.filter(hasWorkLeft).length;
  const hasWorkers = model.workers.length > 0 || threadsWhere((other) => other.worker ?? other.waits_for_worker).length > 0;
  const tabs = TABS.filter(([tab]) => tab !== "workers" || hasWorkers || tab === view.tab);
  return h("section.panels", { key: "panels", "aria-label": "Details" },
    h("div.tabs", {},
      tabs.map(([tab, label]) => h("button", { type: "button", id: `tab-${tab}`, "aria-pressed": tab === view.tab, onclick: () => choose({ tab }) },
        label, tab === "changes" && unmerged > 0 && h("span.count", {}, unmerged))),
      h("span.gap"),
      (thread ?? team) && button(`${team?.name ?? nameOf(row)} ✕`, () => choose({ selected: "" }), { key: "scope", title: "Show everybody's" }),
      button(view.isEnlarged ? "Shrink" : "Enlarge", () => choose({ isEnlarged: !view.isEnlarged }), { key: "size", class: "size" }),
    ),
    h("div.panel", { key: `${view.tab} ${row}`, class: thread && view.tab === "transcript" ? "from-end" : "", tabindex: 0 }, content(thread, team, below)),
  );
}

/** @param {Thread | undefined} thread @param {Team | undefined} team @param {Thread[]} below @returns {Content} */
function content(thread, team, below) {
  const list = `${view.tab} ${selectedRow()}`;
  const scope = thread ? [thread] : threadsWhere((other) => !team || other.team === team.id || other.id === team.lead);
  switch (view.tab) {
    case "jobs":
      return ofMostActive(thread || team ? scope : scope.filter((root) => !root.parent), (ids) => jobs(list, ids));
    case "messages":
      return ofMostActive(scope, (ids) => messages(list, ids, thread));
    case "transcript":
      return transcripts(list, thread, scope);
    case "board":
      return board(team ?? teamOfBoard(thread));
    case "workers":
      return workers();
    default:
      return changes(list, below, thread);
  }
}

/** @param {Thread[]} threads @param {(ids: string[]) => Content} show @returns {Content} */
function ofMostActive(threads, show) {
  /** @param {Thread} thread */
  const time = (thread) => lastActive(thread) ?? thread.created_at;
  const count = shown("threads read", THREADS_READ);
  const ids = threads.toSorted((one, other) => time(other) - time(one)).slice(0, count).map(({ id }) => id);
  return [rest("threads read", { count, total: threads.length }, "thread"), h("div", {}, show(ids))];
}

/** The team that a thread leads or is in. With no thread, the latest one, active if any is. @param {Thread | undefined} thread @returns {Team | undefined} */
function teamOfBoard(thread) {
  const teams = [...model.teams.values()];
  if (!thread) return teams.findLast((team) => team.status === "active") ?? teams.at(-1);
  return teams.findLast((team) => team.lead === thread.id) ?? model.teams.get(thread.team ?? "");
}
