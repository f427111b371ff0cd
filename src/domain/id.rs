//! Ids. They are opaque strings outside the crate and numbers inside it.
//!
//! An item's or a turn's id contains its thread's, so one key finds it and no index is needed.

use std::{borrow::Cow, fmt, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Error, excerpt};

/// Parses a number as `Display` prints it, so that each id has exactly one spelling.
fn number(digits: &str) -> Option<u64> {
    if digits.starts_with(['0', '+']) {
        return None;
    }
    digits.parse().ok()
}

/// Quicker than `write!`, which matters because every record has several ids.
fn write_number(f: &mut fmt::Formatter<'_>, prefix: &str, number: u64) -> fmt::Result {
    f.write_str(prefix)?;
    f.write_str(itoa::Buffer::new().format(number))
}

/// Makes an id a string in JSON. `$numbers` is the pattern of what follows its prefix.
macro_rules! string_form {
    ($name:ident, $what:literal, $prefix:literal, $numbers:literal) => {
        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                text.strip_prefix($prefix).and_then(Self::parse).ok_or_else(|| {
                    let (text, what, prefix) = (excerpt(text), $what, $prefix);
                    Error::InvalidArgument(format!(
                        "{text:?} is not {what} id; those start with `{prefix}`"
                    ))
                })
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": "string", "pattern": concat!("^", $prefix, $numbers, "$") })
            }
        }
    };
}

macro_rules! counted_id {
    ($(#[$doc:meta])* $name:ident, $what:literal, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub(crate) u64);

        impl $name {
            fn parse(rest: &str) -> Option<Self> {
                number(rest).map(Self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write_number(f, $prefix, self.0)
            }
        }

        string_form!($name, $what, $prefix, "[1-9][0-9]*");
    };
}

macro_rules! per_thread_id {
    ($(#[$doc:meta])* $name:ident, $what:literal, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name {
            pub(crate) thread: ThreadId,
            pub(crate) seq: u64,
        }

        impl $name {
            /// The thread that it belongs to.
            pub fn thread(self) -> ThreadId {
                self.thread
            }

            fn parse(rest: &str) -> Option<Self> {
                let (thread, seq) = rest.split_once('_')?;
                Some(Self { thread: ThreadId::parse(thread)?, seq: number(seq)? })
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write_number(f, $prefix, self.thread.0)?;
                write_number(f, "_", self.seq)
            }
        }

        string_form!($name, $what, $prefix, "[1-9][0-9]*_[1-9][0-9]*");
    };
}

counted_id! {
    /// Identifies a thread. A team member is a thread too.
    ThreadId, "a thread", "th_"
}
counted_id! {
    /// Identifies a team.
    TeamId, "a team", "tm_"
}
counted_id! {
    /// Identifies a task on a team's board.
    TaskId, "a task", "task_"
}
per_thread_id! {
    /// Identifies an item in an inbox. A request's id is the id of its item.
    ItemId, "an item", "it_"
}
per_thread_id! {
    /// Identifies one run of a provider. A retry is a new turn.
    TurnId, "a turn", "tn_"
}

per_thread_id! {
    /// Identifies a request for permission.
    ApprovalId, "an approval", "ap_"
}
per_thread_id! {
    /// Identifies a question to a person.
    QuestionId, "a question", "qu_"
}
per_thread_id! {
    /// Identifies a reminder or a recurring prompt.
    TimerId, "a timer", "ti_"
}

impl ThreadId {
    pub(crate) fn item(self, seq: u64) -> ItemId {
        ItemId { thread: self, seq }
    }

    pub(crate) fn turn(self, seq: u64) -> TurnId {
        TurnId { thread: self, seq }
    }

    /// The request that a spawned thread starts with.
    pub(crate) fn spawn_request(self) -> ItemId {
        self.item(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_has_one_spelling() {
        assert_eq!("it_7_12".parse::<ItemId>().unwrap(), ThreadId(7).item(12));
        assert_eq!(ThreadId(7).item(12).to_string(), "it_7_12");
        for wrong in ["", "it_7", "it_07_1", "it_+7_1", "it_7_1 ", "tn_7_1", "it_7_1_1", "it_é_1"]
        {
            assert!(wrong.parse::<ItemId>().is_err(), "{wrong}");
        }
    }
}
