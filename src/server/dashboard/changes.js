// Members' work that has not reached their lead's directory: where it is, its diff, and merging it.

import * as actions from "./actions.js";
import { h } from "./dom.js";
import { model } from "./model.js";
import { button, diffLines, empty, link, rest, shown, statusOf, tabButton } from "./parts.js";
import { outdateRecords, record } from "./records.js";
import { choose } from "./view.js";
import { counted, some } from "./words.js";

const DIFF = "/v1/teams/{id}/members/{name}/diff";
const SHOWN = { members: 20, lines: 500 };

/** @param {Thread} member @returns {boolean} */
export const hasWorkLeft = (member) => Boolean(member.kept ?? member.unmerged);

/** Whether an archived team has worktrees that no cleanup has looked at. @param {Team} team @param {Thread[]} members @returns {boolean} */
export const needsCleanup = (team, members) => team.status === "archived" && members.some((member) => member.worktree && !member.cleaned_up);

/** @param {Thread} member @returns {View} */
const mergeButton = (member) => button("Merge", () => actions.merge(member), { key: "merge" });

/** @param {Thread} member @returns {Content} */
export const workButtons = (member) => member.unmerged && h("span.actions", {}, tabButton("Diff", "changes", member.id), mergeButton(member));

/** @param {Thread} member @returns {View} */
export const keptWork = (member) => h("div.work", { key: member.id },
  h("div.top", {}, h("p", {}, link(member.id), filesOf(member)), workButtons(member)),
  whereAndWhy(member),
);

/** @param {Thread} member @returns {Content} */
const filesOf = ({ unmerged }) => unmerged && unmerged.files.length > 0 && ` has not merged ${some(unmerged.files, unmerged.more)}`;

/** @param {Thread} member @returns {Content} */
function whereAndWhy({ kept, unmerged, worktree }) {
  const path = (kept ?? unmerged)?.path;
  return [
    kept && h("p.quiet", {}, `Cleanup kept it, because ${kept.reason}.`),
    unmerged?.doubt && h("p.warning", {}, `Its worktree was not inspected: ${unmerged.doubt}`),
    // While the worktree is there, the work may be uncommitted and the branch empty.
    h("p.quiet", {}, path ? "In " : "On the branch ", h("span.path", {}, path ?? worktree?.branch)),
  ];
}

/** @param {string} list @param {Thread[]} threads @param {Thread | undefined} selected @returns {Content} */
export function changes(list, threads, selected) {
  const others = threads.filter((thread) => thread !== selected && hasWorkLeft(thread)).toReversed();
  const hasWorktree = selected?.worktree && (hasWorkLeft(selected) || !selected.cleaned_up);
  if (!hasWorktree && others.length === 0) return empty("No member here has work that is not merged.");
  const count = shown(list, SHOWN.members);
  return h("div.changes", {}, hasWorktree && ofMember(selected), others.slice(0, count).map(keptWork), rest(list, { count, total: others.length }, "member"));
}

/** @param {Thread} member @returns {View} */
function ofMember(member) {
  const team = model.teams.get(member.team ?? "");
  const { value: diff, error } = record(DIFF, [member.team ?? "", member.id]);
  const lookAgain = () => {
    outdateRecords((route) => route === DIFF);
    choose({});
  };
  return h("div.work", { key: "selected" },
    h("div.top", {},
      h("p", {}, link(member.id), team && [" of ", link(team.id, team.name)], " ", statusOf(member)),
      h("span.actions", {}, button("Look again", lookAgain), Boolean(diff?.files.length) && mergeButton(member)),
    ),
    hasWorkLeft(member) && whereAndWhy(member),
    error && h("p.warning", {}, error),
    diff ? ofDiff(`diff ${member.id}`, diff) : !error && empty("Reading…"),
  );
}

/** @param {string} list @param {Schemas["Diff"]} diff @returns {Content} */
function ofDiff(list, { text, cut, files, conflicts, skipped }) {
  const lines = text.trimEnd().split("\n");
  const count = shown(list, SHOWN.lines);
  return [
    conflicts.length > 0 && h("p.warning", {}, `A merge would be refused, for conflicts in ${some(conflicts)}. These are its own changes.`),
    skipped.length > 0 && h("p.warning", {}, `A merge would not bring ${some(skipped.map(({ path, reason }) => `${path} (${reason})`))}.`),
    cut > 0 && h("p.warning", {}, `This diff is cut: it lacks ${counted(cut, "byte")}, and a mark shows each place.`),
    h("p.quiet", {}, files.length > 0 ? `${counted(files.length, "file")}: ${some(files)}` : "There is nothing to merge."),
    text && h("pre.diff", {}, diffLines(lines.slice(0, count).join("\n"))),
    rest(list, { count, total: lines.length }, "line"),
  ];
}
