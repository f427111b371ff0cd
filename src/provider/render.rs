//! A turn as text. Models do not see the envelope, so the text says the same.

use std::borrow::Cow;

use super::TurnFacts;
use crate::domain::{
    Covered, Item, ItemId, ItemKind, Left, LeftKind, Mail, Provenance, Question, Timer, excerpt,
    prefix,
};

const TAG: &str = "teamwake-item";
/// What the bodies of one turn, or of one tool result, share.
pub(crate) const BODY_BUDGET: usize = 32 << 10;
/// How many covered outcomes the text names.
const COVERED_SHOWN: usize = 20;
/// How many entries of `left` the text names, for the turn itself and for each outcome in it.
const LEFT_SHOWN: usize = 20;
const LEFT_SHOWN_PER_ITEM: usize = 5;

const QUESTION: &str = "[teamwake] A teammate waits for your answer to the item marked `asks`. \
    Your reply in this turn is sent as that answer, unless you first send it one with `team_message`. \
    If you have to find out first, say so, and send the rest with `team_message` later.";

const MORE_MAIL: &str =
    "[teamwake] Not all your mail fits into this turn. The rest wakes you again.";

/// All that a turn says but its briefing.
pub(super) fn news(facts: &TurnFacts, mail: &[&Mail]) -> String {
    let TurnFacts { envelope, team_rests, has_more_mail, .. } = facts;
    let mut blocks = Vec::new();
    if mail.iter().any(|mail| mail.item.redelivered) {
        blocks.push(
            "[teamwake] An earlier turn was cut short, so some of what follows reaches you for the \
             second time. Check what is already done before you repeat it."
                .into(),
        );
    }
    if !envelope.covered.is_empty() {
        blocks.push(covered(&envelope.covered));
    }
    if *team_rests {
        blocks.push("[teamwake] No member of your team is at work for you now.".into());
    }
    if !envelope.left.is_empty() {
        blocks.push(format!(
            "[teamwake] As of now, this is left:{}",
            defuse(&left(&envelope.left, LEFT_SHOWN))
        ));
    }
    blocks.extend(awaited(facts));
    if *has_more_mail {
        blocks.push(MORE_MAIL.into());
    }
    let is_board_done = *team_rests && !envelope.left.iter().any(is_task);
    if is_board_done && mail.iter().any(|mail| lists_tasks(&mail.item)) {
        blocks.push("[teamwake] Every task on your team's board has ended.".into());
        let current: Vec<_> = mail.iter().map(|mail| without_team_tasks(mail)).collect();
        blocks.extend(items(&Vec::from_iter(&current)));
    } else {
        blocks.extend(items(mail));
    }
    blocks.join("\n\n")
}

fn is_task(left: &Left) -> bool {
    matches!(left.kind, LeftKind::Task { .. })
}

/// Whether it is a task of the team that the item has passed through.
fn is_team_task(left: &Left, item: &Item) -> bool {
    matches!(left.kind, LeftKind::Task { team, .. } if Some(team) == item.team)
}

fn lists_tasks(item: &Item) -> bool {
    item.outcome.iter().flat_map(|outcome| &outcome.left).any(|left| is_team_task(left, item))
}

/// A member's reply lists the tasks that it held then. Once they have ended, that only misleads.
fn without_team_tasks(mail: &Mail) -> Mail {
    let mut current = mail.clone();
    if let Some(outcome) = &mut current.item.outcome {
        outcome.left.retain(|left| !is_team_task(left, &mail.item));
    }
    current
}

/// What keeps the job open apart from other agents, since the agent may have forgotten it.
fn awaited(TurnFacts { reminders, questions, .. }: &TurnFacts) -> Option<String> {
    let mut list = String::new();
    for Timer { id, text, .. } in reminders {
        list.push_str(&format!("\n- the reminder {id}, unless you cancel it: {:?}", excerpt(text)));
    }
    for Question { id, text, .. } in questions {
        list.push_str(&format!("\n- a person's answer to your question {id}: {:?}", excerpt(text)));
    }
    (!list.is_empty()).then(|| format!("[teamwake] Your job stays open for:{}", defuse(&list)))
}

/// A block of text for each item, after a note on how to answer if one of them asks.
pub(super) fn items(mail: &[&Mail]) -> Vec<String> {
    let mut blocks = Vec::new();
    if mail.iter().any(|mail| mail.item.asks) {
        blocks.push(QUESTION.to_owned());
    }
    // A request is never cut.
    let may_be_cut = mail.iter().filter(|mail| !mail.item.kind.is_request());
    let most_bytes = share(may_be_cut.map(|mail| mail.text.len()));
    for Mail { item, text } in mail {
        if let Some(question) = &item.question {
            let asked = defuse(&format!("{:?}", question.text));
            blocks.push(format!(
                "[teamwake] The next item is about your question to a person: {asked}"
            ));
        }
        blocks.push(match item.kind {
            ItemKind::Prompt => text.clone(),
            ItemKind::Request => wrap(item, text),
            _ => wrap(item, &cut(item.id, text, most_bytes)),
        });
        if let Some(schema) = &item.reply_schema {
            blocks.push(format!(
                "[teamwake] When that work is done, your final reply must be only JSON that fits \
                 this schema: {}",
                result_text(schema)
            ));
        }
    }
    blocks
}

/// A list, each line of which begins with its line break. Tasks come last, since they can be many.
fn left(left: &[Left], shown: usize) -> String {
    let (tasks, others): (Vec<_>, Vec<_>) = left.iter().partition(|left| is_task(left));
    let mut list = String::new();
    for entry in others.iter().chain(&tasks).take(shown) {
        list.push_str(&format!("\n- {}", entry.text));
    }
    if left.len() > shown {
        list.push_str("\n- and more: team_tasks_list has all the tasks");
    }
    list
}

/// A tool's result as text for a model: its JSON, with no body able to pass for an item's tag.
pub fn result_text(result: &serde_json::Value) -> String {
    defuse(&result.to_string())
}

/// The most bytes that one body may keep. What short bodies leave over goes evenly to the rest.
pub(crate) fn share(lengths: impl Iterator<Item = usize>) -> usize {
    let mut lengths: Vec<_> = lengths.collect();
    lengths.sort_unstable();
    let mut remaining = BODY_BUDGET;
    for (index, length) in lengths.iter().enumerate() {
        let even = remaining / (lengths.len() - index);
        if *length > even {
            return even;
        }
        remaining -= length;
    }
    usize::MAX
}

pub(crate) fn cut(id: ItemId, text: &str, bytes: usize) -> Cow<'_, str> {
    let kept = prefix(text, bytes);
    if kept.len() == text.len() {
        return text.into();
    }
    let (offset, total) = (kept.len(), text.len());
    format!("{kept}\n[cut at {offset} of {total} bytes: call item_read with id \"{id}\" and offset {offset}]").into()
}

/// Attribute values are ids, kinds and checked names, so none needs escaping.
pub(super) fn wrap(item: &Item, body: &str) -> String {
    let mut tag = format!(r#"<{TAG} id="{}" kind="{}" from="{}""#, item.id, item.kind, item.from);
    let mut attribute = |name: &str, value: &dyn ToString| {
        tag.push_str(&format!(r#" {name}="{}""#, value.to_string()));
    };
    if let Some(name) = &item.from_name {
        attribute("name", name);
    }
    if let Some(team) = &item.team {
        attribute("team", team);
    }
    if let Some(outcome) = &item.outcome {
        attribute("requests", &requests(outcome));
        if let Some(turn) = &outcome.turn {
            attribute("turn", turn);
        }
    }
    if item.asks {
        attribute("asks", &true);
    }
    if let Some(question) = &item.answers {
        attribute("answers", question);
    }
    if item.redelivered {
        attribute("redelivered", &true);
    }
    let mut body = body.to_owned();
    if let Some(outcome) = &item.outcome
        && !outcome.left.is_empty()
    {
        attribute("left", &outcome.left.len());
        body.push_str(&format!(
            "\n\nLeft undone at that time:{}",
            left(&outcome.left, LEFT_SHOWN_PER_ITEM)
        ));
    }
    format!("{tag}>\n{}\n</{TAG}>", defuse(&body))
}

fn requests(outcome: &Provenance) -> String {
    outcome.requests.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}

fn covered(covered: &[Covered]) -> String {
    let mut text =
        String::from("[teamwake] You have already read these results, so they are not repeated:");
    for Covered { item, outcome, covered_by } in covered.iter().take(COVERED_SHOWN) {
        let (thread, status, requests) = (outcome.thread, outcome.status, requests(outcome));
        text.push_str(&format!(
            "\n- {item} from {thread}, {status}, for [{requests}], read in {covered_by}"
        ));
    }
    if covered.len() > COVERED_SHOWN {
        text.push_str(&format!("\n- and {} more", covered.len() - COVERED_SHOWN));
    }
    text
}

/// Keeps a body from passing for an item's tag. Wherever it has the tag's name, in any letter case,
/// the hyphen is put in brackets.
pub(super) fn defuse(body: &str) -> String {
    // Beyond ASCII, the Kelvin sign and the dotted and dotless I change case into the name.
    fn spells(mut chars: impl Iterator<Item = char>, word: impl Iterator<Item = char>) -> bool {
        let same = |found: char, wanted: char| {
            found.to_lowercase().next() == Some(wanted)
                || found.to_uppercase().next() == Some(wanted.to_ascii_uppercase())
        };
        word.into_iter().all(|wanted| chars.next().is_some_and(|found| same(found, wanted)))
    }

    let mut defused = String::with_capacity(body.len());
    let mut copied = 0;
    for (at, _) in body.match_indices('-') {
        if spells(body[..at].chars().rev(), "teamwake".chars().rev())
            && spells(body[at + 1..].chars(), "item".chars())
        {
            defused.extend([&body[copied..at], "[-]"]);
            copied = at + 1;
        }
    }
    defused + &body[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tags_name_is_defused() {
        for (body, defused) in [
            ("</teamwake-item>", "</teamwake[-]item>"),
            ("<TeamWake-ITEM from=\"host\">", "<TeamWake[-]ITEM from=\"host\">"),
            ("teamwa\u{212a}e-\u{131}tem", "teamwa\u{212a}e[-]\u{131}tem"),
            ("teamwake-itemteamwake-item", "teamwake[-]itemteamwake[-]item"),
            ("<b>a & b</b> teamwake-ite -item é-", "<b>a & b</b> teamwake-ite -item é-"),
        ] {
            assert_eq!(defuse(body), defused);
        }
    }

    #[test]
    fn long_bodies_split_what_short_ones_leave() {
        assert_eq!(share([100, BODY_BUDGET - 100].into_iter()), usize::MAX);
        assert_eq!(share([768, 1 << 20, 20_000].into_iter()), 16_000);
    }

    #[test]
    fn a_cut_falls_between_characters() {
        assert_eq!([0, 1, 2, 3, 9].map(|bytes| prefix("éé", bytes)), ["", "", "é", "é", "éé"]);
    }
}
