// The top of the page: totals, and whatever waits for the operator.

import { answer } from "./actions.js";
import { h } from "./dom.js";
import { isStalled, model, now } from "./model.js";
import { badge, button, link } from "./parts.js";
import { compact, cut, dollars, duration, tokens } from "./words.js";

const THEME_KEY = "teamwake theme";
const SHOWN = 12;
/** When the cards move, a click that was aimed at one could land on another. So for this long none counts. */
const SETTLE_MS = 800;
const LINKS = { connecting: "Connecting", live: "Live", offline: "Reconnecting", locked: "Locked" };

let shown = { ids: "", since: 0 };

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

/** @returns {Thread[]} */
const stuck = () => [...model.threads.values()].filter((thread) => thread.status === "parked" || isStalled(thread));

/** @returns {number} */
export const attentionCount = () => model.approvals.length + stuck().length;

/** @returns {View} */
export function header() {
  const threads = [...model.threads.values()];
  /** @param {(spent: Spent) => number} part */
  const total = (part) => threads.reduce((sum, { spent }) => sum + (spent ? part(spent) : 0), 0);
  const saved = [...model.items.values()].filter((item) => item.wakes && ["covered", "dropped"].includes(item.fate.state));
  /** @type {[string, string | number, string?][]} */
  const figures = [
    ["Working", `${threads.filter((thread) => thread.status === "working").length} of ${threads.filter((thread) => thread.status !== "stopped").length}`],
    ["Need you", attentionCount()],
    ["Turns", compact(total((spent) => spent.turns))],
    ["Tokens", compact(total(tokens))],
    ["Cost", dollars(total((spent) => spent.cost))],
    ["Wakes saved", saved.length, "Recent waking items that were covered or dropped"],
  ];
  return h("header", {},
    h("h1", {}, "teamwake"),
    h("dl.figures", {}, figures.map(([name, value, title]) => h("div", { title }, h("dt", {}, name), h("dd", {}, value)))),
    h("span", { id: "link", role: "status" }, badge(model.link, LINKS[model.link])),
    button("◐", switchTheme, { "aria-label": "Switch between light and dark", title: "Light or dark" }),
  );
}

/** @returns {Content} */
export function attention() {
  const approvals = model.approvals.toSorted((one, other) => one.expires_at - other.expires_at);
  const threads = stuck();
  const ids = [...approvals, ...threads].map(({ id }) => id).join();
  if (ids !== shown.ids) shown = { ids, since: performance.now() };
  const isSettled = performance.now() - shown.since > SETTLE_MS;
  const cards = [...approvals.map((approval) => approvalCard(approval, isSettled)), ...threads.map(stuckCard)];
  return cards.length > 0 && h("section.attention", { key: "attention", "aria-label": "Needs you" },
    cards.slice(0, SHOWN),
    cards.length > SHOWN && h("p.quiet", {}, `and ${cards.length - SHOWN} more`),
  );
}

/** @param {Approval} approval @param {boolean} isSettled @returns {View} */
function approvalCard(approval, isSettled) {
  const { title, detail } = approval.action;
  /** @param {boolean} allow */
  const decide = (allow) => {
    if (isSettled) answer(approval, allow);
  };
  return h("article.approval", { key: approval.id, "data-state": "blocked" },
    h("div", {},
      h("p", {}, link(approval.thread), " asks for permission ", h("span.quiet", {}, `· denied in ${duration(approval.expires_at - now())}`)),
      h("pre", { tabindex: 0 }, h("strong", {}, title), detail && `\n${detail}`),
      approval.cut && h("p.warning", {}, "This text is cut: it asks for more than you can see."),
    ),
    button("Allow", () => decide(true), { class: "primary", "aria-disabled": !isSettled }),
    button("Deny", () => decide(false), { "aria-disabled": !isSettled }),
  );
}

/** @param {Thread} thread @returns {View} */
function stuckCard({ id, status, parked }) {
  const isParked = status === "parked";
  return h("article", { key: id, "data-state": isParked ? "parked" : "stalled" },
    h("div", {},
      h("p", {}, link(id), isParked ? " is parked" : " has stalled"),
      h("p.quiet", {}, cut(parked ?? "Its turn is running, and shows no sign of life.", 300)),
    ),
  );
}
