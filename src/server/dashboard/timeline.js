// The timeline: a lane for each row of the tree, turns as bars, and an arrow from each item's
// sender to the turn that took it.

import { h } from "./dom.js";
import { model, nameOf, now } from "./model.js";
import { button } from "./parts.js";
import { explanation } from "./sync.js";
import { choose, view } from "./view.js";
import { clock, duration } from "./words.js";

/** As `--row` in the style sheet. */
const ROW = 28;
const BAR = 14;
const MARGIN = 14;
/** Only the latest are drawn, so that a busy hour stays readable and quick. */
const MOST = { bars: 1500, arrows: 400 };
const TICKS_MS = [10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 15e3, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5, 36e5, 108e5, 216e5, 864e5];

/** @typedef {{start: number, end: number, width: number, x: (at: number) => number}} Scale */

/** @param {Row[]} rows @param {number} width @returns {Scale} */
export function scaleOf(rows, width) {
  const lanes = new Set(rows.map((row) => row.id));
  const times = [
    ...[...model.turns.values()].flatMap((turn) => (lanes.has(turn.thread) ? [turn.start, turn.end ?? now()] : [])),
    ...[...model.items.values()].flatMap((item) => (lanes.has(item.to) ? [item.at, item.takenAt ?? item.at] : [])),
  ];
  const end = view.end ?? (view.span || times.length === 0 ? now() : Math.max(...times));
  const start = end - (view.span ?? Math.max(end - Math.min(end, ...times), 50));
  return { start, end, width, x: (at) => Math.round((MARGIN + ((at - start) / (end - start)) * (width - 2 * MARGIN)) * 10) / 10 };
}

/** @param {Scale} scale @returns {View} */
export function controls({ start, end }) {
  const span = end - start;
  /** @param {number} length @param {number} until */
  const show = (length, until) => choose({ span: Math.max(length, 50), end: until >= now() ? undefined : until });
  /** @param {number} factor */
  const zoom = (factor) => {
    const focus = model.turns.get(view.selected)?.start ?? model.items.get(view.selected)?.at;
    const length = span * factor;
    const followsClock = end > now() - 2000;
    if (focus) show(length, focus + length / 2);
    else show(length, followsClock ? Infinity : end);
  };
  return h("div.controls", { role: "group", "aria-label": "Time range" },
    h("span.quiet", {}, duration(span)),
    button("‹", () => show(span, end - span / 2), { "aria-label": "Earlier" }),
    button("›", () => show(span, end + span / 2), { "aria-label": "Later" }),
    button("−", () => zoom(2), { "aria-label": "Zoom out" }),
    button("+", () => zoom(0.5), { "aria-label": "Zoom in" }),
    button("Fit", () => choose({ span: undefined, end: undefined }), { "aria-pressed": view.span === undefined }),
  );
}

/** @returns {View} */
export const legend = () =>
  h("ul.legend", { "aria-hidden": true }, ["running", "completed", "failed", "cancelled", "delivered", "covered", "dropped"].map((state) => h("li", { class: state }, state)));

/** @param {Scale} scale @returns {number[]} */
function ticks({ start, end, width }) {
  const least = ((end - start) * 110) / width;
  const step = TICKS_MS.find((step) => step >= least) ?? Math.ceil(least / 864e5) * 864e5;
  const first = Math.ceil(start / step) * step;
  return Array.from({ length: Math.floor((end - first) / step) + 1 }, (_, index) => first + index * step);
}

/** @param {Scale} scale @returns {View} */
export function axis(scale) {
  const span = scale.end - scale.start;
  /** @param {number} at */
  const label = (at) => {
    if (span > 864e5) return `${new Date(at).toLocaleDateString("en-GB", { day: "numeric", month: "short" })} ${clock(at).slice(0, 5)}`;
    return span < 4000 ? `${clock(at)}.${String(at % 1000).padStart(3, "0")}` : clock(at);
  };
  const fitting = ticks(scale).filter((at) => scale.x(at) > 36 && scale.x(at) < scale.width - 36);
  return h("svg.axis", { width: scale.width, height: ROW, "aria-hidden": true }, fitting.map((at) => h("text", { x: scale.x(at), y: 18 }, label(at))));
}

/**
 * The inspector has the same facts as buttons and text, for the keyboard and for screen readers.
 * @param {Row[]} rows @param {Scale} scale @returns {View}
 */
export function lanes(rows, scale) {
  const middles = new Map(rows.map((row, index) => [row.id, index * ROW + ROW / 2]));
  const height = rows.length * ROW;
  /** @param {string} lane @param {number} from @param {number} to */
  const isShown = (lane, from, to) => middles.has(lane) && from <= scale.end && to >= scale.start;
  const turns = [...model.turns.values()].filter((turn) => isShown(turn.thread, turn.start, turn.end ?? now()));
  const items = [...model.items.values()].filter((item) => isShown(item.to, item.at, item.takenAt ?? item.at));
  const recent = items.filter((item, index) => index >= items.length - MOST.arrows || isChosen(item));
  return h("svg.lanes", { width: scale.width, height, class: items.some(isChosen) ? "focused" : "", "aria-hidden": true },
    h("g.grid", {}, ticks(scale).map((at) => h("path", { d: `M${scale.x(at)} 0V${height}` }))),
    h("g", {}, turns.slice(-MOST.bars).map((turn) => bar(turn, middles.get(turn.thread) ?? 0, scale))),
    h("g", {}, recent.map((item) => arrow(item, middles.get(item.from), middles.get(item.to) ?? 0, scale))),
  );
}

/** @param {Item} item @returns {boolean} */
const isChosen = (item) => [item.id, item.fate.turn, ...item.tries.map(({ turn }) => turn)].includes(view.selected);

/** @param {Turn} turn @param {number} middle @param {Scale} scale @returns {View} */
function bar({ id, thread, start, end = now(), status }, middle, { x, width }) {
  const left = Math.max(x(start), -BAR);
  const right = Math.min(x(end), width + BAR);
  return h("rect.bar", {
    key: id,
    "data-turn": id,
    class: id === view.selected ? `${status} chosen` : status,
    x: left,
    y: middle - BAR / 2,
    width: Math.max(right - left, 5),
    height: BAR,
    rx: 3,
    onclick: () => choose({ selected: id }),
  }, h("title", {}, `${nameOf(thread)}, ${id}: ${status}, ${duration(end - start)}`));
}

/** @param {Item} item @param {number | undefined} from @param {number} to @param {Scale} scale @returns {View} */
function arrow(item, from, to, { x, width }) {
  const { state, reason } = item.fate;
  const isTaken = state !== "dropped" && state !== "pending";
  // What the host, the runtime or a hidden thread sent comes in from just above the lane.
  const start = from === undefined || from === to ? to - ROW / 2 - 2 : from;
  const down = start < to ? 1 : -1;
  const edge = to - down * (BAR / 2);
  // It goes to each turn that had it, and from the end of one that failed on to the next.
  const stops = [...item.tries, { takenAt: item.takenAt ?? item.tries.at(-1)?.until ?? item.at, until: 0 }];
  const x1 = x(item.at);
  const x2 = x(stops[0]?.takenAt ?? 0) + 2;
  const end = x(stops.at(-1)?.takenAt ?? 0) + 2;
  const tip = isTaken || item.tries.length > 0 ? edge : to;
  const bend = Math.min(Math.abs(tip - start) / 2, 30) * down;
  const hops = item.tries.map(({ until }, index) => `M${x(until)} ${to}H${x(stops[index + 1]?.takenAt ?? until)}`);
  const heads = stops.slice(0, isTaken ? undefined : -1).map(({ takenAt }) => `M${x(takenAt) + 2} ${edge}l-2.5 ${-5 * down}h5z`);
  const cross = state === "dropped" ? `M${end - 4} ${to - 4}l8 8m0 -8l-8 8` : "";
  const ring = state === "pending" ? `M${end - 3} ${to}a3 3 0 1 0 6 0a3 3 0 1 0 -6 0` : "";
  const isNearRightEdge = end > width - 110;
  // An explanation costs a call, so only the arrow under the pointer gets one.
  const why = item.id === view.hovered ? explanation(item.id) : undefined;
  const attributes = {
    key: item.id,
    class: isChosen(item) ? `${state} chosen` : state,
    onclick: () => choose({ selected: item.id }),
    onpointerenter: () => choose({ hovered: item.id }),
  };
  return h("g.arrow", attributes,
    h("title", {}, `${item.kind} from ${nameOf(item.from)} to ${nameOf(item.to)}. ${why ?? `State: ${state}.`}`),
    h("path.shaft", { d: `M${x1} ${start}C${x1} ${start + bend} ${x2} ${tip - bend} ${x2} ${tip}${hops.join("")}` }),
    h("path.mark", { d: heads.join("") + cross + ring }),
    reason && isChosen(item) && h("text", { x: end + (isNearRightEdge ? -8 : 8), y: to + 4, "text-anchor": isNearRightEdge ? "end" : "start" }, reason),
  );
}
