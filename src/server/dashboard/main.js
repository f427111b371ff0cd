// The page as a whole.

import { setToken, takeTokenFromAddress } from "./api.js";
import { h, patch } from "./dom.js";
import { attention, attentionCount, header, setTheme } from "./header.js";
import { inspector } from "./inspector.js";
import { model } from "./model.js";
import { panels } from "./panels.js";
import { button, empty } from "./parts.js";
import { connect } from "./sync.js";
import { axis, controls, lanes, legend, scaleOf } from "./timeline.js";
import { MOST_ROWS, tree, visibleRows } from "./tree.js";
import { choose, drawWith, redraw, view } from "./view.js";

/** @returns {void} */
function draw() {
  const count = attentionCount();
  document.title = count > 0 ? `(${count}) teamwake` : "teamwake";
  const hadFocus = document.activeElement !== document.body;
  const page = [header(), attention(), h("main", {}, chart(), inspector(), panels()), notice(), question()];
  patch(document.body, model.link === "locked" ? tokenForm() : page);
  const dialog = document.querySelector("dialog");
  if (dialog && !dialog.open) dialog.showModal();
  // What had the focus is gone, and the keyboard should not have to start from the top again.
  if (hadFocus && document.activeElement === document.body) document.querySelector("aside")?.focus({ preventScroll: true });
}

/** @returns {View} */
function chart() {
  const all = visibleRows();
  const rows = all.slice(0, MOST_ROWS);
  const room = document.querySelector(".axis-room")?.clientWidth;
  if (room === undefined) redraw();
  const scale = scaleOf(rows, Math.max(room ?? 0, 200));
  return h("section.chart", { key: "chart", "aria-label": "Threads and their turns" },
    h("div.toolbar", {},
      h("input", { type: "search", placeholder: "Filter  /", "aria-label": "Filter by name, agent or status", oninput: (event) => choose({ filter: event.target.value }) }),
      h("label", {}, h("input", { type: "checkbox", onchange: (event) => choose({ hideStopped: event.target.checked }) }), "Hide stopped"),
      legend(),
      controls(scale),
    ),
    h("div.scroll", { tabindex: -1 },
      h("div.heads", {},
        h("div.row", { "aria-hidden": true }, ["Thread", "Status", "Active", "Used"].map((name) => h("span", {}, name))),
        h("div.axis-room", {}, axis(scale)),
      ),
      rows.length > 0 ? h("div.lines", {}, tree(rows), h("div.lane-room", {}, lanes(rows, scale))) : empty(whyNoRows()),
      all.length > rows.length && empty(`${all.length - rows.length} more are not shown. Filter or fold to see them.`),
    ),
  );
}

/** @returns {string} */
function whyNoRows() {
  if (model.link === "connecting") return "…";
  return model.threads.size > 0 ? "No thread matches." : "No threads yet. They appear here as they are created.";
}

/** @returns {View} */
function notice() {
  const { text, failed } = view.notice ?? {};
  return h("div.notice", { role: "status" },
    text && h("p", { class: failed ? "failed" : "" }, text, button("✕", () => choose({ notice: undefined }), { "aria-label": "Dismiss" })));
}

/** @returns {Content} */
function question() {
  const close = () => document.querySelector("dialog")?.close();
  /** @param {() => unknown} act */
  const closeAndRun = (act) => {
    close();
    act();
  };
  return view.question && h("dialog", { "aria-labelledby": "question", onclose: () => choose({ question: undefined }) },
    h("h2", { id: "question" }, view.question.title),
    h("p", {}, view.question.text),
    h("div.actions", {},
      button("Keep it", close),
      view.question.choices.map(([label, act]) => button(label, () => closeAndRun(act), { class: "danger" })),
    ),
  );
}

/** @returns {View} */
function tokenForm() {
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  const onsubmit = (event) => {
    event.preventDefault();
    setToken(String(new FormData(event.target).get("token")).trim().replace(/^.*#token=/, ""));
    event.target.reset();
    void connect();
  };
  return h("form.lock", { onsubmit },
    h("h1", {}, "teamwake"),
    h("p", {}, "This page has no valid token. Open the link that the server printed, or paste it here. The teamwake command makes a new one at each start."),
    h("input", { name: "token", type: "password", required: "", autocomplete: "off", "aria-label": "Link or token" }),
    h("button.primary", {}, "Open"),
  );
}

/** @param {KeyboardEvent} event @returns {void} */
function shortcut(event) {
  if (view.question || (event.target instanceof Element && event.target.matches("textarea, input:not([type=checkbox])"))) return;
  if (event.key === "Escape") choose({ selected: "" });
  if (event.key === "/") {
    event.preventDefault();
    /** @type {HTMLElement | null} */ (document.querySelector("[type=search]"))?.focus();
  }
}

/** @param {string} name @returns {Promise<unknown>} */
function loadStyles(name) {
  const link = Object.assign(document.createElement("link"), { rel: "stylesheet", href: new URL(name, import.meta.url).href });
  return new Promise((resolve) => document.head.append(Object.assign(link, { onload: resolve, onerror: resolve })));
}

/** @returns {void} */
function start() {
  takeTokenFromAddress();
  void connect();
}

setTheme();
start();
await Promise.all(["theme.css", "layout.css", "timeline.css"].map(loadStyles));
drawWith(draw);
addEventListener("hashchange", start);
addEventListener("keydown", shortcut);
addEventListener("resize", redraw);
// Running turns grow, and "5s ago" ages.
setInterval(() => {
  if (!document.hidden) redraw();
}, 500);
