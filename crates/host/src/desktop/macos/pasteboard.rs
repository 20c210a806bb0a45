//! The clipboard. AppKit crashes when two threads are in it, and in the app the web view uses it
//! from the main thread.

use dispatch2::DispatchQueue;
use objc2::{MainThreadMarker, rc::autoreleasepool};
use objc2_app_kit::NSPasteboard;
use objc2_core_foundation::CFRunLoop;

use super::failed;
use crate::desktop::{
    backend::{Clip, Clipboard, Result},
    clipboard::Arboard,
};

/// The marks of nspasteboard.org, and 1Password's older one.
const CONCEALED: [&str; 2] = [
    "org.nspasteboard.ConcealedType",
    "com.agilebits.onepassword",
];

pub(super) struct Pasteboard(Arboard);

impl Pasteboard {
    pub fn new() -> Self {
        Self(Arboard::new(|| {
            let types = NSPasteboard::generalPasteboard().types();
            let mut types = types.into_iter().flat_map(|types| types.to_vec());
            Ok(types.any(|name| CONCEALED.contains(&&*name.to_string())))
        }))
    }
}

/// Runs `job` on the main thread where that has an event loop, and otherwise on this one.
fn in_turn<T: Send>(job: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let job = || autoreleasepool(|_| job());
    let has_event_loop = CFRunLoop::main().is_some_and(|main| main.current_mode().is_some());
    if !has_event_loop || MainThreadMarker::new().is_some() {
        return job();
    }
    let mut outcome = Err(failed("the main thread did not answer"));
    DispatchQueue::main().exec_sync(|| outcome = job());
    outcome
}

impl Clipboard for Pasteboard {
    fn is_concealed(&mut self) -> Result<bool> {
        in_turn(|| self.0.is_concealed())
    }

    fn read(&mut self) -> Result<Option<Clip>> {
        in_turn(|| self.0.read())
    }

    fn write(&mut self, clip: Clip) -> Result<()> {
        in_turn(|| self.0.write(clip))
    }
}
