// The page as a whole.

import { takeTokenFromAddress } from "./api.js";
import { attention } from "./attention.js";
import { chart } from "./chart.js";
import { h, patch } from "./dom.js";
import { header, offlineBanner, setTheme, standbyBanner } from "./header.js";
import { inspector } from "./inspector.js";
import { tokenForm } from "./lock.js";
import { model } from "./model.js";
import { panels } from "./panels.js";
import { button } from "./parts.js";
import { connect } from "./sync.js";
import { choose, drawWith, redraw, view } from "./view.js";

/** @returns {Content} */
function page() {
  const { count, cards } = attention();
  const prefix = ["offline", "standby"].includes(model.link) ? model.link : count;
  document.title = prefix ? `(${prefix}) teamwake` : "teamwake";
  const main = h("main", { class: view.isEnlarged ? "enlarged" : "" }, chart(), inspector(), panels());
  return [header(count), offlineBanner(), standbyBanner(), cards, main, notice(), question()];
}

/** @returns {void} */
function draw() {
  const hadFocus = document.activeElement !== document.body;
  patch(document.body, model.link === "locked" ? tokenForm() : page());
  document.body.dataset.link = model.link;
  const dialog = document.querySelector("dialog");
  if (dialog && !dialog.open) dialog.showModal();
  // What had the focus is gone, and the keyboard should not have to start from the top again.
  if (hadFocus && document.activeElement === document.body) document.querySelector("aside")?.focus({ preventScroll: true });
}

/** @returns {View} */
function notice() {
  const { text, failed } = view.notice ?? {};
  return h("div.notice", { key: "notice", role: "status" },
    text && h("p", { class: failed ? "failed" : "" }, h("span", {}, text), button("✕", () => choose({ notice: undefined }), { "aria-label": "Dismiss" })));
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
      button("Cancel", close),
      view.question.choices.map(([label, act]) => button(label, () => closeAndRun(act), { class: "danger" })),
    ),
  );
}

/** @param {KeyboardEvent} event @returns {void} */
function shortcut(event) {
  if (view.question || (event.target instanceof Element && event.target.matches("textarea, select, input:not([type=checkbox])"))) return;
  if (event.key === "Escape") choose({ selected: "" });
  if (event.key === "/") {
    event.preventDefault();
    /** @type {HTMLElement | null} */ (document.querySelector("[type=search]"))?.focus();
  }
}

/** @param {string} name @returns {Promise<unknown>} */
function loadStyles(name) {
  const link = Object.assign(document.createElement("link"), { rel: "stylesheet", href: new URL(name, import.meta.url).href });
  return new Promise((resolve) => {
    document.head.append(Object.assign(link, { onload: resolve, onerror: resolve }));
  });
}

/** @returns {void} */
function start() {
  takeTokenFromAddress();
  void connect();
}

setTheme();
start();
await Promise.all(["theme.css", "layout.css", "panels.css", "timeline.css", "phone.css"].map(loadStyles));
drawWith(draw);
addEventListener("hashchange", start);
addEventListener("keydown", shortcut);
addEventListener("resize", redraw);
// Running turns grow, and "5s ago" ages.
setInterval(() => {
  if (!document.hidden) redraw();
}, 500);
