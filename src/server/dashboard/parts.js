// Small views that several panels share.

import { h } from "./dom.js";
import { isStalled, kindOf, model, nameOf, now } from "./model.js";
import { choose } from "./view.js";
import { clock, compact, dollars, tokens } from "./words.js";

/** A state as a word with a coloured dot. @param {string} state @param {string} [label] @returns {View} */
export const badge = (state, label = state) => h("span.badge", { "data-state": state }, label);

/** @param {Thread} thread @returns {View} */
export function statusOf(thread) {
  if (isStalled(thread)) return badge("stalled");
  const isRateLimited = (model.rateLimitedUntil.get(thread.agent) ?? 0) > now();
  return badge(thread.status === "starting" && isRateLimited ? "throttled" : thread.status);
}

/** Selects a thread, a team, a turn or an item. @param {string} id @param {Content} [label] @returns {View} */
export function link(id, label = nameOf(id)) {
  if (!kindOf(id)) return h("span.outsider", {}, label);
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
  const all = [
    { amount: spent.cost, most: budget.cost, show: dollars, unit: "" },
    { amount: tokens(spent), most: budget.tokens, show: compact, unit: " tokens" },
    { amount: spent.turns, most: budget.turns, show: String, unit: " turns" },
  ];
  const bounds = [];
  for (const { amount, most, show, unit } of all) {
    if (typeof most !== "number") continue;
    bounds.push({ share: most === 0 ? 1 : amount / most, label: `${show(amount)} of ${show(most)}${unit}` });
  }
  return bounds.sort((one, other) => other.share - one.share);
}

/** @param {{share: number, label: string}} bound @returns {View} */
export const gauge = ({ share, label }) =>
  h("span.gauge", { class: share >= 0.9 ? "spent" : "", "--share": Math.min(share, 1) }, label);

/** @param {Line[]} lines @returns {View} */
export const transcript = (lines) =>
  h("ol.transcript", {}, lines.map((line) => h("li", { class: line.kind }, h("time", {}, clock(line.at)), h("span", {}, line.text.trim()))));
