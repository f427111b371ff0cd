// The forms. What is typed in them is part of the view, so it outlasts a change of selection and a reload.

import * as actions from "./actions.js";
import { h } from "./dom.js";
import { isSpent, model, nameOf } from "./model.js";
import { button } from "./parts.js";
import { forgetDrafts, setDraft, view } from "./view.js";
import { tokens } from "./words.js";

/** @param {string} field @param {string} [atFirst] @returns {Attributes} */
const bound = (field, atFirst = "") => ({ value: view.drafts[field] ?? atFirst, oninput: (event) => setDraft(field, event.target.value) });

/** @param {string} selector @param {() => unknown} submit @param {Content[]} fields @returns {View} */
function form(selector, submit, ...fields) {
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h(selector, { key: selector, onsubmit }, fields);
}

/** @param {string} field @param {string} placeholder @param {number} rows @returns {View} */
function textBox(field, placeholder, rows) {
  /** @param {KeyboardEvent & {target: HTMLTextAreaElement}} event */
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
  };
  return h("textarea", { ...bound(field), rows, required: "", placeholder, "aria-label": placeholder, onkeydown });
}

/** Empties a field once its text is sent, unless more has been typed since. @param {string} field @param {(text: string) => Promise<boolean>} act */
async function send(field, act) {
  const text = view.drafts[field] ?? "";
  if ((await act(text)) && view.drafts[field] === text) forgetDrafts(field);
}

/** @param {string} thread @returns {View} */
export function promptForm(thread) {
  const [field, steer] = [`prompt ${thread}`, `steer ${thread}`];
  const steers = steer in view.drafts;
  return form("form.prompt", () => send(field, (text) => actions.prompt(thread, text, steers)),
    textBox(field, `Prompt ${nameOf(thread)} (Ctrl+Enter)`, 2),
    h("label", {}, h("input", { type: "checkbox", checked: steers, onchange: () => (steers ? forgetDrafts(steer) : setDraft(steer, "on")) }), "Reach its running turn"),
    h("button.primary", {}, "Send"),
  );
}

/** @param {Question} question @param {boolean} isSettled whether a click can have been aimed at this card @returns {View} */
export function answerForm(question, isSettled) {
  // A store that is made anew gives the same ids again.
  const field = `answer ${question.id} ${question.asked_at}`;
  /** @param {(draft: string) => Promise<boolean>} act */
  const end = (act) => async () => {
    if (isSettled && (await act(view.drafts[field] ?? ""))) forgetDrafts(field);
  };
  const guarded = { "aria-disabled": !isSettled };
  return form("form.answer", end((draft) => actions.answerQuestion(question, draft)),
    question.options.length > 0 && h("div.actions.options", { key: "options" },
      question.options.map((option) => button(option, end(() => actions.answerQuestion(question, option)), guarded))),
    textBox(field, `Answer ${nameOf(question.thread)} (Ctrl+Enter)`, 2),
    h("div.actions", { key: "send" },
      h("button.primary", guarded, "Answer"),
      button("Decline", end((draft) => actions.declineQuestion(question, draft)), { ...guarded, title: "What you have typed is sent as the reason" }),
    ),
  );
}

/** @returns {View} */
export function jobForm() {
  const names = model.agents.map(({ name }) => name);
  const agent = [view.drafts["job agent"], model.defaults.agent, names[0]].find((name) => names.includes(name ?? "")) ?? "";
  const cwd = view.drafts["job cwd"] ?? model.defaults.cwd ?? "";
  return form("form.prompt.job", () => send("job", (text) => actions.startJob(text, { agent, cwd: cwd || undefined })),
    textBox("job", "What should the team do?", 4),
    h("label.wide", {}, "Agent", h("select", { ...bound("job agent"), value: agent }, names.map((name) => h("option", {}, name)))),
    h("label.wide", {}, "Directory", h("input", bound("job cwd", cwd))),
    h("button.primary", {}, "Start"),
  );
}

/** A bound that is reached starts at twice what is spent, and the others as they are. @param {Thread} root @returns {Content} */
export function budgetForm(root) {
  const { id, budget, spent } = root;
  if (!budget || !spent) return undefined;
  const parts = /** @type {const} */ ([["cost", "Dollars", spent.cost], ["tokens", "Tokens", tokens(spent)], ["turns", "Turns", spent.turns]]);
  const fields = parts.map(([part, label, used]) => {
    const most = budget[part] ?? undefined;
    const suggestion = most !== undefined && used >= most ? Math.max(Math.ceil(2 * used), 1) : most;
    const field = `budget ${id} ${part}`;
    return { part, label, field, text: view.drafts[field] ?? String(suggestion ?? "") };
  });
  const submit = async () => {
    const raised = Object.fromEntries(fields.map(({ part, text }) => [part, text === "" ? null : Number(text)]));
    if (await actions.raiseBudget(id, raised)) forgetDrafts(...fields.map(({ field }) => field));
  };
  // A field of the type `number` has no value while it holds half of one, such as "1.", and would be emptied.
  return form("form.budget", submit,
    fields.map(({ part, label, field, text }) => h("label", {}, label,
      h("input", { ...bound(field, text), name: part, inputmode: "decimal", pattern: part === "cost" ? "\\d*\\.?\\d+" : "\\d+", placeholder: "no limit" }))),
    h("button.primary", {}, isSpent(root) ? "Raise the budget" : "Set the budget"),
  );
}
