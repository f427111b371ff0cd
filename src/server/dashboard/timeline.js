// The timeline: a lane for each row of the tree, turns as bars, and an arrow from each item's
// sender to the turn that took it.

import { h } from "./dom.js";
import { model, nameOf, now, owner } from "./model.js";
import { awaited } from "./outlook.js";
import { button } from "./parts.js";
import { explanation } from "./records.js";
import { choose, view } from "./view.js";
import { clock, day, duration, kindInWords } from "./words.js";

const AXIS = 28;
const BAR = 14;
const MARGIN = 14;
const TICKS_MS = [10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 15e3, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5, 36e5, 108e5, 216e5, 864e5];

/** @typedef {{start: number, end: number, width: number, x: (at: number) => number}} Scale */

/** @param {Turn} turn @returns {string} */
export const turnState = (turn) => turn.end?.status ?? (model.link === "offline" ? "unknown" : "running");

/** @param {Lane[]} histories @param {number} width @returns {Scale} */
export function scaleOf(histories, width) {
  const times = histories.flatMap(({ turns, items }) => [
    ...turns.entries.flatMap((turn) => [turn.started_at, turn.end?.at ?? now()]),
    ...items.entries.map((item) => item.admitted_at),
  ]).toSorted((one, other) => one - other);
  const end = view.end ?? (view.span ? now() : times.at(-1) ?? now());
  const start = end - (view.span ?? Math.max(end - (times[0] ?? end), 50));
  return { start, end, width, x: (at) => Math.round((MARGIN + ((at - start) / (end - start)) * (width - 2 * MARGIN)) * 10) / 10 };
}

/** @param {Scale} scale @param {Lane[]} histories @returns {View} */
export function controls({ start, end }, histories) {
  const span = end - start;
  /** @param {number} length @param {number} until */
  const show = (length, until) => choose({ span: Math.max(length, 50), end: until >= now() ? undefined : until });
  /** @param {number} factor */
  const zoom = (factor) => {
    const lane = histories.find(({ id }) => id === owner(view.selected));
    const focus = lane?.turns.entries.find((turn) => turn.envelope.turn === view.selected)?.started_at
      ?? lane?.items.entries.find((item) => item.id === view.selected)?.admitted_at;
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
  const step = TICKS_MS.find((ms) => ms >= least) ?? Math.ceil(least / 864e5) * 864e5;
  const first = Math.ceil(start / step) * step;
  return Array.from({ length: Math.floor((end - first) / step) + 1 }, (_, index) => first + index * step);
}

/** @param {Scale} scale @returns {View} */
export function axis(scale) {
  const span = scale.end - scale.start;
  /** @param {number} at */
  const label = (at) => {
    if (span > 864e5) return `${day(at)} ${clock(at).slice(0, 5)}`;
    return span < 4000 ? `${clock(at)}.${String(at % 1000).padStart(3, "0")}` : clock(at);
  };
  const fitting = ticks(scale).filter((at) => scale.x(at) > 36 && scale.x(at) < scale.width - 36);
  return h("svg.axis", { width: scale.width, height: AXIS, "aria-hidden": true }, fitting.map((at) => h("text", { x: scale.x(at), y: 18 }, label(at))));
}

/**
 * The inspector has the same facts as buttons and text, for the keyboard and for screen readers.
 * @param {Row[]} rows @param {Lane[]} histories @param {Scale} scale @returns {View}
 */
export function lanes(rows, histories, scale) {
  // On a phone a lane lies under its row's text, so the style sheet decides these.
  const style = getComputedStyle(document.documentElement);
  const [row = 0, offset = 0] = ["--row", "--lane"].map((name) => Number.parseInt(style.getPropertyValue(name), 10));
  const middles = new Map(rows.map(({ id }, index) => [id, index * row + offset]));
  const height = rows.length * row;
  /** @param {number} from @param {number} to */
  const isInRange = (from, to) => from <= scale.end && to >= scale.start;
  const turns = histories.flatMap((lane) => lane.turns.entries.toReversed()).filter((turn) => isInRange(turn.started_at, turn.end?.at ?? now()));
  const journeys = histories
    .flatMap((lane) => lane.items.entries.map((item) => journey(item, lane.turns.entries)))
    .filter(({ item, takenAt }) => isInRange(item.admitted_at, takenAt));
  return h("svg.lanes", { width: scale.width, height, class: journeys.some(isChosen) ? "focused" : "", "aria-hidden": true },
    h("g.grid", {}, ticks(scale).map((at) => h("path", { d: `M${scale.x(at)} 0V${height}` }))),
    h("g", {}, histories.map((lane) => unread(lane, middles.get(lane.id) ?? 0, scale))),
    h("g", {}, histories.map((lane) => wait(lane, middles.get(lane.id) ?? 0, scale))),
    h("g", {}, turns.map((turn) => bar(turn, middles.get(turn.envelope.thread) ?? 0, scale))),
    h("g", {}, journeys.map((way) => arrow(way, middles.get(way.item.from), middles.get(owner(way.item.id)) ?? 0, scale))),
  );
}

/**
 * An item's way through its thread's turns.
 * @typedef {object} Journey
 * @property {Item} item
 * @property {{turn: string, takenAt: number, until: number}[]} tries the turns that had it and did not complete
 * @property {number} takenAt when the turn that has or had it last took it
 */

/** @param {Item} item @param {Turn[]} turns newest first @returns {Journey} */
function journey(item, turns) {
  const failed = turns.filter(({ envelope, end }) => end && envelope.turn !== item.turn && envelope.items.some(({ id }) => id === item.id));
  const tries = failed.toReversed().map((turn) => ({ turn: turn.envelope.turn, takenAt: turn.started_at, until: turn.end?.at ?? 0 }));
  const taker = turns.find((turn) => turn.envelope.turn === item.turn);
  return { item, tries, takenAt: Math.max(item.admitted_at, taker?.started_at ?? tries.at(-1)?.until ?? 0) };
}

/** @param {Journey} way @returns {boolean} */
const isChosen = ({ item, tries }) => [item.id, item.turn, ...tries.map(({ turn }) => turn)].includes(view.selected);

/** A dotted line over the time whose turns are not drawn, which would otherwise look idle. @param {Lane} lane @param {number} middle @param {Scale} scale */
function unread({ id, turns }, middle, { x }) {
  const oldest = turns.entries.at(-1);
  const from = Math.max(x(model.threads.get(id)?.created_at ?? 0), 0);
  return oldest && turns.count < turns.total && h("path.unread", { d: `M${from} ${middle}H${Math.max(x(oldest.started_at), from)}` });
}

/** A line from a thread's last turn up to now, if it waits for an answer, a check or a reminder. @param {Lane} lane @param {number} middle @param {Scale} scale */
function wait({ id, turns }, middle, { x, width }) {
  const thread = model.threads.get(id);
  const since = turns.entries[0]?.end?.at;
  if (!thread || !since) return undefined;
  const isHeldUp = thread.status === "blocked" || thread.status === "checking" || (thread.status === "waiting" && thread.reminder_at);
  const [from, to] = [Math.max(x(since), 0), Math.min(Math.max(x(now()), x(since) + MARGIN), width)];
  return Boolean(isHeldUp) && from < to && h("path.wait", { key: id, "data-state": thread.status, d: `M${from} ${middle}H${to}`, onclick: () => choose({ selected: id }) },
    h("title", {}, `${nameOf(id)} waits for ${awaited(thread)}.`));
}

/** @param {Turn} turn @param {number} middle @param {Scale} scale @returns {View} */
function bar(turn, middle, { x, width }) {
  const { turn: id, thread } = turn.envelope;
  const [start, end, status] = [turn.started_at, turn.end?.at ?? now(), turnState(turn)];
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

/** @param {Journey} way @param {number | undefined} from @param {number} to @param {Scale} scale @returns {View} */
function arrow(way, from, to, { x }) {
  const { item, tries } = way;
  const { state } = item;
  const isTaken = state !== "dropped" && state !== "pending";
  // What the host, the runtime or a hidden thread sent comes in from just above the lane.
  const start = from === undefined || from === to ? to - BAR - 2 : from;
  const down = start < to ? 1 : -1;
  const edge = to - down * (BAR / 2);
  // It goes to each turn that had it, and from the end of one that failed on to the next.
  const stops = [...tries, { takenAt: way.takenAt, until: 0 }];
  const x1 = x(item.admitted_at);
  const x2 = x(stops[0]?.takenAt ?? 0) + 2;
  const end = x(stops.at(-1)?.takenAt ?? 0) + 2;
  const tip = isTaken || tries.length > 0 ? edge : to;
  const bend = Math.min(Math.abs(tip - start) / 2, 30) * down;
  const hops = tries.map(({ until }, index) => `M${x(until)} ${to}H${x(stops[index + 1]?.takenAt ?? until)}`);
  const heads = stops.slice(0, isTaken ? undefined : -1).map(({ takenAt }) => `M${x(takenAt) + 2} ${edge}l-2.5 ${-5 * down}h5z`);
  const cross = state === "dropped" ? `M${end - 4} ${to - 4}l8 8m0 -8l-8 8` : "";
  const ring = state === "pending" ? `M${end - 3} ${to}a3 3 0 1 0 6 0a3 3 0 1 0 -6 0` : "";
  // An explanation costs a call, so only the arrow under the pointer gets one.
  const why = item.id === view.hovered ? explanation(item.id) : undefined;
  const attributes = {
    key: item.id,
    class: isChosen(way) ? `${state} chosen` : state,
    "data-kind": item.kind,
    onclick: () => choose({ selected: item.id }),
    onpointerenter: () => choose({ hovered: item.id }),
  };
  return h("g.arrow", attributes,
    h("title", {}, `${kindInWords(item.kind)} from ${nameOf(item.from)} to ${nameOf(owner(item.id))}. ${why ?? `State: ${state}.`}`),
    h("path.shaft", { d: `M${x1} ${start}C${x1} ${start + bend} ${x2} ${tip - bend} ${x2} ${tip}${hops.join("")}` }),
    h("path.mark", { d: heads.join("") + cross + ring }),
  );
}
