// The top of the page: totals, and the state of the connection.

import { isReadOnly } from "./api.js";
import { h } from "./dom.js";
import { model, threadsWhere } from "./model.js";
import { badge, button } from "./parts.js";
import { choose } from "./view.js";
import { compact, dollars, tokens, when } from "./words.js";

const THEME_KEY = "teamwake theme";
const LINKS = { connecting: "Connecting", live: "Live", offline: "Reconnecting", standby: "Standby", locked: "Locked" };

/** @param {string | null} [theme] @returns {void} */
export function setTheme(theme = localStorage.getItem(THEME_KEY)) {
  if (theme === null) return;
  localStorage.setItem(THEME_KEY, theme);
  document.documentElement.dataset.theme = theme;
}

/** @returns {void} */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  setTheme((document.documentElement.dataset.theme ?? system) === "dark" ? "light" : "dark");
}

/** @returns {void} */
function newJob() {
  choose({ selected: "" });
  /** @type {HTMLElement | null} */ (document.querySelector(".job textarea"))?.focus();
}

/** @param {number} waiting how many things wait for the operator @returns {View} */
export function header(waiting) {
  const threads = threadsWhere();
  /** @param {(spent: Spent) => number} part */
  const total = (part) => threads.reduce((sum, { spent }) => sum + (spent ? part(spent) : 0), 0);
  const working = threads.filter((thread) => thread.status === "working").length;
  const isLive = model.link === "live";
  /** @type {[string, string | number][]} */
  const figures = [
    ["Working", isLive ? `${working} of ${threads.filter((thread) => thread.status !== "stopped").length}` : "?"],
    ["Need you", isLive ? waiting : "?"],
    ["Turns", compact(total((spent) => spent.turns))],
    ["Tokens", compact(total(tokens))],
    ["Cost", dollars(total((spent) => spent.cost))],
  ];
  return h("header", {},
    h("h1", {}, "teamwake"),
    h("dl.figures", {}, figures.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)))),
    h("span", { id: "link", role: "status" }, badge(model.link, LINKS[model.link])),
    isReadOnly() ? h("span", { id: "access" }, badge("paused", "Read only")) : button("New job", newJob),
    button("◐", switchTheme, { "aria-label": "Switch between light and dark", title: "Light or dark" }),
  );
}

/** @returns {Content} */
export const offlineBanner = () => model.lostAt !== undefined && h("p.offline", { key: "offline", role: "alert" },
  h("strong", {}, "The server does not answer. "),
  `This is how things stood at ${when(model.lostAt)}. If its command has ended, nothing runs: start teamwake serve, and open the link that it prints.`,
);

/** @returns {Content} */
export const standbyBanner = () => model.link === "standby" && h("p.offline", { key: "standby", role: "alert" },
  h("strong", {}, "This server is a standby. "),
  "Another one leads, or its database cannot be reached. This page goes live by itself once this server leads.",
);
