//! The macOS backend. Desktop space is points, from the top left of the main display.
//!
//! Calls come from worker threads and `deskhand up` runs no event loop, so nothing here but the
//! pasteboard uses an interface that belongs to the main thread.

mod ax;
mod elements;
mod input;
mod pasteboard;
mod toplevels;

use std::sync::Arc;

use deskhand_protocol::{ActionError, Capability, ErrorCode, Finding, FindingKind, Remedy};
use objc2_application_services::{
    AXIsProcessTrusted, AXIsProcessTrustedWithOptions, kAXTrustedCheckOptionPrompt,
};
use objc2_core_foundation::{CFBoolean, CFDictionary, CFNumber, CFRetained, CFString, CFType};
use objc2_core_graphics::{
    CGPreflightScreenCaptureAccess, CGRequestScreenCaptureAccess, CGSessionCopyCurrentDictionary,
};
use parking_lot::Mutex;

use super::{
    backend::{Backend, Result, Session, Setup},
    monitors::Monitors,
    os::finding,
    unavailable,
};
use crate::Probe;

const NO_RECORDING: &str = "macOS has not given Deskhand the Screen Recording permission, which takes effect when Deskhand restarts.";
const NO_ACCESSIBILITY: &str = "macOS has not given Deskhand the Accessibility permission.";
const NO_ELEMENTS: &str =
    "Without the Accessibility permission, agents cannot list a window's elements.";
const TAKEOVER_UNSEEN: &str =
    "Using the mouse or keyboard stops an agent only when it pauses. Pause always stops it.";
const SETTINGS: &str = "x-apple.systempreferences:com.apple.settings.PrivacySecurity.extension";

type Facts = CFDictionary<CFString, CFType>;

pub(super) fn connect(_setup: &Setup) -> Result<Backend, Finding> {
    if CGSessionCopyCurrentDictionary().is_none() {
        return Err(finding(
            FindingKind::NoDisplay,
            "Deskhand is not in a desktop session.",
            "Start it on the Mac itself, not over SSH.",
        ));
    }
    ax::limit_waiting();
    Ok(Backend {
        session: Arc::new(MacSession),
        screen: Arc::new(Monitors {
            in_points: true,
            require_permission: require_recording,
        }),
        windows: Arc::new(toplevels::Toplevels),
        input: Arc::new(input::MacInput::default()),
        elements: Arc::new(elements::AxElements),
        clipboard: Box::new(Mutex::new(pasteboard::Pasteboard::new())),
    })
}

fn failed(error: impl std::fmt::Display) -> ActionError {
    ErrorCode::Failed.because(format!(
        "macOS refused: {error}. Look at the screen, then try again."
    ))
}

/// Without the permission a capture succeeds, and shows only the wallpaper.
fn require_recording() -> Result<()> {
    CGPreflightScreenCaptureAccess()
        .then_some(())
        .ok_or_else(|| unavailable(NO_RECORDING))
}

/// Without the permission, events are dropped in silence.
#[allow(unsafe_code)]
fn require_accessibility() -> Result<()> {
    // SAFETY: takes nothing.
    unsafe { AXIsProcessTrusted() }
        .then_some(())
        .ok_or_else(|| unavailable(NO_ACCESSIBILITY))
}

fn number(value: &CFType) -> Option<f64> {
    let flag = || Some(u8::from(value.downcast_ref::<CFBoolean>()?.as_bool()).into());
    value
        .downcast_ref::<CFNumber>()
        .and_then(CFNumber::as_f64)
        .or_else(flag)
}

fn text(value: &CFType) -> Option<String> {
    value.downcast_ref::<CFString>().map(ToString::to_string)
}

fn fact(facts: &Facts, key: &'static str) -> Option<CFRetained<CFType>> {
    facts.get(&CFString::from_static_str(key))
}

struct MacSession;

#[allow(unsafe_code)]
impl Session for MacSession {
    /// There is no connection to lose.
    fn is_alive(&self) -> bool {
        true
    }

    /// Another user having the console counts too.
    fn is_locked(&self) -> bool {
        CGSessionCopyCurrentDictionary().is_none_or(|session| {
            // SAFETY: its keys are strings and its values are Core Foundation objects.
            let session: &Facts = unsafe { session.cast_unchecked() };
            let flag = |key| number(&*fact(session, key)?);
            flag("CGSSessionScreenIsLocked") == Some(1.0)
                || flag("kCGSSessionOnConsoleKey") == Some(0.0)
        })
    }

    fn probe(&self, capability: Capability) -> Probe {
        let ask = |kind, problem: &str| Finding {
            kind,
            problem: problem.into(),
            remedy: Some(Remedy::AskSystem),
        };
        let untrusted = require_accessibility().is_err();
        match capability {
            Capability::Screen => Probe {
                obstacle: require_recording()
                    .is_err()
                    .then(|| ask(FindingKind::NoScreenPermission, NO_RECORDING)),
                limits: Vec::from_iter(
                    untrusted.then(|| ask(FindingKind::NoElementsPermission, NO_ELEMENTS)),
                ),
            },
            Capability::Input => Probe {
                obstacle: untrusted.then(|| ask(FindingKind::NoInputPermission, NO_ACCESSIBILITY)),
                limits: vec![Finding {
                    kind: FindingKind::TakeoverUnseen,
                    problem: TAKEOVER_UNSEEN.into(),
                    remedy: None,
                }],
            },
            _ => Probe::default(),
        }
    }

    /// macOS shows its own prompt only once, so the pane where the switch is opens as well.
    fn ask_system(&self, capability: Capability) -> Result<()> {
        let pane = if capability == Capability::Screen && !CGRequestScreenCaptureAccess() {
            "Privacy_ScreenCapture"
        } else {
            // SAFETY: the key is the framework's own, and takes a boolean.
            let is_trusted = unsafe {
                let options = CFDictionary::from_slices(
                    &[kAXTrustedCheckOptionPrompt],
                    &[CFBoolean::new(true)],
                );
                AXIsProcessTrustedWithOptions(Some(options.as_opaque()))
            };
            if is_trusted {
                return Ok(());
            }
            "Privacy_Accessibility"
        };
        open::that(format!("{SETTINGS}?{pane}")).map_err(failed)
    }
}
