// Small views that several panels share.

import { h } from "./dom.js";
import { isStalled, model, nameOf, now } from "./model.js";
import { choose } from "./view.js";
import { clock, compact, dollars, tokens } from "./words.js";

/** A state as a word with a coloured dot. @param {string} state @param {string} [label] @returns {View} */
export const badge = (state, label = state) => h("span.badge", { "data-state": state }, label);

/** @param {Thread} thread @returns {View} */
export function statusOf(thread) {
  const rests = thread.status === "starting" && (model.resting.get(thread.agent) ?? 0) > now();
  return badge(isStalled(thread) ? "stalled" : rests ? "throttled" : thread.status);
}

/** Selects a thread, a team, a turn or an item. @param {string} id @param {Content} [label] @returns {View} */
export function link(id, label = nameOf(id)) {
  if (!id.includes("_")) return h("span.outsider", {}, label);
  return h("button.link", { type: "button", onclick: () => choose({ selected: id }) }, label);
}

/** @param {string} label @param {() => unknown} onclick @param {Attributes} [attributes] @returns {View} */
export const button = (label, onclick, attributes = {}) => h("button", { type: "button", onclick, ...attributes }, label);

/** @param {string} text @returns {View} */
export const empty = (text) => h("p.empty", {}, text);

/**
 * Each bound of a root's budget, the nearest to being reached first.
 * @param {Thread} thread @returns {{share: number, label: string}[]}
 */
export function bounds({ budget, spent }) {
  if (!budget || !spent) return [];
  /** @type {[number, number | null, (amount: number) => string, string][]} */
  const all = [
    [spent.cost, budget.cost, dollars, ""],
    [tokens(spent), budget.tokens, compact, " tokens"],
    [spent.turns, budget.turns, String, " turns"],
  ];
  return all
    .flatMap(([amount, most, show, unit]) =>
      most === null ? [] : { share: most ? amount / most : 1, label: `${show(amount)} of ${show(most)}${unit}` },
    )
    .sort((one, other) => other.share - one.share);
}

/** @param {{share: number, label: string}} bound @returns {View} */
export const gauge = ({ share, label }) =>
  h("span.gauge", { class: share >= 0.9 ? "spent" : "", "--share": Math.min(share, 1) }, label);

/** @param {Line[]} lines @returns {View} */
export const transcript = (lines) =>
  h("ol.transcript", {}, lines.map((line) => h("li", { class: line.kind }, h("time", {}, clock(line.at)), h("span", {}, line.text.trim()))));
