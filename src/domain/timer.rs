//! Timers: reminders, and prompts that recur.

use std::time::Duration;

use croner::Cron;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, ItemId, Result, ThreadId, TimerId, Timestamp, excerpt};

/// A reminder or a recurring prompt that waits for its time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Timer {
    /// The timer.
    pub id: TimerId,
    /// The thread that gets its item.
    pub thread: ThreadId,
    /// That item's text.
    pub text: String,
    /// When it next fires. That is past if its thread is paused, or its last request is still open.
    pub due_at: Timestamp,
    /// When it recurs. A reminder has none.
    pub schedule: Option<Schedule>,
    /// The latest request that it has made.
    pub last_request: Option<ItemId>,
}

/// When a prompt recurs. It has either `every_s` or `cron`.
///
/// ```
/// use teamwake::Schedule;
///
/// let hourly = Schedule::every(std::time::Duration::from_secs(3600));
/// let on_weekdays = Schedule::cron("0 9 * * MON-FRI").time_zone("Europe/Oslo");
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct Schedule {
    /// The seconds from one time to the next, and until the first. At least 1.
    pub every_s: Option<f64>,
    /// A cron expression: perhaps the second, and then minute, hour, day of the month, month and day
    /// of the week.
    pub cron: Option<String>,
    /// The zone of `cron`, such as `Europe/Oslo`. The default is UTC.
    pub time_zone: Option<String>,
}

impl Schedule {
    /// Once in each period, from now.
    pub fn every(period: Duration) -> Self {
        Self { every_s: Some(period.as_secs_f64()), ..Self::default() }
    }

    /// At the times that a cron expression names.
    pub fn cron(expression: impl Into<String>) -> Self {
        Self { cron: Some(expression.into()), ..Self::default() }
    }

    /// Sets the zone of the cron expression.
    pub fn time_zone(self, name: impl Into<String>) -> Self {
        Self { time_zone: Some(name.into()), ..self }
    }

    /// Refuses what [`Thread::schedule`](crate::Thread::schedule) would refuse at any time.
    pub fn validate(&self) -> Result<()> {
        self.next(Timestamp(0), Timestamp(0)).map(drop)
    }

    /// The first of its times after `now`. Periods are counted from `last`, so they do not drift.
    pub(crate) fn next(&self, last: Timestamp, now: Timestamp) -> Result<Timestamp> {
        let next = match self {
            Self { every_s: Some(seconds), cron: None, time_zone: None } => {
                next_period(*seconds, last, now)
            }
            Self { every_s: None, cron: Some(cron), time_zone } => {
                next_match(cron, time_zone.as_deref(), now)
            }
            _ => Err("give either a period, or a cron expression and perhaps its zone".into()),
        };
        next.map_err(|cause| Error::InvalidArgument(format!("the schedule is of no use: {cause}")))
    }
}

fn next_period(seconds: f64, last: Timestamp, now: Timestamp) -> Result<Timestamp, String> {
    let period = Duration::try_from_secs_f64(seconds).ok().filter(|_| seconds >= 1.0);
    let period = period.ok_or("its period must be at least 1 second")?;
    let into_period = now.since(last).as_millis() % period.as_millis();
    Ok(now + (period - Duration::from_millis(into_period as u64)))
}

fn next_match(expression: &str, zone: Option<&str>, now: Timestamp) -> Result<Timestamp, String> {
    let about = |error: &dyn ToString| {
        format!("the cron expression {:?}: {}", excerpt(expression), excerpt(&error.to_string()))
    };
    let cron: Cron = expression.parse().map_err(|error| about(&error))?;
    let zone = match zone {
        Some(name) => TimeZone::get(name).map_err(|_| {
            format!("this machine knows no time zone {:?}, such as Europe/Oslo", excerpt(name))
        })?,
        None => TimeZone::UTC,
    };
    let now = jiff::Timestamp::from_second((now.0 / 1000) as i64).map_err(|error| about(&error))?;
    let next = cron.find_next_occurrence(&now.to_zoned_datetime(zone), false);
    Ok(Timestamp(next.map_err(|error| about(&error))?.timestamp().as_millisecond() as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: &str) -> Timestamp {
        Timestamp(time.parse::<jiff::Timestamp>().unwrap().as_millisecond() as u64)
    }

    #[test]
    fn a_period_keeps_its_beat_however_late_it_fires() {
        let (hourly, last) = (Schedule::every(Duration::from_secs(3600)), at("2026-01-01T10:15Z"));
        assert_eq!(hourly.next(last, last), Ok(at("2026-01-01T11:15Z")));
        assert_eq!(hourly.next(last, at("2026-01-03T07:20Z")), Ok(at("2026-01-03T08:15Z")));
    }

    #[test]
    fn cron_goes_by_the_zones_clock_across_a_change_of_it() {
        let mornings = Schedule::cron("0 9 * * *").time_zone("Europe/Oslo");
        let next = |now| mornings.next(at(now), at(now));
        assert_eq!(next("2026-03-28T07:59:59.9Z"), Ok(at("2026-03-28T08:00Z")));
        assert_eq!(next("2026-03-28T08:00:00.2Z"), Ok(at("2026-03-29T07:00Z")));
    }

    #[test]
    fn a_schedule_that_has_no_next_time_is_refused_with_the_cause() {
        for (schedule, cause) in [
            (Schedule::default(), "give either"),
            (Schedule::every(Duration::from_millis(10)), "at least 1 second"),
            (Schedule { every_s: Some(f64::NAN), ..Schedule::default() }, "at least 1 second"),
            (Schedule::cron("daily"), "the cron expression \"daily\""),
            (Schedule::cron("0 0 30 2 *"), "the cron expression"),
            (Schedule::cron("0 9 * * *").time_zone("Mars/Base"), "no time zone \"Mars/Base\""),
        ] {
            let refusal = schedule.validate().unwrap_err().to_string();
            assert!(refusal.contains(cause), "{refusal}");
        }
    }
}
