// The tree of threads and teams. Each of its rows is also a lane of the timeline.

import { h } from "./dom.js";
import { bounds, kindOf, lastActive, model, nameOf, now, numberOf, owner, stateOf } from "./model.js";
import { badge, gauge, statusOf } from "./parts.js";
import { choose, view } from "./view.js";
import { ago, compact, dollars, tokens } from "./words.js";

/** @param {string} id @returns {boolean} */
const isFolded = (id) => view.folded.includes(id);

/** The rows that the filter and the folds leave, each before those below it. @returns {Row[]} */
export function visibleRows() {
  const nodes = [
    ...[...model.teams.values()].map((team) => ({ id: team.id, above: team.lead, team, thread: undefined })),
    ...[...model.threads.values()].map((thread) => {
      const above = thread.team && model.teams.has(thread.team) ? thread.team : thread.parent;
      return { id: thread.id, above: above ?? "", team: undefined, thread };
    }),
  ];
  // Records may arrive in any order. The number in an id gives the order of creation.
  nodes.sort((one, other) => numberOf(one.id) - numberOf(other.id));
  const below = Map.groupBy(nodes, (node) => node.above);
  const wanted = view.filter.trim().toLowerCase();

  /** @param {string} above @param {number} depth @param {boolean} found @returns {Row[]} */
  const walk = (above, depth, found) => {
    const level = below.get(above) ?? [];
    return (depth === 0 ? level.toReversed() : level).flatMap(({ id, thread, team }) => {
      const about = thread ? [id, thread.name, thread.agent, thread.status, stateOf(thread)] : [id, team?.name, team?.status];
      const matches = found || about.join(" ").toLowerCase().includes(wanted);
      const rest = walk(id, depth + 1, matches && team !== undefined);
      const hasEnded = thread?.status === "stopped" || team?.status === "archived";
      if (rest.length === 0 && (!matches || (view.hideStopped && hasEnded))) return [];
      return [{ id, depth, folds: rest.length > 0, thread, team }, ...(isFolded(id) && !wanted ? [] : rest)];
    });
  };
  return walk("", 0, false);
}

/** The row that the selection belongs to. @returns {string} */
export function selectedRow() {
  const kind = kindOf(view.selected);
  return kind === "turn" || kind === "item" ? owner(view.selected) : view.selected;
}

/** @param {Row[]} rows @returns {View} */
export function tree(rows) {
  const focusable = rows.find((row) => row.id === selectedRow()) ?? rows[0];
  return h("div.tree", { role: "tree", "aria-label": "Threads and teams", onkeydown: (event) => navigate(event, rows) },
    rows.map((row) =>
      h("div.row", {
        key: row.id,
        id: row.id,
        class: row.team ? "team" : row.thread?.status,
        role: "treeitem",
        tabindex: row === focusable ? 0 : -1,
        "aria-level": row.depth + 1,
        "aria-selected": row.id === selectedRow(),
        "aria-expanded": row.folds ? !isFolded(row.id) : undefined,
        "--depth": row.depth,
        onclick: () => choose({ selected: row.id }),
      }, cells(row)),
    ),
  );
}

/** @param {Row} row @returns {Content} */
function cells({ id, thread, team, folds }) {
  const toggle = () => setFolded(id, !isFolded(id));
  const fold = h("span.fold", { "aria-hidden": true, onclick: folds ? toggle : undefined });
  if (!thread) return [h("span.name", {}, fold, team?.name, h("small", {}, "team")), team?.status !== "active" && badge(team?.status ?? "")];
  const active = lastActive(thread);
  const [bound] = bounds(thread);
  return [
    h("span.name", { title: `${thread.name ?? ""} ${id}` }, fold, nameOf(id), h("small", {}, thread.agent)),
    statusOf(thread),
    h("span.quiet.active", {}, active && ago(now() - active)),
    bound ? gauge(bound) : h("span.usage", {}, shortUsage(thread.spent ?? thread.usage)),
  ];
}

/** @param {Usage} usage @returns {string} */
function shortUsage(usage) {
  if (usage.cost) return dollars(usage.cost);
  return tokens(usage) ? `${compact(tokens(usage))} tok` : "";
}

/** @param {string} id @param {boolean} folded @returns {void} */
function setFolded(id, folded) {
  const others = view.folded.filter((other) => other !== id);
  choose({ folded: folded ? [...others, id] : others });
}

/** @param {KeyboardEvent} event @param {Row[]} rows @returns {void} */
function navigate(event, rows) {
  const at = rows.findIndex((row) => row.id === document.activeElement?.id);
  const row = rows[at];
  if (!row || event.ctrlKey || event.altKey || event.metaKey) return;
  const isOpen = row.folds && !isFolded(row.id);
  /** @type {Record<string, () => Row | undefined | void>} */
  const keys = {
    ArrowDown: () => rows[at + 1],
    ArrowUp: () => rows[at - 1],
    Home: () => rows[0],
    End: () => rows.at(-1),
    Enter: () => row,
    ArrowRight: () => (isOpen ? rows[at + 1] : setFolded(row.id, false)),
    ArrowLeft: () => (isOpen ? setFolded(row.id, true) : rows.slice(0, at).findLast((above) => above.depth < row.depth)),
    "[": () => stepTurn(row.id, -1),
    "]": () => stepTurn(row.id, 1),
  };
  if (!keys[event.key]) return;
  event.preventDefault();
  const next = keys[event.key]?.();
  if (!next) return;
  choose({ selected: next.id });
  document.getElementById(next.id)?.focus();
}

/** Selects a thread's previous or next turn, starting from its last. @param {string} thread @param {number} step @returns {void} */
function stepTurn(thread, step) {
  const last = model.threads.get(thread)?.last_turn;
  if (!last) return;
  const isAtTurn = kindOf(view.selected) === "turn" && owner(view.selected) === thread;
  const number = isAtTurn ? numberOf(view.selected) + step : numberOf(last);
  if (number >= 1 && number <= numberOf(last)) choose({ selected: last.replace(/\d+$/, String(number)) });
}
