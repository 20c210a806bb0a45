//! Windows has no sandbox that Deskhand has shown to hold, so every command there asks.

use std::path::{Path, PathBuf};

use deskhand_protocol::{Finding, FindingKind, Remedy};

use crate::Owner;

pub const CAN_WAIT: bool = false;
pub const SYSTEM: &[&str] = &[];

pub fn probe() -> Result<PathBuf, Finding> {
    let text = "Approve commands one at a time, or switch containment off for an agent you trust with your whole account.".into();
    let why = "Deskhand has no sandbox for Windows";
    Err(super::no_sandbox(
        FindingKind::SandboxUnsupported,
        why,
        Remedy::Advice { text },
    ))
}

pub fn temp_folder(_owner: &Owner) -> PathBuf {
    std::env::temp_dir()
}

pub fn cache_inside(cache: &Path) -> PathBuf {
    cache.to_owned()
}

pub fn session_places(_sockets: &[PathBuf]) -> Vec<PathBuf> {
    Vec::new()
}
