//! The hands: files, commands, apps, clipboard, screen and input. Knows no agent or network.

pub mod accents;
pub mod apps;
pub mod commands;
pub mod database;
pub mod desktop;
pub mod files;
mod host;
pub mod os;
mod perform;
pub mod places;
mod task;
pub mod text;

pub use host::{Host, HostConfig, Probe};
pub use perform::{Bulk, Perform, Prepared, prepare};
pub use task::{Notes, Owner, Scope, Task};

/// Some work runs in a fresh copy of this executable. Every binary that builds a [`Host`] calls
/// this first thing in `main`; in such a copy it does the work and never returns.
pub fn run_helper_if_asked() {
    commands::run_helper_if_asked();
    files::run_helper_if_asked();
}
