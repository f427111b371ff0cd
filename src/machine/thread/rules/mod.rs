//! The rules that connect a thread's parts and roles. They hold no state of their own.
//!
//! In the order of a request's life:
//!
//! | File | Decides |
//! | --- | --- |
//! | [`input`] | Which part or rule each letter goes to |
//! | [`admit`] | Whether an item gets into the inbox |
//! | [`start_turn`] | When a turn starts, and with which items |
//! | [`running_turn`] | What a running turn's reports and deadlines lead to |
//! | [`end_turn`] | What a turn's end does to its items |
//! | [`work`] | When the work is over |
//! | [`checks`] | Whether it then counts as done |
//! | [`outcome`] | What the requests then end with. Every request ends there |
//!
//! What a turn can do on the way is in [`spawn`], [`teams`], [`questions`], [`covering`] and
//! [`steering`]. What can hold it up or end it is in [`budget`], [`control`] and [`stop`]. What
//! its agent does between turns is in [`session`], and what wakes it at a set time in [`timers`].
//! How a thread that cannot be woken differs is in [`external`], and one that runs on another machine
//! in [`workers`].

mod admit;
mod budget;
mod checks;
mod control;
mod covering;
mod end_turn;
mod external;
mod input;
mod outcome;
mod questions;
mod running_turn;
mod session;
mod spawn;
mod start_turn;
mod steering;
mod stop;
mod teams;
mod timers;
mod work;
mod workers;

pub(crate) use spawn::{create_root, create_spawned};
