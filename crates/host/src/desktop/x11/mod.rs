//! The X11 backend.
//!
//! It speaks X11 itself. xcap opens no shared memory and reports no damage, which a fast and
//! settled capture needs, and enigo reuses a borrowed key before a slow app has read it.

mod clipboard;
mod front;
mod input;
mod keymap;
mod pace;
mod screen;
mod server;
mod stack;
mod typing;
mod windows;

use std::sync::Arc;

use deskhand_protocol::{Capability, Finding, FindingKind};
use parking_lot::Mutex;
use x11rb::{
    protocol::{xinput, xkb, xtest},
    wrapper::ConnectionExt as _,
};

pub(in crate::desktop) use self::clipboard::X11Clipboard;
use self::{input::X11Input, screen::X11Screen, server::Server, windows::X11Windows};
use super::{
    atspi::{Atspi, Coordinates},
    backend::{Backend, Point, Session, Setup, Windows},
    lock::LockWatch,
    os::finding,
};
use crate::Probe;

/// Lockers that only put up a window, and tell no bus.
const LOCKERS: [&str; 7] = [
    "i3lock",
    "slock",
    "xsecurelock",
    "xlock",
    "xtrlock",
    "alock",
    "sflock",
];

pub(super) fn connect(setup: &Setup) -> Result<Backend, Finding> {
    let server = Arc::new(Server::connect().map_err(|_| {
        finding(
            FindingKind::NoDisplay,
            "Deskhand cannot reach the X11 display.",
            "Start Deskhand from inside your desktop session.",
        )
    })?);
    let windows = Arc::new(X11Windows::new(server.clone()));
    let screen = Arc::new(X11Screen::new(server.clone()));
    let elements = Arc::new(Atspi::new(setup, Coordinates::Screen));
    Ok(Backend {
        session: Arc::new(X11Session {
            server,
            screen: screen.clone(),
            windows: windows.clone(),
            elements: elements.clone(),
            lock: LockWatch::new(setup),
        }),
        input: Arc::new(X11Input::new(windows.clone())),
        clipboard: Box::new(Mutex::new(X11Clipboard::default())),
        screen,
        windows,
        elements,
    })
}

struct X11Session {
    server: Arc<Server>,
    screen: Arc<X11Screen>,
    windows: Arc<X11Windows>,
    elements: Arc<Atspi>,
    lock: LockWatch,
}

impl X11Session {
    fn locker_is_showing(&self) -> bool {
        let Server { root, atoms, .. } = &*self.server;
        let xscreensaver = self
            .server
            .property(*root, atoms._SCREENSAVER_STATUS)
            .numbers();
        let front = self.windows.at(Point::default()).ok().flatten();
        xscreensaver.first() == Some(&atoms.LOCK)
            || front.is_some_and(|window| LOCKERS.contains(&&*window.app.to_lowercase()))
    }
}

impl Session for X11Session {
    fn is_alive(&self) -> bool {
        self.server.is_connected()
    }

    fn is_locked(&self) -> bool {
        self.lock.is_locked_or(|| self.locker_is_showing())
    }

    fn probe(&self, capability: Capability) -> Probe {
        // A server that hangs must hold the probe up. One that has died is found by `is_alive`.
        let _ = self.server.conn.sync();
        let mut probe = Probe::default();
        let for_input = [
            xtest::X11_EXTENSION_NAME,
            xinput::X11_EXTENSION_NAME,
            xkb::X11_EXTENSION_NAME,
        ];
        match capability {
            Capability::Screen => {
                probe.obstacle = self.screen.channels().is_none().then(|| {
                    finding(
                        FindingKind::ColourDepth,
                        "The X11 display does not use 24-bit colour.",
                        "Set its colour depth to 24.",
                    )
                });
                probe.limits.extend(self.elements.limit());
            }
            Capability::Input => {
                probe.obstacle = for_input
                    .into_iter()
                    .find(|name| !self.server.has(name))
                    .map(|name| {
                        finding(
                            FindingKind::NoExtension,
                            &format!("The X server lacks the {name} extension."),
                            "Enable it in the X server's configuration.",
                        )
                    });
            }
            _ => {}
        }
        probe
    }
}
