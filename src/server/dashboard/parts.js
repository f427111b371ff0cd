// Small views that several panels share.

import { h } from "./dom.js";
import { kindOf, nameOf, stateOf } from "./model.js";
import { choose, reveal, setOpened, view } from "./view.js";
import { counted, cut } from "./words.js";

/** A state as a word with a coloured dot. @param {string} state @param {string} [label] @returns {View} */
export const badge = (state, label = state) => h("span.badge", { "data-state": state }, label);

/** @param {Thread} thread @returns {View} */
export const statusOf = (thread) => badge(stateOf(thread));

/** Selects a thread, a team, a turn or an item. @param {string} id @param {Content} [label] @returns {View} */
export function link(id, label = nameOf(id)) {
  if (!kindOf(id)) return h("span.outsider", {}, label);
  const select = () => {
    choose({ selected: id });
    reveal(".inspector h2");
  };
  return h("button.link", { type: "button", onclick: select }, label);
}

/** @param {string} label @param {() => unknown} onclick @param {Attributes} [attributes] @returns {View} */
export const button = (label, onclick, attributes = {}) => h("button", { type: "button", onclick, ...attributes }, label);

/** Opens a tab for a thread or a team. @param {string} label @param {Tab} tab @param {string} selected @returns {View} */
export const tabButton = (label, tab, selected) => button(label, () => {
  choose({ tab, selected });
  reveal(".panels");
});

/** @param {string} text @returns {View} */
export const empty = (text) => h("p.empty", {}, text);

/** Those without a value are left out. @param {[Content, Content][]} pairs @returns {View} */
export const facts = (pairs) =>
  h("dl.facts", {}, pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));

/** @param {Content} title @param {string} id @param {Content} state @returns {View} */
export const heading = (title, id, state) => h("h2", {}, h("span", {}, title), h("small", {}, id), state);

/** @param {{share: number, label: string}} bound @returns {View} */
export const gauge = ({ share, label }) =>
  h("span.gauge", { class: share >= 0.9 ? "spent" : "", "--share": Math.min(share, 1) }, label);

/**
 * The start of a text. If there is more, it says how much, and shows that on demand.
 * @param {string} part a name for this text on this page @param {string} text @param {number} length @returns {View}
 */
export function excerpt(part, text, length) {
  // A short text of many lines takes as much room as a long one.
  const room = Math.min(length, text.split("\n", Math.ceil(length / 50)).join("\n").length);
  const hidden = text.trimEnd().length - room;
  const isOpen = view.opened[part] ?? false;
  const label = isOpen ? "Show less" : `Show ${counted(hidden, "more character")}`;
  return h("div.excerpt", {},
    h("pre", {}, (isOpen || hidden <= 0 ? text.trimEnd() : cut(text, room)) || "(empty)"),
    hidden > 0 && button(label, () => setOpened(part, !isOpen), { class: "link", "aria-expanded": isOpen }),
  );
}

/** How many entries a list is to show. @param {string} list @param {number} atFirst @returns {number} */
export const shown = (list, atFirst) => view.shown[list] ?? atFirst;

/** Doubles what a list shows. @param {string} list @param {number} count @param {string} [label] @returns {View} */
export const moreButton = (list, count, label = "Show more") =>
  button(label, () => choose({ shown: { ...view.shown, [list]: 2 * count } }));

/**
 * Says how much of a list is not shown, and offers the rest.
 * @param {string} list
 * @param {{count: number, total: number, isWhole?: boolean}} part `isWhole` says that the store has no more, whatever the total
 * @param {string} noun
 * @returns {Content}
 */
export function rest(list, { count, total, isWhole = false }, noun) {
  if (count >= total) return undefined;
  return h("p.rest", { key: "rest" },
    `Showing ${count.toLocaleString("en")} of ${counted(total, noun)}.`,
    isWhole ? " The others have expired or been purged." : moreButton(list, count),
  );
}

/** A unified diff, with a colour for each kind of line. @param {string} text @returns {Content} */
export function diffLines(text) {
  let isInHunk = false;
  return text.trimEnd().split("\n").map((line) => {
    if (line.startsWith("@@")) isInHunk = true;
    else if (line.startsWith("diff ")) isInHunk = false;
    const kinds = /** @type {Record<string, string>} */ ({ "+": "added", "-": "removed", "@": "hunk" });
    return h("span.line", { class: isInHunk ? kinds[line.charAt(0)] : "file" }, `${line}\n`);
  });
}
