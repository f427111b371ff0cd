// The cards under the header: each approval, question and alert, with what can be done about it.

import { answer } from "./actions.js";
import { alerts } from "./alerts.js";
import { h } from "./dom.js";
import { answerForm } from "./forms.js";
import { model, now } from "./model.js";
import { button, diffLines, link, rest, shown } from "./parts.js";
import { setOpened, view } from "./view.js";
import { ago, counted, duration } from "./words.js";

const SHOWN = 6;
/** When the cards move, a click that was aimed at one could land on another. So for this long none counts. */
const SETTLE_MS = 800;

let layout = { ids: "", since: 0 };

/** @returns {{count: number, cards: Content}} */
export function attention() {
  const approvals = model.approvals.toSorted((one, other) => one.expires_at - other.expires_at);
  const others = alerts();
  const ids = [...approvals, ...model.questions, ...others].map(({ id }) => id).join();
  if (ids !== layout.ids) layout = { ids, since: performance.now() };
  const isSettled = performance.now() - layout.since > SETTLE_MS;
  const all = [
    ...approvals.map((approval) => approvalCard(approval, isSettled)),
    ...model.questions.map((question) => questionCard(question, isSettled)),
    ...others.map(alertCard),
  ];
  const count = shown("cards", SHOWN);
  const cards = all.length > 0 && h("section.attention", { key: "attention", class: isSettled ? "" : "moving", "aria-label": "Needs you" },
    all.slice(0, count),
    rest("cards", { count, total: all.length }, "card"),
  );
  return { count: all.length, cards };
}

/** @param {Alert} alert @returns {View} */
const alertCard = ({ id, state, title, body, remedies }) =>
  h("article.alert", { key: id, "data-state": state }, h("div.top", {}, h("p", {}, title), h("div.actions", {}, remedies)), body);

/** @param {string} thread @returns {Content} */
function asker(thread) {
  const team = model.teams.get(model.threads.get(thread)?.team ?? "");
  return [link(thread), team && [" of ", link(team.id, team.name)]];
}

/** @param {Question} question @param {boolean} isSettled @returns {View} */
function questionCard(question, isSettled) {
  const { id, thread, text, asked_at: askedAt, expires_at: expiresAt } = question;
  const expiry = expiresAt ? `, expires in ${duration(expiresAt - now())}` : "";
  return h("article.question", { key: id, "data-state": "blocked" },
    h("div.top", {}, h("p", {}, asker(thread), " asks you ", h("span.quiet", {}, `· ${ago(now() - askedAt)}${expiry}`))),
    h("pre.box", { tabindex: 0 }, text),
    answerForm(question, isSettled),
  );
}

/** @param {Approval} approval @param {boolean} isSettled @returns {View} */
function approvalCard(approval, isSettled) {
  const { title, detail, kind, outside } = approval.action;
  const thread = model.threads.get(approval.thread);
  const lines = detail.trimEnd().split("\n").length;
  const isOpen = view.opened[approval.id] ?? false;
  /** @param {boolean} allow */
  const decide = (allow) => {
    if (isSettled) void answer(approval, allow);
  };
  return h("article.approval", { key: approval.id, class: isOpen ? "enlarged" : "", "data-state": "blocked" },
    h("div.top", {},
      h("p", {}, asker(approval.thread), " asks for permission ",
        h("span.quiet", {}, `· denied in ${duration(approval.expires_at - now())}`)),
      h("div.actions", {},
        button("Allow", () => decide(true), { class: "primary", "aria-disabled": !isSettled }),
        button("Deny", () => decide(false), { "aria-disabled": !isSettled }),
      ),
    ),
    thread?.cwd && h("p.quiet.path", {}, `in ${thread.cwd}`),
    outside && h("p.warning", {}, "It names a path outside that directory."),
    approval.cut && h("p.warning", {}, "This text is cut: it asks for more than you can see."),
    h("pre.box", { tabindex: 0 }, h("strong.line", {}, `${title}\n`), kind === "edit" ? diffLines(detail) : detail),
    // Whether the box has room for it all depends on the screen's width, so this is always there.
    h("p.quiet", {},
      `${counted(lines, "line")}, ${counted(detail.length, "character")}. `,
      button(isOpen ? "Shrink" : "Enlarge", () => setOpened(approval.id, !isOpen), { class: "link" })),
  );
}
