//! The calls under way.

use std::{
    collections::HashMap,
    ops::Deref,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use deskhand_host::os;
use deskhand_protocol::{ActionError, ActivityId, CallId, Capabilities, Capability, ErrorCode};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::digest::Digest;
use crate::{
    control::{CallSummary, RunningCall},
    policy::Policy,
    settings::AgentKey,
};

/// The signs for screen and input stay lit this long, so that a single quick call is seen.
const AFTERGLOW: Duration = Duration::from_secs(3);
const WATCHED: Capabilities = Capabilities::of(&[Capability::Screen, Capability::Input]);

/// Why a call was stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Timeout,
    Agent,
    User,
    Revoked,
    Paused,
    Quit,
}

impl Cause {
    pub fn of_loss(policy: &Policy) -> Self {
        match (policy.quitting, policy.settings.paused) {
            (true, _) => Self::Quit,
            (_, true) => Self::Paused,
            _ => Self::Revoked,
        }
    }

    fn words(self) -> &'static str {
        match self {
            Self::Timeout => "The deadline passed and the action was stopped.",
            Self::Agent => "The agent cancelled the call.",
            Self::User => "The user stopped the call.",
            Self::Revoked => "The user took away access that the call was using.",
            Self::Paused => "The user paused Deskhand.",
            Self::Quit => "Deskhand is quitting.",
        }
    }
}

pub struct Plan {
    pub agent: AgentKey,
    pub call_id: CallId,
    pub digest: Digest,
    pub dry_run: bool,
    pub needs: Capabilities,
    pub call: CallSummary,
    /// On the clock of `os::now`.
    pub deadline: Duration,
}

/// A call under way.
pub struct Flight {
    plan: Plan,
    pub stop: CancellationToken,
    cause: OnceLock<Cause>,
    entry: OnceLock<(ActivityId, Timestamp)>,
    /// It waits for approval, or never got it.
    held_back: AtomicBool,
    ended: CancellationToken,
}

impl Deref for Flight {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.plan
    }
}

impl Flight {
    /// The first cause is the one reported.
    pub fn halt(&self, cause: Cause) {
        let _ = self.cause.set(cause);
        self.stop.cancel();
    }

    pub fn cause(&self) -> Option<Cause> {
        self.cause.get().copied()
    }

    pub fn recorded_as(&self, id: ActivityId) {
        let _ = self.entry.set((id, Timestamp::now()));
    }

    pub fn activity(&self) -> Option<ActivityId> {
        self.entry.get().map(|(id, _)| *id)
    }

    pub fn hold_back(&self, held: bool) {
        self.held_back.store(held, Ordering::Relaxed);
    }

    fn is_at_work(&self) -> bool {
        !self.dry_run && !self.held_back.load(Ordering::Relaxed)
    }

    /// The signs that this call lights.
    fn signs(&self) -> Capabilities {
        if self.is_at_work() {
            self.needs & WATCHED
        } else {
            Capabilities::NONE
        }
    }

    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }

    /// Names the real cause in the error of an action that was stopped, keeping its partial output.
    pub fn explain(&self, mut error: ActionError) -> ActionError {
        if let (ErrorCode::Cancelled, Some(cause)) = (error.code, self.cause()) {
            error.message = format!(
                "{} It may have partly run: check what it changed before trying again.",
                cause.words()
            );
            if cause == Cause::Timeout {
                error.code = ErrorCode::Timeout;
                error.message += " Ask for less at once, or run a long command with shell.start.";
            }
        }
        error
    }
}

pub enum Entered {
    First(Arc<Flight>),
    Repeat(Arc<Flight>),
}

/// A dry run has no claim on its id, so it stands apart from the real call.
type FlightKey = (AgentKey, CallId, bool);

fn key_of(plan: &Plan) -> FlightKey {
    (plan.agent.clone(), plan.call_id.clone(), plan.dry_run)
}

#[derive(Default)]
struct State {
    flights: HashMap<FlightKey, Arc<Flight>>,
    last_used: HashMap<Capability, Duration>,
    desktop_uses: u32,
}

#[derive(Default)]
pub struct Ledger {
    state: Mutex<State>,
}

pub fn id_reused() -> ActionError {
    ErrorCode::CallIdReused.because(
        "This call id was already used for a different call. Use a new id, or repeat that call exactly.",
    )
}

impl Ledger {
    pub fn enter(&self, plan: Plan) -> Result<Entered, ActionError> {
        let mut state = self.state.lock();
        let key = key_of(&plan);
        match state.flights.get(&key) {
            Some(first) if first.digest == plan.digest => {
                return Ok(Entered::Repeat(Arc::clone(first)));
            }
            Some(_) => return Err(id_reused()),
            None => {}
        }
        let flight = Arc::new(Flight {
            plan,
            stop: CancellationToken::new(),
            cause: OnceLock::new(),
            entry: OnceLock::new(),
            held_back: AtomicBool::new(false),
            ended: CancellationToken::new(),
        });
        state.flights.insert(key, Arc::clone(&flight));
        Ok(Entered::First(flight))
    }

    pub fn leave(&self, flight: &Flight) {
        let mut state = self.state.lock();
        state.flights.remove(&key_of(flight));
        for capability in flight.signs().iter() {
            state.last_used.insert(capability, os::now());
        }
        let used = u32::from(!flight.signs().is_empty());
        state.desktop_uses = state.desktop_uses.wrapping_add(used);
        flight.ended.cancel();
    }

    /// Whether only one call is under way.
    pub fn is_alone(&self) -> bool {
        self.state.lock().flights.len() == 1
    }

    pub fn find(&self, agent: &AgentKey, call_id: &CallId) -> Option<Arc<Flight>> {
        let key = (agent.clone(), call_id.clone(), false);
        self.state.lock().flights.get(&key).cloned()
    }

    pub fn matching(&self, wanted: impl Fn(&Flight) -> bool) -> Vec<Arc<Flight>> {
        let state = self.state.lock();
        state
            .flights
            .values()
            .filter(|flight| wanted(flight))
            .cloned()
            .collect()
    }

    /// Stops, and returns, this agent's calls that need any of these capabilities.
    pub fn stop_using(
        &self,
        agent: &AgentKey,
        lost: Capabilities,
        cause: Cause,
    ) -> Vec<Arc<Flight>> {
        let flights =
            self.matching(|flight| flight.agent == *agent && flight.needs.intersects(lost));
        flights.iter().for_each(|flight| flight.halt(cause));
        flights
    }

    pub fn running(&self) -> Vec<RunningCall> {
        let flights = self.matching(Flight::is_at_work);
        let running = flights.iter().filter_map(|flight| {
            let &(id, started_at) = flight.entry.get()?;
            Some(RunningCall {
                id,
                call: flight.call.clone(),
                started_at,
            })
        });
        let mut running: Vec<_> = running.collect();
        running.sort_by_key(|call| call.id);
        running
    }

    pub fn in_use(&self) -> Capabilities {
        let state = self.state.lock();
        let lately = state.last_used.keys().copied().collect();
        let flights = state.flights.values();
        flights.fold(lately, |all: Capabilities, flight| all | flight.signs())
    }

    pub fn desktop_uses(&self) -> u32 {
        self.state.lock().desktop_uses
    }

    /// Puts out the signs. True where that changes `in_use`.
    pub fn forget_old(&self) -> bool {
        let now = os::now();
        let mut state = self.state.lock();
        let lit = state.last_used.len();
        state.last_used.retain(|_, used| now < *used + AFTERGLOW);
        state.last_used.len() != lit
    }
}
