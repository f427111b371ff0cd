//! Reading from an error's wording how long to wait. ACP has no field for that.

use std::time::Duration;

use jiff::{
    SignedDuration, Timestamp, ToSpan, ZonedDateTime,
    civil::{Date, Time},
    tz::TimeZone,
};

use crate::domain::prefix;

/// No limit lasts longer than a month.
const LONGEST_WAIT: Duration = Duration::from_secs(32 * 24 * 3600);
/// A time that has passed by less than this is over. It does not mean tomorrow, or next year.
const JUST_PASSED: SignedDuration = SignedDuration::from_hours(1);
/// How much of what follows an opening can be part of the time.
const TIME_BYTES: usize = 100;
/// A number above this is a count of seconds since 1970, and no length of time.
const EPOCH_SECONDS: f64 = 1e9;

/// What comes before the time, as text or as the name of a field.
const OPENINGS: [&str; 5] = ["try again", "retry", "reset", "available again", "limit reached|"];
/// What can stand between the two. Some are the rest of a name such as `resetsAt`.
const FILLERS: [&str; 15] = [
    "ms",
    "afterms",
    "s",
    "in",
    "at",
    "after",
    "on",
    "about",
    "and",
    "delay",
    "seconds",
    "afterseconds",
    "sat",
    "safter",
    "time",
];
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Reads "try again in 1h 30m", "resets 3pm (Europe/Paris)", "retry after 20" and the like. A time
/// of day with no zone is in that of `now`.
pub(super) fn stated_in(message: &str, now: &ZonedDateTime) -> Option<Duration> {
    // Only ASCII, so that an offset in one is the same in the other.
    let lower = message.to_ascii_lowercase();
    let openings = OPENINGS.iter().flat_map(|opening| lower.match_indices(opening));
    let mut after = openings.map(|(at, opening)| &message[at + opening.len()..]);
    after.find_map(|text| read(text, now)).map(|wait| wait.min(LONGEST_WAIT))
}

/// The wait until a time that is given in seconds or milliseconds since 1970, unless it has passed.
pub(super) fn until_epoch(number: f64, now: &ZonedDateTime) -> Option<Duration> {
    let seconds = if number > 1000.0 * EPOCH_SECONDS { number / 1000.0 } else { number };
    until(Timestamp::from_second(seconds.ceil() as i64).ok()?, now)
}

fn until(end: Timestamp, now: &ZonedDateTime) -> Option<Duration> {
    let wait = Duration::try_from(end.duration_since(now.timestamp())).ok()?;
    Some(wait.min(LONGEST_WAIT))
}

fn read(text: &str, now: &ZonedDateTime) -> Option<Duration> {
    let text = prefix(text, TIME_BYTES);
    let words = words(text);
    let mut words: Vec<_> = words.iter().map(String::as_str).collect();
    // As in `retry-after-ms: 250`.
    let is_in_millis = matches!(words[..], ["afterms", ..] | ["after", "ms", ..]);
    let fillers = words.iter().take_while(|word| FILLERS.contains(word)).count();
    words.drain(..fillers);

    let first = *words.first()?;
    if first.len() == 4
        && let Some(end) = timestamp(text)
    {
        return until(end, now);
    }
    let zone = zone_named_in(text).unwrap_or_else(|| now.time_zone().clone());
    if let Some(end) = time_of_day(&words, &now.with_time_zone(zone)) {
        return until(end, now);
    }
    match (length(&words), first.parse::<f64>().ok()) {
        (Some(length), _) => Some(length),
        (None, Some(number)) if number > EPOCH_SECONDS => until_epoch(number, now),
        // A bare number is in seconds, but in "retry 3 of 5" it is a count.
        (None, Some(number)) if fillers > 0 => {
            Duration::try_from_secs_f64(if is_in_millis { number / 1000.0 } else { number }).ok()
        }
        (None, _) => None,
    }
}

/// The runs of digits and of letters, in lower case. "1h30m" and "3:41PM" have four and two.
fn words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut chars = text.chars().peekable();
    while let Some(first) = chars.next() {
        let mut word = String::from(first);
        if first.is_ascii_digit() {
            word.extend(std::iter::from_fn(|| {
                chars.next_if(|c| matches!(c, '0'..='9' | '.' | ':'))
            }));
            words.push(word.trim_end_matches(['.', ':']).to_owned());
        } else if first.is_ascii_alphabetic() {
            word.extend(std::iter::from_fn(|| chars.next_if(char::is_ascii_alphabetic)));
            words.push(word.to_ascii_lowercase());
        }
    }
    words
}

/// Adds up "2 days, 3 hours and 5 minutes".
fn length(words: &[&str]) -> Option<Duration> {
    let words: Vec<_> = words.iter().filter(|word| **word != "and").collect();
    let parts = words.chunks_exact(2).map_while(|pair| {
        let number = if matches!(*pair[0], "a" | "an") { 1.0 } else { pair[0].parse().ok()? };
        let unit = match *pair[1] {
            "ms" | "millisecond" | "milliseconds" => 0.001,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            "week" | "weeks" => 604_800.0,
            _ => return None,
        };
        Some(number * unit)
    });
    Duration::try_from_secs_f64(parts.reduce(|sum, part| sum + part)?).ok()
}

/// A time such as `2027-01-05T15:41:00Z`, at the first digit.
fn timestamp(text: &str) -> Option<Timestamp> {
    let text = &text[text.find(|c: char| c.is_ascii_digit())?..];
    text.split([' ', '"', ',', ')']).next()?.trim_end_matches('.').parse().ok()
}

/// Claude puts the zone in brackets.
fn zone_named_in(text: &str) -> Option<TimeZone> {
    if let Some((_, rest)) = text.split_once('(') {
        return TimeZone::get(rest.split_once(')')?.0).ok();
    }
    text.contains(" UTC").then_some(TimeZone::UTC)
}

/// Reads "3:41 PM", "15:41", "3pm", and those after "tomorrow" or a date such as "Jan 5th, 2027".
fn time_of_day(words: &[&str], now: &ZonedDateTime) -> Option<Timestamp> {
    let words: Vec<_> = words
        .iter()
        .copied()
        .filter(|word| !["at", "st", "nd", "rd", "th"].contains(word))
        .collect();
    let month = MONTHS.iter().position(|month| words.first().is_some_and(|w| w.starts_with(month)));
    let (date, next, clock) = match (month, &words[..]) {
        (Some(month), [_, day, rest @ ..]) => {
            let year =
                rest.first().filter(|word| word.len() == 4).and_then(|word| word.parse().ok());
            let date = Date::new(year.unwrap_or(now.year()), month as i8 + 1, day.parse().ok()?);
            let clock = clock(&rest[usize::from(year.is_some())..]).unwrap_or(Time::midnight());
            (date.ok()?, year.is_none().then(|| 1.year()), clock)
        }
        (None, ["tomorrow", rest @ ..]) => (now.date().tomorrow().ok()?, None, clock(rest)?),
        (_, words) => (now.date(), Some(1.day()), clock(words)?),
    };
    let mut end = date.to_datetime(clock).to_zoned_datetime(now.time_zone().clone()).ok()?;
    if let Some(next) = next
        && now.duration_since(&end) > JUST_PASSED
    {
        end = end.checked_add(next).ok()?;
    }
    Some(end.timestamp())
}

fn clock(words: &[&str]) -> Option<Time> {
    let mut parts = words.first()?.split(':');
    let (hour, minute): (i8, _) = (parts.next()?.parse().ok()?, parts.next());
    let hour = match (words.get(1).copied(), minute) {
        (Some("am"), _) => hour % 12,
        (Some("pm"), _) => hour % 12 + 12,
        (_, Some(_)) => hour,
        (_, None) => return None,
    };
    Time::new(hour, minute.unwrap_or("0").parse().ok()?, 0, 0).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_state_a_wait_is_read() {
        let now: ZonedDateTime = "2026-12-27T14:00:00+01:00[+01:00]".parse().unwrap();
        let (minute, hour, day) = (60.0, 3600.0, 86_400.0);
        for (message, seconds) in [
            ("Please retry in 12.5s.", Some(12.5)),
            ("Try again in 250ms", Some(0.25)),
            ("try again in 2 hours.", Some(2.0 * hour)),
            ("try again in an hour", Some(hour)),
            ("Try again in 1h 30m", Some(1.5 * hour)),
            ("Your quota will reset after 1h2m3s.", Some(hour + 123.0)),
            ("try again in 2 days, 3 hours and 5 minutes", Some(2.0 * day + 3.0 * hour + 300.0)),
            ("Retry-After: 20", Some(20.0)),
            (r#"{"retryAfter":20}"#, Some(20.0)),
            (r#"{"retryAfterMs":1500}"#, Some(1.5)),
            (r#"{"retryDelay":"34s"}"#, Some(34.0)),
            (r#"{"resets_in_seconds":90}"#, Some(90.0)),
            (r#"{"resetsAt":1798380000}"#, Some(hour)),
            ("usage limit reached|1798380000", Some(hour)),
            ("or try again at 3:41 PM.", Some(hour + 41.0 * minute)),
            ("try again at 15:41", Some(hour + 41.0 * minute)),
            ("try again at 12:30\u{202f}AM", Some(10.5 * hour)),
            ("try again tomorrow at 3pm", Some(day + hour)),
            ("try again at Dec 30th, 2026 2:00 PM.", Some(3.0 * day)),
            ("You've hit your limit · resets 3pm (UTC)", Some(2.0 * hour)),
            ("resets Jan 2, 1pm (UTC)", Some(6.0 * day)),
            ("resets at 2026-12-27T13:30:00Z.", Some(30.0 * minute)),
            ("exceeded retry limit; try again in 5s", Some(5.0)),
            ("try again in 9000 days", Some(32.0 * day)),
            // The agent leaves out the seconds, so a retry can come a little early.
            ("try again at 1:59 PM", None),
            ("retry 3 of 5 failed", None),
            ("Try again later.", None),
            ("try again at 99:99 or on Feb 31", None),
        ] {
            assert_eq!(stated_in(message, &now), seconds.map(Duration::from_secs_f64), "{message}");
        }
    }
}
