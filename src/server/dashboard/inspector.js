// The side panel: all about the selected thread, team, turn or item. With nothing selected, a new job.

import * as actions from "./actions.js";
import { hasWorkLeft, keptWork, needsCleanup } from "./changes.js";
import { h } from "./dom.js";
import { feed } from "./feed.js";
import { jobForm } from "./forms.js";
import { kindOf, membersOf, model, now, numberOf, owner } from "./model.js";
import { badge, button, empty, excerpt, facts, heading, link, moreButton, shown, statusOf } from "./parts.js";
import { record } from "./records.js";
import { ofThread } from "./thread.js";
import { turnState } from "./timeline.js";
import { view } from "./view.js";
import { counted, cut, duration, kindInWords, tokens, used, when } from "./words.js";

const BODY_LENGTH = 4000;
const ITEMS_SEARCHED = 40;
/** @type {Record<Schemas["Initiator"], string>} */
const CAUSES = { host: "The host prompted it.", agent: "It was sent a request or a message.", system: "There was news for it." };
/** @type {Partial<Record<Item["kind"], string>>} */
const CAUSES_BY_KIND = {
  answer: "Its question was answered.",
  "question-declined": "Its question was declined.",
  "question-expired": "Nobody answered its question in time.",
  reminder: "Its reminder was due.",
  "check-failed": "A check refused its work.",
};
/** @type {[string, string][]} */
const KEYS = [["↑ ↓", "Move in the tree"], ["← →", "Fold and unfold"], ["[ ]", "A thread's turns"], ["/", "Filter"], ["Esc", "Select nothing"]];

/** @returns {View} */
export function inspector() {
  const id = view.selected;
  return h("aside.inspector", { key: "inspector", tabindex: -1, "aria-label": "Selection" }, h("div", { key: id }, details(id)));
}

/** @param {string} id @returns {Content} */
function details(id) {
  if (model.link === "connecting") return empty("…");
  const thread = model.threads.get(id);
  if (thread) return ofThread(thread);
  const team = model.teams.get(id);
  if (team) return ofTeam(team);
  if (kindOf(id) === "turn") return ofTurn(id);
  if (kindOf(id) === "item") return ofItem(id);
  return [
    h("h2", {}, model.threads.size > 0 ? "Start a job" : "Start a first job"),
    jobForm(),
    h("h3", {}, "Why did it wake?"),
    h("p.quiet", {}, "Select a turn to see what started it, an arrow to see what became of an item, or a thread or a team to act on it."),
    h("div.keys", {}, facts(KEYS.map(([key, meaning]) => [h("kbd", {}, key), meaning]))),
  ];
}

/** @param {Team} team @returns {Content} */
function ofTeam(team) {
  const members = membersOf(team.id);
  const work = members.filter(hasWorkLeft);
  /** @param {keyof Usage} part */
  const sum = (part) => members.reduce((total, member) => total + member.usage[part], 0);
  const canClean = team.status !== "archived" || needsCleanup(team, members) || work.length > 0;
  return [
    heading(team.name, team.id, badge(team.status)),
    facts([["Lead", link(team.lead)], ["Members used", used({ input_tokens: sum("input_tokens"), output_tokens: sum("output_tokens"), cost: sum("cost") })]]),
    canClean && h("div.actions", {}, button("Clean up", () => actions.cleanUp(team), { class: "danger" })),
    h("h3", {}, "Members"),
    h("ul.list", {}, members.map((member) => h("li", { key: member.id }, link(member.id), h("span.quiet", {}, used(member.usage)), statusOf(member)))),
    work.length > 0 && [h("h3", {}, "Not merged"), work.map(keptWork)],
  ];
}

/** @param {string} id @returns {Content} */
function ofTurn(id) {
  const { value: turn, error } = record("/v1/turns/{id}", id);
  if (!turn) return empty(error ?? "…");
  const { envelope, end } = turn;
  return [
    heading([link(owner(id)), "'s turn"], id, badge(turnState(turn))),
    facts([
      ["Started", `${when(turn.started_at)}${envelope.attempt > 1 ? `, as attempt ${envelope.attempt}` : ""}`],
      [end ? "Took" : "Running for", duration((end?.at ?? now()) - turn.started_at)],
      ["Model", turn.model],
      ["Used", end && tokens(end.usage) > 0 && used(end.usage)],
    ]),
    h("h3", {}, "What started it"),
    h("p", {}, cause(envelope)),
    envelope.items.map((item) => itemCard(item.id, item.redelivered)),
    takenLater(turn),
    envelope.covered.length > 0 && [
      h("h3", {}, "Not woken for"),
      envelope.covered.map(({ item, covered_by: reader }) => h("p", {}, link(item), ", which ", link(reader), " had read.")),
    ],
    end && [
      h("h3", {}, end.status === "completed" ? "Reply" : "Why it ended"),
      excerpt(id, end.text, BODY_LENGTH),
      !end.confirmed && h("p.warning", {}, "Its agent did not confirm the end, and may have gone on acting."),
    ],
  ];
}

/** @param {Turn["envelope"]} envelope @returns {string} */
function cause({ items, initiator }) {
  return items.map(({ kind }) => CAUSES_BY_KIND[kind]).find(Boolean) ?? CAUSES[initiator];
}

/** A turn's record does not list what it read, so this searches its thread's items. @param {Turn} turn @returns {Content} */
function takenLater({ envelope, started_at: start }) {
  const list = `searched ${envelope.thread}`;
  const { entries, isWhole } = feed("items", envelope.thread, shown(list, ITEMS_SEARCHED));
  const later = entries.filter((item) => item.turn === envelope.turn && !envelope.items.some(({ id }) => id === item.id));
  const oldest = entries.at(-1);
  const mayLack = !isWhole && oldest !== undefined && oldest.admitted_at >= start;
  return (later.length > 0 || mayLack) && [
    h("h3", {}, "Read while it ran, so no wake was needed"),
    later.toReversed().map((item) => itemCard(item.id, false)),
    mayLack && h("p.rest", {}, `${counted(numberOf(oldest.id) - 1, "earlier item")} not searched.`, moreButton(list, entries.length, "Search more")),
  ];
}

/** @param {string} id @param {boolean} redelivered @returns {View} */
function itemCard(id, redelivered) {
  const { value: item, error } = record("/v1/items/{id}", id);
  if (!item) return empty(error ?? "…");
  const notes = [!item.wakes && "rode along", redelivered && "redelivered"].filter(Boolean).join(", ");
  return h("article.item", { key: id, "data-state": item.state },
    h("p", {}, link(id, kindInWords(item.kind)), " from ", link(item.from), notes && h("span.quiet", {}, ` · ${notes}`)),
    item.outcome && h("p.quiet", {}, "Answers ", source(item.outcome)),
    item.question && h("p.quiet", {}, `It had asked: ${cut(item.question.text, 200)}`),
    excerpt(`card ${id}`, item.text, 400),
  );
}

/** @param {Provenance} outcome @returns {Content} */
const source = ({ requests, turn }) => [
  requests.length > 0 ? requests.map((request, index) => [index > 0 && ", ", link(request)]) : "no request",
  turn && [" in ", link(turn)],
];

/** @param {string} id @returns {Content} */
function ofItem(id) {
  const { value: item, error } = record("/v1/items/{id}", id);
  const { value: fate, error: fateError } = record("/v1/items/{id}/fate", id);
  if (!item || !fate) return empty(error ?? fateError ?? "…");
  return [
    heading(kindInWords(item.kind), id, badge(fate.state)),
    h("p", {}, fate.explanation),
    facts([
      ["From", link(item.from)],
      ["To", link(owner(id))],
      ["Arrived", when(item.admitted_at)],
      ["Taken by", fate.turn && link(fate.turn)],
      ["Answers", item.outcome && source(item.outcome)],
      ["Question", item.question && excerpt(`question ${id}`, item.question.text, 400)],
    ]),
    excerpt(id, item.text, BODY_LENGTH),
  ];
}
