use std::{
    fmt,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
    },
};

use deskhand_protocol::{
    ActionError, ActivityId, Capabilities, Concern, Containment, ErrorCode, Fact, Folder, Preview,
};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::Host;

/// Whose jobs, watches, captures and undo data these are. Opaque, and the same across restarts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner(pub String);

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// The authority a call runs with.
#[derive(Clone, Debug, PartialEq)]
pub struct Scope {
    pub owner: Owner,
    pub folders: Vec<Folder>,
    /// What the owner may use without asking. It decides what a contained command sees.
    pub allowed: Capabilities,
    pub containment: Containment,
}

/// What an action adds to its activity entry.
#[derive(Debug, Default, PartialEq)]
pub struct Notes {
    pub facts: Vec<Fact>,
    pub diff: Option<String>,
    /// The entries whose changes it took back.
    pub undone: Vec<ActivityId>,
}

type Recorded = Result<(), ActionError>;

/// One call, as an action sees it.
pub struct Task {
    pub host: Arc<Host>,
    pub scope: Scope,
    pub activity: ActivityId,
    /// Fires on timeout, cancel, revoke, pause and quit alike.
    pub stop: CancellationToken,
    /// The preview with a `concern` that the user said yes to.
    pub approved: Option<Preview>,
    recorded: LazyLock<Recorded, Box<dyn FnOnce() -> Recorded + Send>>,
    may_change: AtomicBool,
    notes: Mutex<Notes>,
}

impl Task {
    /// `recorded` returns once the call's entry is on the disk.
    pub fn new(
        host: Arc<Host>,
        scope: Scope,
        activity: ActivityId,
        stop: CancellationToken,
        recorded: impl FnOnce() -> Recorded + Send + 'static,
    ) -> Self {
        Self {
            host,
            scope,
            activity,
            stop,
            approved: None,
            recorded: LazyLock::new(Box::new(recorded)),
            may_change: AtomicBool::new(false),
            notes: Mutex::default(),
        }
    }

    /// The error to return once `stop` has fired. Partial output goes in its details; the caller
    /// knows the cause, and sets the code and message.
    pub fn stopped() -> ActionError {
        ErrorCode::Cancelled.because("The call was stopped.")
    }

    pub fn check_stop(&self) -> Result<(), ActionError> {
        if self.stop.is_cancelled() {
            return Err(Self::stopped());
        }
        Ok(())
    }

    /// Nothing may change before this returns, or a power cut could let the call run twice.
    pub fn wait_for_record(&self) -> Result<(), ActionError> {
        (*self.recorded).clone()?;
        self.check_stop()?;
        self.may_change.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Whether it got past [`Self::wait_for_record`].
    pub fn may_have_changed(&self) -> bool {
        self.may_change.load(Ordering::Relaxed)
    }

    /// Call this before changing anything. Without approval the call ends here; the user is shown
    /// its preview, which must carry a `concern`, and after a yes it is performed again.
    pub fn require_approval(&self, concern: &Concern) -> Result<(), ActionError> {
        if self.approved.is_some() {
            return Ok(());
        }
        Err(ErrorCode::ApprovalRequired.because(&concern.message))
    }

    /// As `require_approval`, for a plan made once its files can no longer change under it.
    pub fn require_approval_of(&self, plan: &Preview) -> Result<(), ActionError> {
        match (&self.approved, &plan.concern) {
            (Some(shown), _) if shown != plan => Err(ErrorCode::FsConflict.because(
                "A file changed after the user approved this call, so nothing was done. Call again, under a new id, to ask them afresh.",
            )),
            (_, Some(concern)) => self.require_approval(concern),
            (_, None) => Ok(()),
        }
    }

    /// Waits for a future, or until the call is stopped.
    pub fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T, ActionError> {
        let until_stopped = self.stop.run_until_cancelled(future);
        self.host
            .runtime
            .block_on(until_stopped)
            .ok_or_else(Self::stopped)
    }

    pub fn note(&self, label: &str, value: impl ToString) {
        self.note_fact(Fact::new(label, value));
    }

    pub fn note_fact(&self, fact: Fact) {
        self.notes.lock().facts.push(fact);
    }

    pub fn note_diff(&self, diff: String) {
        self.notes.lock().diff = Some(diff);
    }

    pub fn note_undone(&self, entries: &[ActivityId]) {
        self.notes.lock().undone.extend(entries);
    }

    pub fn take_notes(&self) -> Notes {
        std::mem::take(&mut self.notes.lock())
    }
}
