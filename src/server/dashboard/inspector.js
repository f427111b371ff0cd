// The side panel: all about the selected thread, team, turn or item, and what can be done to it.

import * as actions from "./actions.js";
import { h } from "./dom.js";
import { kindOf, lastActive, model, nameOf, now, owner } from "./model.js";
import { badge, bounds, button, empty, gauge, link, statusOf, transcript } from "./parts.js";
import { record } from "./sync.js";
import { view } from "./view.js";
import { ago, clock, cut, duration, tokens, used } from "./words.js";

const BODY_LENGTH = 20_000;
/** @type {Record<Schemas["Initiator"], string>} */
const CAUSES = { host: "The host prompted it.", agent: "It was sent a request or a message.", system: "There was news for it." };
/** @type {[string, string][]} */
const KEYS = [["↑ ↓", "Move in the tree"], ["← →", "Fold and unfold"], ["[ ]", "A thread's turns"], ["/", "Filter"], ["Esc", "Select nothing"]];

/** @returns {View} */
export function inspector() {
  const id = view.selected;
  return h("aside.inspector", { key: "inspector", tabindex: -1, "aria-label": "Selection" }, h("div", { key: id }, details(id)));
}

/** @param {string} id @returns {Content} */
function details(id) {
  const thread = model.threads.get(id);
  if (thread) return ofThread(thread);
  const team = model.teams.get(id);
  if (team) return ofTeam(team);
  if (kindOf(id) === "turn") return ofTurn(id);
  if (kindOf(id) === "item") return ofItem(id);
  return help();
}

/** @returns {Content} */
const help = () => [
  h("h2", {}, "Why did it wake?"),
  h("p.quiet", {}, "Select a turn to see what started it, an arrow to see what became of an item, or a thread or a team to act on it."),
  facts(KEYS.map(([key, meaning]) => [h("kbd", {}, key), meaning])),
];

/** Those without a value are left out. @param {[Content, Content][]} pairs @returns {View} */
const facts = (pairs) => h("dl.facts", {}, pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));

/** @param {Content} title @param {string} id @param {Content} state @returns {View} */
const heading = (title, id, state) => h("h2", {}, h("span", {}, title), h("small", {}, id), state);

/** @param {string} text @param {number} [length] @returns {View} */
const body = (text, length = BODY_LENGTH) => h("pre", { tabindex: 0 }, cut(text, length) || "(empty)");

/** @param {Thread} thread @returns {Content} */
function ofThread(thread) {
  const { id, status, spent } = thread;
  const active = lastActive(thread);
  const team = model.teams.get(thread.team ?? "");
  const lines = model.output.get(id);
  const turns = [...model.turns.values()].filter((turn) => turn.thread === id).slice(-8).reverse();
  const isParent = [...model.threads.values()].some((other) => other.parent === id && other.status !== "stopped");
  const control = status === "paused" || status === "parked" ? "resume" : "pause";
  const label = control === "resume" ? "Resume" : "Pause";
  return [
    heading(nameOf(id), id, statusOf(thread)),
    thread.parked && h("p.warning", {}, thread.parked),
    facts([
      ["Agent", thread.agent + (thread.model ? `, ${thread.model}` : "")],
      ["Reports to", thread.parent && link(thread.parent)],
      ["Team", team && link(team.id, team.name)],
      ["Branch", thread.worktree?.branch],
      ["Last active", active && ago(now() - active)],
      ["Used", `${thread.turns} turns, ${used(thread.usage)}`],
      ["Whole tree", spent && spent.turns > thread.turns && `${spent.turns} turns, ${used(spent)}`],
      ["Budget", bounds(thread).length > 0 && bounds(thread).map(gauge)],
    ]),
    status !== "stopped" && status !== "stopping" && promptForm(id),
    status !== "stopped" && h("div.actions", { key: "actions" },
      button(label, () => actions.control(id, control, false)),
      isParent && button(`${label} all below too`, () => actions.control(id, control, true)),
      button("Shut down", () => actions.shutDown(id), { key: "stop", class: "danger" }),
    ),
    h("h3", {}, "Turns"),
    turns.length > 0
      ? h("ul.list", {}, turns.map((turn) => h("li", { key: turn.id },
          link(turn.id), h("span.quiet", {}, `${clock(turn.start)} · ${duration((turn.end ?? now()) - turn.start)}`), badge(turn.status))))
      : h("p.quiet", {}, thread.last_turn ? ["The last was ", link(thread.last_turn)] : "None yet."),
    lines && [h("h3", {}, "Recent output"), transcript(lines.slice(-6))],
  ];
}

/** @param {string} thread @returns {View} */
function promptForm(thread) {
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    const fields = new FormData(event.target);
    if (await actions.prompt(thread, String(fields.get("text")), fields.has("steer"))) event.target.reset();
  };
  /** @param {KeyboardEvent & {target: HTMLTextAreaElement}} event */
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
  };
  return h("form.prompt", { onsubmit },
    h("textarea", { name: "text", rows: 2, required: "", placeholder: `Prompt ${nameOf(thread)} (Ctrl+Enter)`, "aria-label": "Prompt", onkeydown }),
    h("label", {}, h("input", { type: "checkbox", name: "steer" }), "Reach its running turn"),
    h("button.primary", {}, "Send"),
  );
}

/** @param {Team} team @returns {Content} */
function ofTeam(team) {
  const members = [...model.threads.values()].filter((thread) => thread.team === team.id);
  /** @param {keyof Usage} part */
  const sum = (part) => members.reduce((sum, member) => sum + member.usage[part], 0);
  return [
    heading(team.name, team.id, badge(team.status)),
    facts([["Lead", link(team.lead)], ["Members used", used({ input_tokens: sum("input_tokens"), output_tokens: sum("output_tokens"), cost: sum("cost") })]]),
    team.status !== "archived" && h("div.actions", {}, button("Clean up", () => actions.cleanUp(team), { class: "danger" })),
    h("h3", {}, "Members"),
    h("ul.list", {}, members.map((member) => h("li", { key: member.id }, link(member.id), h("span.quiet", {}, used(member.usage)), statusOf(member)))),
  ];
}

/** @param {string} id @returns {Content} */
function ofTurn(id) {
  const { value: turn, error } = record("/v1/turns/{id}", id);
  if (!turn) return empty(error ?? "…");
  const { envelope, end } = turn;
  const started = new Set(envelope.items.map((item) => item.id));
  const later = [...model.items.values()].filter((item) => item.fate.turn === id && !started.has(item.id));
  return [
    heading([link(owner(id)), "'s turn"], id, badge(end?.status ?? "running")),
    facts([
      ["Started", `${clock(turn.started_at)}${envelope.attempt > 1 ? `, as attempt ${envelope.attempt}` : ""}`],
      [end ? "Took" : "Running for", duration((end?.at ?? now()) - turn.started_at)],
      ["Model", turn.model],
      ["Used", end && tokens(end.usage) > 0 && used(end.usage)],
    ]),
    h("h3", {}, "What started it"),
    h("p", {}, CAUSES[envelope.initiator]),
    envelope.items.map((item) => itemCard(item.id, item.redelivered)),
    later.length > 0 && [h("h3", {}, "Read while it ran, so no wake was needed"), later.slice(0, 100).map((item) => itemCard(item.id, false))],
    envelope.covered.length > 0 && [
      h("h3", {}, "Not woken for"),
      envelope.covered.map(({ item, covered_by }) => h("p", {}, link(item), ", which ", link(covered_by), " had read.")),
    ],
    end && [
      h("h3", {}, end.status === "completed" ? "Reply" : "Why it ended"),
      body(end.text),
      !end.confirmed && h("p.warning", {}, "Its agent did not confirm the end, and may have gone on acting."),
    ],
  ];
}

/** @param {string} id @param {boolean} redelivered @returns {View} */
function itemCard(id, redelivered) {
  const { value: item, error } = record("/v1/items/{id}", id);
  if (!item) return empty(error ?? "…");
  const notes = [!item.wakes && "rode along", redelivered && "redelivered"].filter(Boolean).join(", ");
  return h("article.item", { key: id, "data-state": item.state },
    h("p", {}, link(id, item.kind), " from ", link(item.from), notes && h("span.quiet", {}, ` · ${notes}`)),
    item.outcome && h("p.quiet", {}, "Answers ", source(item.outcome)),
    body(item.text, 400),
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
    heading(item.kind, id, badge(fate.state)),
    h("p", {}, fate.explanation),
    facts([
      ["From", link(item.from)],
      ["To", link(owner(id))],
      ["Arrived", clock(item.admitted_at)],
      ["Taken by", fate.turn && link(fate.turn)],
      ["Answers", item.outcome && source(item.outcome)],
    ]),
    body(item.text),
  ];
}
