// What a thread received, said and did.

import { h } from "./dom.js";
import { feed, whyNotRead } from "./feed.js";
import { lastActive, nameOf, now, numberOf } from "./model.js";
import { badge, empty, excerpt, link, moreButton, rest, shown, statusOf, tabButton } from "./parts.js";
import { ago, clock, counted, cut, kindInWords, when } from "./words.js";

const SHOWN = { entries: 60, threads: 12, ofEachThread: 3 };
const LENGTH = { said: 4000, received: 600, tool: 400, glimpse: 240 };

/** One thread's transcript, or else a glimpse of each. @param {string} list @param {Thread | undefined} selected @param {Thread[]} threads @returns {Content} */
export function transcripts(list, selected, threads) {
  if (selected) return transcript(list, selected);
  const speakers = threads.filter((thread) => thread.turns > 0).toSorted((one, other) => rank(one) - rank(other) || numberOf(other.root) - numberOf(one.root));
  if (speakers.length === 0) return empty("No thread has had a turn.");
  const count = shown(list, SHOWN.threads);
  return [h("div.glimpses", {}, speakers.slice(0, count).map(glimpse)), rest(list, { count, total: speakers.length }, "thread")];
}

/** @param {Thread} thread @returns {number} */
const rank = ({ status }) => Number(status === "paused") + 2 * Number(status === "stopped");

/** @param {Thread} thread @returns {View} */
function glimpse(thread) {
  const { entries, isWhole, isLoaded, error } = feed("transcript", thread.id, SHOWN.ofEachThread);
  const latest = entries.slice(0, SHOWN.ofEachThread);
  // A long text has several entries, and its end alone would mislead.
  const isOnlyEnd = (!isWhole || entries.length > latest.length) && latest.at(-1)?.type === "said";
  return h("article", { key: thread.id },
    h("h3", {}, link(thread.id), statusOf(thread), h("span.quiet", {}, ago(now() - (lastActive(thread) ?? now()))), tabButton("Read all", "transcript", thread.id)),
    (error ?? !isLoaded) && h("p.quiet", {}, error ?? whyNotRead()),
    h("ol.transcript", {},
      isOnlyEnd && h("li.cut", {}, "… only the latest is shown here"),
      joined(latest).map((entry) => h("li", { key: entry.seq, class: entry.type }, h("time", {}, clock(entry.at)), h("p", {}, cut(summary(entry), LENGTH.glimpse)))),
    ),
  );
}

/** @param {string} list @param {Thread} thread @returns {Content} */
function transcript(list, thread) {
  const count = shown(list, SHOWN.entries);
  const { entries, isWhole, isLoaded, error } = feed("transcript", thread.id, count);
  const oldest = entries.at(-1);
  if (!oldest) return empty(error ?? (isLoaded ? "Its transcript is empty." : whyNotRead()));
  const turns = [...Map.groupBy(joined(entries), (entry) => entry.turn)];
  const earlier = numberOf(oldest.turn) - 1;
  return h("div.turns-said", {},
    error && h("p.warning", {}, error),
    turns.map(([turn, ofTurn]) => h("section", { key: turn },
      h("h3", {}, link(turn, `Turn ${numberOf(turn)}`), h("span.quiet", {}, `of ${Math.max(thread.turns, numberOf(turn))} · ${when(ofTurn[0]?.at ?? 0)}`)),
      !isWhole && turn === oldest.turn && h("p.rest", {},
        `Not shown: what came before this${earlier > 0 ? `, and ${counted(earlier, "earlier turn")}` : ""}.`, moreButton(list, entries.length, "Show earlier")),
      h("ol.transcript", {}, ofTurn.map((entry) => h("li", { key: entry.seq, class: entry.type }, h("time", {}, clock(entry.at)), h("div", {}, inFull(entry))))),
    )),
  );
}

/** Oldest first, with the entries of one long text as one. @param {Entry[]} entries newest first @returns {Entry[]} */
function joined(entries) {
  /** @type {Entry[]} */
  const whole = [];
  for (const entry of entries.toReversed()) {
    const last = whole.at(-1);
    const goesOn = entry.type === "said" && last?.type === "said" && last.turn === entry.turn;
    if (goesOn) last.text = `${last.text}${entry.text}`;
    else whole.push({ ...entry });
  }
  return whole;
}

/** @param {Entry} entry @returns {string} */
function summary(entry) {
  switch (entry.type) {
    case "received":
      return `${kindInWords(entry.mail.kind)} from ${nameOf(entry.mail.from)}: ${entry.mail.text}`;
    case "tool":
      return `${entry.call.title} (${entry.call.status})`;
    case "denied":
      return `Denied, because ${entry.cause}: ${entry.title}`;
    case "turn-ended":
      return entry.cause ? `The turn ended as ${entry.status}: ${entry.cause}` : "The turn completed.";
    case "said-after-turn":
      return `After its turn: ${entry.text}`;
    case "cut":
      return `Cut: ${counted(entry.reports, "report")} of ${counted(entry.bytes, "byte")} went over the turn's bounds, and were not stored.`;
    case "expired":
      return `Deleted after the retention period: its first ${counted(entry.turns, "turn")}.`;
    default:
      return entry.text.trim();
  }
}

/** @param {Entry} entry @returns {Content} */
function inFull(entry) {
  const part = `${entry.turn} ${entry.seq}`;
  if (entry.type === "received") {
    const { mail } = entry;
    return [h("p.quiet", {}, link(mail.id, kindInWords(mail.kind)), " from ", link(mail.from), entry.steered && ", while it ran"), excerpt(part, mail.text, LENGTH.received)];
  }
  if (entry.type === "tool") {
    const { call } = entry;
    return [
      h("p", {}, h("span.title", {}, call.title), call.status !== "reported" && badge(call.status)),
      call.arguments && call.arguments !== call.title && h("div.arguments", {}, excerpt(`${part} arguments`, call.arguments, LENGTH.tool)),
      call.result && h("div.result", {}, excerpt(`${part} result`, call.result, LENGTH.tool)),
    ];
  }
  return h("div", { class: "cause" in entry && entry.cause ? "warning" : "" }, excerpt(part, summary(entry), LENGTH.said));
}
