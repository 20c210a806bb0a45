//! The Wayland backend. Each part uses the compositor's own protocol where there is one (wlroots),
//! and the desktop portal otherwise (GNOME, KDE).
//!
//! xcap needs an X display even here and enigo cannot reach GNOME, so neither is used.

mod consent;
mod keymap;
mod layer_shell;
pub mod overlay;
mod portal;
mod portal_input;
mod portal_typing;
mod screencopy;
pub mod shortcut;
mod sway;
mod toplevels;
mod video;
mod virtual_input;
mod wire;

use std::{fs, sync::Arc};

use deskhand_protocol::{ActionError, Capability, ErrorCode, Finding, FindingKind};
use parking_lot::Mutex;
use wl_clipboard_rs::paste::{self, ClipboardType, Seat};

use self::{
    consent::Consent,
    portal_input::PortalInput,
    screencopy::Screencopy,
    sway::Sway,
    toplevels::{ReportedWindows, Toplevels},
    video::PortalScreen,
    virtual_input::VirtualInput,
    wire::Wire,
};
use super::{
    atspi::{Atspi, Coordinates},
    backend::{Backend, Clipboard, Input, Result, Screen, Session, Setup, Windows},
    clipboard::Arboard,
    lock::LockWatch,
    os::finding,
    x11::X11Clipboard,
};
use crate::Probe;

/// These tell no bus that they have locked the screen, and run only while they have.
const LOCKERS: [&str; 4] = ["swaylock", "hyprlock", "waylock", "gtklock"];

pub(super) fn connect(setup: &Setup) -> Result<Backend, Finding> {
    let wire = Arc::new(Wire::connect().map_err(|_| {
        finding(
            FindingKind::NoDisplay,
            "Deskhand cannot reach the Wayland compositor.",
            "Start Deskhand from inside your desktop session.",
        )
    })?);
    let elements = Arc::new(Atspi::new(setup, Coordinates::Window));
    let consent = Arc::new(Consent::new(setup, wire.clone()));
    let (native_screen, native_input) = (Screencopy::new(&wire), VirtualInput::new(&wire));
    let has_data_control =
        wire.offers("zwlr_data_control_manager_v1") || wire.offers("ext_data_control_manager_v1");
    let (windows, window_limit): (Arc<dyn Windows>, _) = if let Some(sway) = Sway::find() {
        (Arc::new(sway), None)
    } else if let Some(toplevels) = Toplevels::new(&wire) {
        (
            Arc::new(toplevels),
            Some((FindingKind::WindowsUnplaced, UNPLACED)),
        )
    } else {
        (
            Arc::new(ReportedWindows(elements.clone())),
            Some((FindingKind::WindowsUnlisted, UNLISTED)),
        )
    };
    let session = Arc::new(WaylandSession {
        screen_is_native: native_screen.is_some(),
        input_is_native: native_input.is_some(),
        has_clipboard: has_data_control || std::env::var_os("DISPLAY").is_some(),
        window_limit,
        wire: wire.clone(),
        consent: consent.clone(),
        elements: elements.clone(),
        lock: LockWatch::new(setup),
    });
    let screen: Arc<dyn Screen> = match native_screen {
        Some(screen) => Arc::new(screen),
        None => Arc::new(PortalScreen(consent.clone())),
    };
    let input: Arc<dyn Input> = match native_input {
        Some(input) => Arc::new(input),
        None => Arc::new(PortalInput::new(setup, wire, consent, elements.clone())),
    };
    // Without data control only the focused window may use the clipboard, but XWayland is given a copy.
    let clipboard: Box<Mutex<dyn Clipboard>> = if has_data_control {
        Box::new(Mutex::new(Arboard::new(is_concealed)))
    } else {
        Box::new(Mutex::new(X11Clipboard::through_xwayland()))
    };
    Ok(Backend {
        session,
        screen,
        windows: Arc::new(overlay::WithOverlays(windows)),
        input,
        elements,
        clipboard,
    })
}

fn failed(error: impl std::fmt::Display) -> ActionError {
    ErrorCode::Failed.because(format!("The desktop did not do it: {error}. Try again."))
}

fn is_concealed() -> Result<bool> {
    match paste::get_mime_types(ClipboardType::Regular, Seat::Unspecified) {
        Ok(types) => Ok(types.contains("x-kde-passwordManagerHint")),
        Err(paste::Error::ClipboardEmpty) => Ok(false),
        Err(error) => Err(failed(error)),
    }
}

/// Whether one of the user's own processes is a screen locker.
fn locker_is_running() -> bool {
    use std::os::unix::fs::MetadataExt;
    let user = rustix::process::getuid().as_raw();
    fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .any(|process| {
            process
                .metadata()
                .is_ok_and(|metadata| metadata.uid() == user)
                && fs::read_to_string(process.path().join("comm"))
                    .is_ok_and(|name| LOCKERS.contains(&name.trim_end()))
        })
}

const UNPLACED: &str = "This desktop does not tell where windows are. While a window of Deskhand or of a \
    hidden app is open, captures and the pointer are refused altogether.";
const UNLISTED: &str = "This desktop lists no windows, so only apps that support accessibility are known. While \
    a known window of Deskhand or of a hidden app is open, captures and the pointer are refused altogether. \
    Other apps cannot be hidden, and none can be focused or closed.";

struct WaylandSession {
    wire: Arc<Wire>,
    consent: Arc<Consent>,
    elements: Arc<Atspi>,
    lock: LockWatch,
    screen_is_native: bool,
    input_is_native: bool,
    has_clipboard: bool,
    window_limit: Option<(FindingKind, &'static str)>,
}

impl Session for WaylandSession {
    fn is_alive(&self) -> bool {
        self.wire.is_alive()
    }

    fn is_locked(&self) -> bool {
        self.lock
            .is_locked_or(|| self.input_is_native && locker_is_running())
    }

    fn probe(&self, capability: Capability) -> Probe {
        let limit = |kind, problem: &str| Finding {
            kind,
            problem: problem.into(),
            remedy: None,
        };
        let mut probe = Probe::default();
        let is_native = match capability {
            Capability::Screen => {
                probe.limits.extend(self.elements.limit());
                self.screen_is_native
            }
            Capability::Input => {
                probe.limits.push(limit(FindingKind::TakeoverUnseen, "Wayland does not tell an agent's input from yours, so using the mouse or keyboard stops an agent only when it pauses, and on some desktops not at all. Pause always stops it.",
                ));
                probe.limits.extend((!self.input_is_native).then(|| {
                    limit(FindingKind::LayoutOnly, "Characters that are not on your keyboard layout can be typed only into fields that support accessibility.")
                }));
                self.input_is_native
            }
            _ => {
                probe.obstacle = (!self.has_clipboard).then(|| {
                    finding(
                        FindingKind::NoClipboard,
                        "This desktop lets only the focused window use the clipboard.",
                        "Switch on XWayland.",
                    )
                });
                return probe;
            }
        };
        probe.limits.extend(
            self.window_limit
                .map(|(kind, problem)| limit(kind, problem)),
        );
        if !is_native {
            probe.obstacle = self.consent.obstacle(capability);
        }
        probe
    }

    fn look_again(&self) {
        self.consent.look_again();
    }

    fn ask_system(&self, capability: Capability) -> Result<()> {
        match capability {
            Capability::Screen if !self.screen_is_native => self.consent.ask(capability),
            Capability::Input if !self.input_is_native => self.consent.ask(capability),
            _ => Err(ErrorCode::Unsupported.because("This desktop has no permission to ask for.")),
        }
    }
}
