//! Screen, input and clipboard.

#[cfg(target_os = "linux")]
mod atspi;
pub mod backend;
#[cfg(target_os = "linux")]
mod bus;
mod capture;
mod clipboard;
#[cfg(any(test, not(target_os = "linux")))]
mod codes;
mod elements;
mod frames;
mod geometry;
mod input;
mod listing;
#[cfg(target_os = "linux")]
mod lock;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(not(target_os = "linux"))]
mod monitors;
mod os;
mod presence;
mod protect;
#[cfg(target_os = "linux")]
mod wayland;
#[cfg(windows)]
mod windows;
#[cfg(target_os = "linux")]
mod x11;

/// What the app's own windows and stop key need from Wayland.
#[cfg(target_os = "linux")]
pub mod for_app {
    pub use super::wayland::{overlay, shortcut};
}

use std::{
    collections::HashMap,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use deskhand_protocol::{
    ActionError, Capabilities, Capability, ErrorCode, Finding, FindingKind, Remedy,
};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use self::{
    backend::{Backend, Setup, Window},
    elements::KnownElements,
    frames::Frames,
    input::Turns,
    protect::Protection,
};
use crate::{HostConfig, Owner, Probe};

const LOCKED: &str = "The screen is locked.";

pub struct Desktop {
    setup: Setup,
    backend: Mutex<Option<Arc<Backend>>>,
    protection: Protection,
    turns: Turns,
    seen: Mutex<HashMap<Owner, Seen>>,
}

/// What one agent has been shown, and may refer to.
#[derive(Default)]
struct Seen {
    frames: Frames,
    elements: KnownElements,
}

impl Desktop {
    pub(crate) fn new(config: &HostConfig) -> Self {
        Self {
            setup: Setup {
                data_dir: config.data_dir.clone(),
                runtime: config.runtime.clone(),
            },
            backend: Mutex::default(),
            protection: Protection::default(),
            turns: Turns::default(),
            seen: Mutex::default(),
        }
    }

    fn connect(&self) -> Result<Arc<Backend>, Finding> {
        let mut slot = self.backend.lock();
        slot.take_if(|backend| !backend.session.is_alive());
        match &*slot {
            Some(backend) => Ok(backend.clone()),
            None => Ok(slot.insert(Arc::new(os::connect(&self.setup)?)).clone()),
        }
    }

    /// The connection to the desktop, made again if it has died.
    pub fn backend(&self) -> Result<Arc<Backend>, ActionError> {
        self.connect()
            .map_err(|finding| unavailable(&finding.problem))
    }

    /// The screen can lock between two probes, so every use checks again.
    fn unlocked_backend(&self) -> Result<Arc<Backend>, ActionError> {
        let backend = self.backend()?;
        require_unlocked(&backend)?;
        Ok(backend)
    }

    fn seen(&self, owner: &Owner) -> MappedMutexGuard<'_, Seen> {
        MutexGuard::map(self.seen.lock(), |seen| {
            seen.entry(owner.clone()).or_default()
        })
    }

    /// Whether a window is Deskhand's own or a hidden app's, and so neither shown nor operated.
    pub fn is_protected(&self, window: &Window) -> bool {
        self.protection.covers(window).is_some()
    }

    pub(crate) fn probe(&self, capability: Capability) -> Probe {
        let backend = match self.connect() {
            Ok(backend) => backend,
            Err(obstacle) => {
                return Probe {
                    obstacle: Some(obstacle),
                    limits: Vec::new(),
                };
            }
        };
        backend.screen.trim();
        let mut probe = backend.session.probe(capability);
        if capability != Capability::Clipboard && backend.session.is_locked() {
            probe.obstacle = Some(Finding {
                kind: FindingKind::ScreenLocked,
                problem: LOCKED.into(),
                remedy: Some(Remedy::Advice {
                    text: "Unlock it.".into(),
                }),
            });
        }
        probe
    }

    /// Keys are released by the call that holds them, which is stopped. Frames are kept: without
    /// them the agent's next coordinates would silently mean something else.
    pub(crate) fn release(&self, owner: &Owner, lost: Capabilities) {
        if lost.contains(Capability::Screen)
            && let Some(seen) = self.seen.lock().get_mut(owner)
        {
            seen.elements.forget();
        }
    }

    /// Whether input is being injected, or was a moment ago. Access is never widened meanwhile.
    pub fn input_is_recent(&self) -> bool {
        self.turns.input_is_recent()
    }

    /// The apps the user wants blanked, beside password managers.
    pub fn set_hidden_apps(&self, apps: Vec<String>) {
        self.protection.hide(apps);
    }

    /// Has the next probe look afresh for whatever the user may just have installed. Never blocks.
    pub fn look_again(&self) {
        if let Some(Some(backend)) = self.backend.try_lock().as_deref() {
            backend.session.look_again();
        }
    }

    /// Asks the system for the permission behind a `Remedy::AskSystem`. This may show a dialog.
    pub fn ask_system(&self, capability: Capability) -> Result<(), ActionError> {
        self.backend()?.session.ask_system(capability)
    }
}

fn unavailable(problem: &str) -> ActionError {
    ErrorCode::Unavailable.because(format!(
        "{problem} Ask the user to see to it, then try again."
    ))
}

fn require_unlocked(backend: &Backend) -> Result<(), ActionError> {
    if backend.session.is_locked() {
        return Err(unavailable(LOCKED));
    }
    Ok(())
}

/// Where ids start, so that one from before a restart is unlikely to name something else now.
fn first_id() -> u64 {
    rand::random_range(1..90_000)
}

/// Asks until there is an answer or `limit` has passed: often at first, then less so.
fn poll<T>(
    limit: Duration,
    mut answer: impl FnMut() -> Result<Option<T>, ActionError>,
) -> Result<Option<T>, ActionError> {
    let start = Instant::now();
    loop {
        let found = answer()?;
        let waited = start.elapsed();
        if found.is_some() || waited >= limit {
            return Ok(found);
        }
        let pause = (waited / 4).clamp(Duration::from_millis(1), Duration::from_millis(100));
        thread::sleep(pause.min(limit - waited));
    }
}

/// Whether a condition came to hold within `limit`.
fn eventually(
    limit: Duration,
    mut holds: impl FnMut() -> Result<bool, ActionError>,
) -> Result<bool, ActionError> {
    Ok(poll(limit, || Ok(holds()?.then_some(())))?.is_some())
}

/// A system that cannot tell about windows says so in its probe, and input and capture go on.
fn if_supported<T: Default>(answer: Result<T, ActionError>) -> Result<T, ActionError> {
    match answer {
        Err(error) if error.code == ErrorCode::Unsupported => Ok(T::default()),
        answer => answer,
    }
}
