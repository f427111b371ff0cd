// The tree beside its timeline, with their controls and a note of all that they leave out.

import { h } from "./dom.js";
import { latestOf } from "./feed.js";
import { model } from "./model.js";
import { button, empty, moreButton, rest, shown } from "./parts.js";
import { axis, controls, lanes, legend, scaleOf } from "./timeline.js";
import { tree, visibleRows } from "./tree.js";
import { choose, redraw, view } from "./view.js";
import { counted } from "./words.js";

const ROWS_SHOWN = 200;
/** Of the turns, and of the items, in each lane. Many lanes get fewer each, so that the page stays quick. */
const DRAWN = { least: 10, most: 50, inAll: 1500 };

/** @returns {View} */
export function chart() {
  const all = visibleRows();
  const rows = all.slice(0, shown("rows", ROWS_SHOWN));
  const depth = shown("lanes", Math.min(Math.max(Math.floor(DRAWN.inAll / rows.length), DRAWN.least), DRAWN.most));
  const histories = rows.filter((row) => row.thread).map(({ id }) => ({ id, turns: latestOf("turns", [id], depth), items: latestOf("items", [id], depth) }));
  const room = document.querySelector(".axis-room")?.clientWidth;
  if (room === undefined) redraw();
  const scale = scaleOf(histories, Math.max(room ?? 0, 200));
  return h("section.chart", { key: "chart", "aria-label": "Threads and their turns" },
    h("div.toolbar", {},
      h("input", { type: "search", value: view.filter, placeholder: "Filter  /", "aria-label": "Filter by name, agent or status", oninput: (event) => choose({ filter: event.target.value }) }),
      h("label", {}, h("input", { type: "checkbox", checked: view.hideStopped, onchange: (event) => choose({ hideStopped: event.target.checked }) }), "Hide stopped"),
      legend(),
      controls(scale, histories),
    ),
    h("div.scroll", { tabindex: -1 },
      h("div.heads", {},
        h("div.row", { "aria-hidden": true }, ["Thread", "Status", "Active", "Used"].map((name) => h("span", {}, name))),
        h("div.axis-room", {}, axis(scale)),
      ),
      rows.length > 0 ? h("div.lines", {}, tree(rows), h("div.lane-room", {}, lanes(rows, histories, scale))) : empty(whyNoRows()),
    ),
    rest("rows", { count: rows.length, total: all.length }, "row"),
    filtered(all),
    notDrawn(histories, depth),
  );
}

/** @returns {string} */
function whyNoRows() {
  if (model.link !== "live") return "…";
  return model.threads.size > 0 ? "No thread matches." : "No threads yet. Start a first job, and its team appears here.";
}

/** @param {Row[]} rows @returns {Content} */
function filtered(rows) {
  const hidden = model.threads.size - rows.filter((row) => row.thread).length;
  return hidden > 0 && (view.filter !== "" || view.hideStopped) && h("p.rest", { key: "filtered" },
    `${counted(hidden, "thread")} hidden.`, button("Show all", () => choose({ filter: "", hideStopped: false, folded: [] })));
}

/** @param {Lane[]} histories @param {number} depth @returns {Content} */
function notDrawn(histories, depth) {
  /** @param {"turns" | "items"} kind */
  const earlier = (kind) => histories.map((lane) => lane[kind]).reduce((sum, { count, total, isWhole }) => sum + (isWhole ? 0 : total - count), 0);
  const status = histories.flatMap((lane) => [lane.turns.status, lane.items.status]).find(Boolean);
  if (status) return h("p.rest", { key: "earlier" }, status);
  return earlier("turns") + earlier("items") > 0 && h("p.rest", { key: "earlier" },
    `Not drawn: ${counted(earlier("turns"), "earlier turn")} and ${counted(earlier("items"), "earlier item")}.`, moreButton("lanes", depth, "Draw more"));
}
