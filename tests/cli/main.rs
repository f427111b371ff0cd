//! The `teamwake` command, run as a user runs it, with agents that are real processes.

#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod acp;
#[cfg(target_os = "linux")]
#[path = "../bad_machine/mod.rs"]
mod bad_machine;
mod bridge;
mod broken_agents;
mod closing;
mod configured;
mod conversation;
mod dashboard;
mod demo;
mod editor;
mod environment;
mod fates;
mod guarantees;
mod http;
mod inspect;
mod jobs;
mod misread;
#[path = "../mock_model/mod.rs"]
mod mock_model;
mod names;
mod openapi;
mod orchestration_routes;
mod own_agent;
#[cfg(target_os = "linux")]
mod pressure;
mod processes;
#[path = "../property/mod.rs"]
mod property;
mod questions;
mod real;
mod repositories;
mod rig;
mod run;
mod runs;
mod telemetry;
mod tokens;
mod unattended;
mod wire;
mod workers;
