//! One module a command, each with its `Args` and its `run`.

pub mod activities;
pub mod alerts;
pub mod compare;
pub mod completions;
pub mod erase;
pub mod errors;
pub mod event;
pub mod export;
pub mod import;
pub mod keys;
pub mod mcp;
pub mod prices;
pub mod projects;
pub mod records;
pub mod retention;
pub mod run;
pub mod schedules;
pub mod session;
pub mod summary;
pub mod tail;
pub mod trace;
pub mod traces;
pub mod workers;
pub mod workflows;
