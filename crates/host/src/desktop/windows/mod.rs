//! The Windows backend. Desktop space is physical pixels, across the whole virtual desktop.

mod activity;
mod automation;
mod input;
mod process;
mod toplevels;

use std::sync::Arc;

use ::windows::{
    Win32::{
        Foundation::HANDLE,
        System::{
            RemoteDesktop::{
                WTS_CURRENT_SESSION, WTS_SESSIONSTATE_LOCK, WTSActive, WTSFreeMemory, WTSINFOEXW,
                WTSQuerySessionInformationW, WTSSessionInfoEx,
            },
            StationsAndDesktops::{
                CloseDesktop, DESKTOP_CONTROL_FLAGS, DESKTOP_SWITCHDESKTOP, GetThreadDesktop,
                GetUserObjectInformationW, OpenInputDesktop, UOI_IO,
            },
            Threading::GetCurrentThreadId,
        },
        UI::HiDpi::{
            DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE_V2, DPI_AWARENESS_PER_MONITOR_AWARE,
            GetAwarenessFromDpiAwarenessContext, GetThreadDpiAwarenessContext,
            SetProcessDpiAwarenessContext,
        },
    },
    core::{BOOL, PWSTR},
};
use deskhand_protocol::{ActionError, Capability, ErrorCode, Finding, FindingKind};
use parking_lot::Mutex;

use super::{
    backend::{Backend, Session, Setup},
    clipboard::Arboard,
    monitors::Monitors,
    os::finding,
};
use crate::Probe;

pub(super) fn connect(_setup: &Setup) -> Result<Backend, Finding> {
    if !become_dpi_aware() {
        return Err(finding(
            FindingKind::Scaled,
            "Windows is scaling Deskhand's coordinates, so clicks would miss.",
            "In the program's Properties, under Compatibility, switch off the high DPI override.",
        ));
    }
    Ok(Backend {
        session: Arc::new(WindowsSession),
        screen: Arc::new(Monitors {
            in_points: false,
            require_permission: || Ok(()),
        }),
        windows: Arc::new(toplevels::Toplevels),
        input: Arc::new(input::WindowsInput::default()),
        elements: Arc::new(automation::Automation::default()),
        clipboard: Box::new(Mutex::new(Arboard::new(is_concealed))),
    })
}

fn failed(error: impl std::fmt::Display) -> ActionError {
    ErrorCode::Failed.because(format!(
        "Windows refused: {error} Look at the screen, then try again."
    ))
}

/// Setting it fails where the app's toolkit has done so already, so the outcome is read back.
#[allow(unsafe_code)]
fn become_dpi_aware() -> bool {
    // SAFETY: these take no pointers.
    unsafe {
        SetProcessDpiAwarenessContext(DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE_V2).is_ok()
            || GetAwarenessFromDpiAwarenessContext(GetThreadDpiAwarenessContext())
                == DPI_AWARENESS_PER_MONITOR_AWARE
    }
}

/// The formats that password managers add to keep an item from clipboard tools.
fn is_concealed() -> Result<bool, ActionError> {
    const OPEN_ATTEMPTS: usize = 20;
    let present = |name| {
        let format = clipboard_win::register_format(name)?.get();
        clipboard_win::is_format_avail(format).then_some(format)
    };
    let marks = [
        "ExcludeClipboardContentFromMonitorProcessing",
        "Clipboard Viewer Ignore",
    ];
    if marks.into_iter().any(|name| present(name).is_some()) {
        return Ok(true);
    }
    // This one holds a number: 0 conceals, and 1 says that the item is ordinary.
    let Some(format) = present("CanIncludeInClipboardHistory") else {
        return Ok(false);
    };
    let _open = clipboard_win::Clipboard::new_attempts(OPEN_ATTEMPTS).map_err(failed)?;
    let mut allowed = [0; 4];
    Ok(clipboard_win::raw::get(format, &mut allowed).is_err() || allowed == [0; 4])
}

/// The sign-in screen and elevation prompts are on a desktop that we may not open.
#[allow(unsafe_code)]
fn secure_desktop_is_showing() -> bool {
    // SAFETY: the handle is closed once and not used otherwise.
    unsafe {
        let opened = OpenInputDesktop(DESKTOP_CONTROL_FLAGS(0), false, DESKTOP_SWITCHDESKTOP);
        opened.and_then(|desktop| CloseDesktop(desktop)).is_err()
    }
}

/// A password manager may ask for its password on a desktop of its own, which we could open.
#[allow(unsafe_code)]
fn another_desktop_has_the_input() -> bool {
    let mut is_ours = BOOL::default();
    let (answer, size) = ((&raw mut is_ours).cast(), size_of::<BOOL>() as u32);
    // SAFETY: `is_ours` is as large as stated. A thread's own desktop handle is not closed.
    let asked = unsafe {
        GetThreadDesktop(GetCurrentThreadId()).and_then(|desktop| {
            GetUserObjectInformationW(HANDLE(desktop.0), UOI_IO, Some(answer), size, None)
        })
    };
    asked.is_ok() && !is_ours.as_bool()
}

/// The picture shown before the sign-in screen is on the ordinary desktop. So is a session that
/// a remote user has left, or that another user has switched away from.
#[allow(unsafe_code)]
fn session_is_locked() -> bool {
    let (mut answer, mut size) = (PWSTR::null(), 0);
    // SAFETY: the answer is read only if it is large enough, and is freed once.
    unsafe {
        if WTSQuerySessionInformationW(
            None,
            WTS_CURRENT_SESSION,
            WTSSessionInfoEx,
            &mut answer,
            &mut size,
        )
        .is_err()
        {
            return false;
        }
        let info = (size as usize >= size_of::<WTSINFOEXW>())
            .then(|| answer.0.cast::<WTSINFOEXW>().read_unaligned());
        WTSFreeMemory(answer.0.cast());
        info.is_some_and(|info| {
            let session = info.Data.WTSInfoExLevel1;
            info.Level == 1
                && (session.SessionFlags == WTS_SESSIONSTATE_LOCK as i32
                    || session.SessionState != WTSActive)
        })
    }
}

struct WindowsSession;

impl Session for WindowsSession {
    /// There is no connection to lose.
    fn is_alive(&self) -> bool {
        true
    }

    fn is_locked(&self) -> bool {
        secure_desktop_is_showing() || another_desktop_has_the_input() || session_is_locked()
    }

    fn probe(&self, capability: Capability) -> Probe {
        let limit = (capability == Capability::Input).then(|| Finding {
            kind: FindingKind::ElevatedApps,
            problem: "Windows keeps input from apps that run as administrator.".into(),
            remedy: None,
        });
        Probe {
            obstacle: None,
            limits: limit.into_iter().collect(),
        }
    }
}
