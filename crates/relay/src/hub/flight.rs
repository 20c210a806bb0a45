//! Calls that were handed to a desktop and await its answer. They outlive the link they went out on.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use deskhand_protocol::{
    ActionError, ActivityId, AgentId, CallId, DeviceId, ErrorCode, Output,
    frames::{Call, KillCause, RelayFrame},
};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep_until, timeout},
};

use super::{
    Hub,
    owner::{Device, Owner, no_device},
};
use crate::limits;

/// Starts at random, so that a late answer to an earlier run of the relay matches no call of this one.
/// It stays below 2^53, which every JSON reader holds exactly.
static NEXT_TICKET: std::sync::LazyLock<AtomicU64> =
    std::sync::LazyLock::new(|| AtomicU64::new(rand::random::<u64>() >> 12));

pub struct Answer {
    pub activity_id: Option<ActivityId>,
    pub outcome: Result<Output, ActionError>,
}

impl From<ActionError> for Answer {
    fn from(error: ActionError) -> Self {
        Self {
            activity_id: None,
            outcome: Err(error),
        }
    }
}

#[derive(Default)]
pub struct Flights {
    waiting: BTreeMap<u64, Box<Waiting>>,
    /// Kills that the desktop may not have heard, oldest first.
    kills: VecDeque<Kill>,
}

struct Waiting {
    call: Call,
    deadline: Instant,
    killed: bool,
    answer: oneshot::Sender<Answer>,
}

struct Kill {
    ticket: u64,
    agent: AgentId,
    call_id: CallId,
    cause: KillCause,
    /// By then the desktop has stopped the call by itself.
    until: Instant,
}

impl Kill {
    fn frame(&self) -> RelayFrame {
        RelayFrame::Kill {
            agent: self.agent.clone(),
            call_id: self.call_id.clone(),
            cause: self.cause,
        }
    }
}

impl Flights {
    /// What a new link must be told.
    pub fn unanswered(&self) -> Vec<RelayFrame> {
        let now = Instant::now();
        let kills = self.kills.iter().filter(|kill| kill.until > now);
        let live = self.waiting.values();
        let calls = live
            .filter(|w| !w.killed && w.deadline > now)
            .map(|waiting| {
                RelayFrame::Call(Call {
                    timeout_ms: (waiting.deadline - now).as_millis() as u64,
                    ..waiting.call.clone()
                })
            });
        kills.map(Kill::frame).chain(calls).collect()
    }

    pub fn land(&mut self, ticket: u64, answer: Answer) {
        self.kills.retain(|kill| kill.ticket != ticket);
        if let Some(waiting) = self.waiting.remove(&ticket) {
            waiting.answer.send(answer).ok();
        }
    }

    /// Whether this call is on its way to the desktop or running there.
    pub fn carries(&self, agent: &AgentId, id: &CallId) -> bool {
        let is_it = |call: &Call| call.agent == *agent && call.call_id == *id && !call.dry_run;
        self.waiting.values().any(|w| !w.killed && is_it(&w.call))
    }

    fn has_room_for(&self, agent: &AgentId) -> bool {
        let own = || self.waiting.values().filter(|w| w.call.agent == *agent);
        self.waiting.len() < limits::BUSY_DEVICE || own().count() < limits::FAIR_SHARE
    }

    fn kill(&mut self, ticket: u64, cause: KillCause) -> Option<RelayFrame> {
        let waiting = self.waiting.get_mut(&ticket).filter(|w| !w.killed)?;
        waiting.killed = true;
        let kill = Kill {
            ticket,
            agent: waiting.call.agent.clone(),
            call_id: waiting.call.call_id.clone(),
            cause,
            until: waiting.deadline + limits::KILL_GRACE,
        };
        // A kill goes by call id, so it would also stop a retry that someone still waits for.
        if waiting.call.dry_run || self.carries(&kill.agent, &kill.call_id) {
            return None;
        }
        let now = Instant::now();
        self.kills.retain(|kill| kill.until > now);
        if self.kills.len() >= limits::BUSY_DEVICE {
            self.kills.pop_front();
        }
        let frame = kill.frame();
        self.kills.push_back(kill);
        Some(frame)
    }
}

/// One call on a desktop. Dropping it before the answer cancels the call.
pub struct Flight<'a> {
    owner: &'a Owner,
    device: DeviceId,
    ticket: u64,
    deadline: Instant,
    answer: oneshot::Receiver<Answer>,
}

impl<'a> Flight<'a> {
    /// Hands `call` over and gives it its ticket. After an error, nothing was sent.
    pub fn launch(owner: &'a Owner, id: &DeviceId, mut call: Call) -> Result<Self, ActionError> {
        let ticket = NEXT_TICKET.fetch_add(1, Relaxed);
        call.ticket = ticket;
        let deadline = Instant::now() + Duration::from_millis(call.timeout_ms);
        let frame = RelayFrame::Call(call.clone());
        let mut state = owner.state.lock();
        let device = state.devices.get_mut(id).ok_or_else(no_device)?;
        let link = device.online()?;
        // Half the queue is kept for kills and the frames that keep the link alive.
        let has_room =
            device.flights.has_room_for(&call.agent) && link.outbox.waiting() < limits::OUTBOX / 2;
        if !has_room || !link.outbox.offer(frame) {
            return Err(ErrorCode::RoutingUnavailable.because(
                "The queue to this computer is full, so nothing ran. Try again shortly.",
            ));
        }
        let (answer, answered) = oneshot::channel();
        let waiting = Waiting {
            call,
            deadline,
            killed: false,
            answer,
        };
        device.flights.waiting.insert(ticket, Box::new(waiting));
        Ok(Self {
            owner,
            device: id.clone(),
            ticket,
            deadline,
            answer: answered,
        })
    }

    fn with_device<T>(&self, change: impl FnOnce(&mut Device) -> T) -> Option<T> {
        let mut state = self.owner.state.lock();
        state.devices.get_mut(&self.device).map(|d| change(d))
    }

    fn kill(&self, device: &mut Device, cause: KillCause) {
        if let Some(frame) = device.flights.kill(self.ticket, cause) {
            device.send(frame);
        }
    }

    /// Waits for the answer, the deadline or `cancelled`, whichever comes first.
    pub async fn outcome(mut self, hub: &Hub, cancelled: impl Future<Output = ()>) -> Answer {
        let (owner, id) = (self.owner, self.device.clone());
        let stranded = async {
            hub.draining.cancelled().await;
            let mut changes = owner.changes.subscribe();
            let is_online = || {
                owner
                    .state
                    .lock()
                    .devices
                    .get(&id)
                    .is_some_and(|d| d.link.is_some())
            };
            while is_online() && changes.changed().await.is_ok() {}
        };
        let cause = tokio::select! {
            biased;
            answer = &mut self.answer => return answer.unwrap_or_else(|_| lost("The computer was unpaired").into()),
            () = cancelled => KillCause::Cancelled,
            () = sleep_until(self.deadline) => KillCause::Timeout,
            () = stranded => return lost("The relay stopped").into(),
        };
        let online = self.with_device(|device| {
            self.kill(device, cause);
            device.link.is_some()
        });
        let late = match online {
            Some(true) => timeout(limits::KILL_GRACE, &mut self.answer).await.ok(),
            _ => None,
        };
        stopped(cause, late.and_then(Result::ok))
    }
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        self.with_device(|device| {
            self.kill(device, KillCause::Cancelled);
            device.flights.waiting.remove(&self.ticket);
        });
    }
}

const CHECK: &str =
    "Unless it only reads, use bridge.outcome with this callId before trying again.";

/// For a call whose answer will never come.
pub fn lost(what_happened: &str) -> ActionError {
    ErrorCode::Interrupted.because(format!(
        "{what_happened} before the call was answered, so it may or may not have run. {CHECK}"
    ))
}

/// What to report for a killed call, given what the desktop said in the grace period.
fn stopped(cause: KillCause, late: Option<Answer>) -> Answer {
    let (code, what) = match cause {
        KillCause::Timeout => (ErrorCode::Timeout, "The deadline passed"),
        KillCause::Cancelled => (ErrorCode::Cancelled, "The call was cancelled"),
    };
    let Some(mut answer) = late else {
        return code
            .because(format!(
                "{what} and the computer has not answered, so the action may have partly or wholly run. {CHECK}"
            ))
            .into();
    };
    if cause == KillCause::Timeout {
        answer.outcome = Err(match answer.outcome {
            Err(error) if error.code == code => error,
            Err(error) => ActionError {
                details: error.details,
                ..code.because(format!(
                    "{what}; the computer then reported {}. {CHECK}",
                    error.code
                ))
            },
            Ok(_) => code.because(format!(
                "{what}, and the action ended only after it. {CHECK}"
            )),
        });
    }
    answer
}
