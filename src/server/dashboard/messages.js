// The items of some inboxes, newest first, each with what became of it.

import { h } from "./dom.js";
import { latestOf } from "./feed.js";
import { owner, threadsWhere } from "./model.js";
import { badge, button, empty, link, moreButton, rest, shown } from "./parts.js";
import { explanation } from "./records.js";
import { setOpened, view } from "./view.js";
import { counted, cut, kindInWords, when } from "./words.js";

const SHOWN = 40;
const SEARCHED = 200;

/** @param {string} list @param {string[]} threads @param {Thread | undefined} selected @returns {Content} */
export function messages(list, threads, selected) {
  const isSent = view.opened.sent ?? false;
  return [
    selected && h("div.switch", { role: "group" },
      button("Received", () => setOpened("sent", false), { "aria-pressed": !isSent }),
      button("Sent", () => setOpened("sent", true), { "aria-pressed": isSent }),
    ),
    selected && isSent ? sent(`${list} sent`, selected) : received(list, threads),
  ];
}

/** @param {string} list @param {string[]} threads @returns {Content} */
function received(list, threads) {
  const latest = latestOf("items", threads, shown(list, SHOWN));
  if (latest.count === 0) return empty(latest.status ?? "No message is stored here.");
  return [latest.status && empty(latest.status), h("ol.messages", {}, latest.entries.map(row)), rest(list, latest, "item")];
}

/** An item is stored with its recipient, so this searches the inboxes that the sender can reach. @param {string} list @param {Thread} sender @returns {Content} */
function sent(list, sender) {
  const reachable = threadsWhere(({ id, parent, team }) => id === sender.parent || parent === sender.id || (team && team === sender.team));
  const { entries, count, total, isWhole, status } = latestOf("items", reachable.map(({ id }) => id), shown(list, SEARCHED));
  const own = entries.filter((item) => item.from === sender.id);
  return [
    status && empty(status),
    own.length > 0 ? h("ol.messages", {}, own.map(row)) : !status && empty("Nothing that it sent was found."),
    count < total && h("p.rest", {},
      `Searched the latest ${count} of the ${counted(total, "item")} around it.`,
      isWhole ? " The others have expired or been purged." : moreButton(list, count, "Search more"),
    ),
  ];
}

/** @param {Item} item @returns {View} */
function row({ id, from, kind, text, state, admitted_at: at }) {
  const neededNoTurn = state === "covered" || state === "dropped";
  return h("li", { key: id },
    h("time.quiet", {}, when(at)),
    h("span.route", {}, link(from), h("span.quiet", {}, " → "), link(owner(id))),
    h("span.kind.quiet", {}, kindInWords(kind)),
    h("span.body", {}, link(id, cut(text, 200) || "(empty)")),
    badge(state),
    neededNoTurn && h("span.why.quiet", {}, explanation(id)),
  );
}
