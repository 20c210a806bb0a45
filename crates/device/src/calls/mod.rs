//! A call's way through the device: the gate, the ledger, the deadline, and the answer.

mod bridge;
mod digest;
mod execute;
mod gate;
mod held;
mod ledger;
mod queue;
mod workers;

use std::{sync::Arc, time::Duration};

use deskhand_host::{Task, os};
use deskhand_protocol::{
    ActionError, ActivityId, CallId, ErrorCode, Output, bridge as tools, catalog, frames::Call,
};
use futures_util::{FutureExt, future::BoxFuture};
use jiff::Timestamp;
use tokio::time::{sleep, timeout};

use self::gate::{Admission, Permit, Refusal};
pub use self::{
    held::HeldResults,
    ledger::{Cause, Flight, Ledger},
    workers::Workers,
};
use crate::{control::CallSummary, device::Device, record::NewEntry, settings::AgentKey};

/// How long a stopped action has to clean up and hand back its partial output.
const STOP_GRACE: Duration = Duration::from_secs(2);

pub struct Answer {
    pub activity: Option<ActivityId>,
    pub outcome: Result<Output, ActionError>,
}

impl From<ActionError> for Answer {
    fn from(error: ActionError) -> Self {
        Self {
            activity: None,
            outcome: Err(error),
        }
    }
}

/// Checks and registers a call before returning, so that a kill right behind it finds it.
pub fn start(device: &Arc<Device>, relay: &str, call: Call) -> BoxFuture<'static, Answer> {
    let device = Arc::clone(device);
    let agent = AgentKey::new(relay, &call.agent);
    if [tools::STATUS, tools::OUTCOME].contains(&call.action.as_str()) {
        return async move {
            let outcome = device
                .blocking(move |device| bridge::answer(device, &agent, &call))
                .await;
            Answer {
                activity: None,
                outcome: outcome.map(Output::from),
            }
        }
        .boxed();
    }
    match gate::admit(&device, agent.clone(), &call) {
        Ok(Admission::First(permit)) => supervise(device, *permit).boxed(),
        Ok(Admission::Repeat(first)) => repeat(device, first).boxed(),
        Err(refusal) => refuse_unless_made_before(device, agent, call, *refusal).boxed(),
    }
}

/// Records a call that the relay refused before it got here.
pub fn refused_by_relay(
    device: &Arc<Device>,
    agent: &AgentKey,
    call_id: CallId,
    action: &str,
    code: ErrorCode,
) -> BoxFuture<'static, Answer> {
    let spec = catalog::find(action).ok();
    // The relay sends only a code; this device's own gate can usually say which capability it was.
    let own = spec.and_then(|spec| {
        device
            .policy
            .lock()
            .check(agent, spec.needs, Timestamp::now())
            .err()
    });
    let refusal = Refusal {
        call: gate::summary(device, agent, spec),
        call_id,
        error: own
            .filter(|own| own.code == code)
            .unwrap_or_else(|| code.because(code.meaning())),
    };
    refuse(Arc::clone(device), refusal).boxed()
}

/// A gate that closed after a call ran must not make its repeat look as if nothing ran.
/// The agent learns how the call ended, but no longer gets its result.
async fn refuse_unless_made_before(
    device: Arc<Device>,
    agent: AgentKey,
    call: Call,
    refusal: Refusal,
) -> Answer {
    if call.dry_run {
        return refuse(device, refusal).await;
    }
    let digest = digest::of_call(&refusal.call.action, &call.arguments);
    if let Some(first) = device
        .ledger
        .find(&agent, &call.call_id)
        .filter(|first| first.digest == digest)
    {
        outlast(&first).await;
    }
    let earlier = device.blocking(move |device| {
        let id = device
            .record
            .made_before(&agent.text(), &call.call_id, &digest)?;
        Some(Answer {
            activity: Some(id),
            outcome: execute::status_of(device, id),
        })
    });
    match earlier.await {
        Some(answer) => answer,
        None => refuse(device, refusal).await,
    }
}

async fn refuse(device: Arc<Device>, refusal: Refusal) -> Answer {
    let Refusal {
        call,
        call_id,
        error,
    } = refusal;
    // The entry names the capability that was missing, which is the one to grant.
    let missing = error
        .details
        .get("capability")
        .and_then(|name| name.as_str()?.parse().ok());
    let call = CallSummary {
        capability: missing.or(call.capability),
        ..call
    };
    device
        .blocking(move |device| Answer {
            activity: device.record.refuse(
                &NewEntry {
                    call: &call,
                    call_id: &call_id,
                },
                &error,
            ),
            outcome: Err(error),
        })
        .await
}

/// Takes a call out of the ledger however it ends, even if it never gets a thread.
struct UnderWay(Arc<Device>, Arc<Flight>);

impl UnderWay {
    fn execute(self, permit: Permit) -> Answer {
        execute::execute(&self.0, permit)
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        self.0.ledger.leave(&self.1);
        self.0.notify();
    }
}

/// Runs a permitted call on a blocking thread and holds it to its deadline.
async fn supervise(device: Arc<Device>, permit: Permit) -> Answer {
    let flight = Arc::clone(permit.flight());
    let may_be_quick = !permit.changes() && device.ledger.is_alone();
    let under_way = UnderWay(Arc::clone(&device), Arc::clone(&flight));
    let execute = move || under_way.execute(permit);
    let work = (device.workers)
        .run(&flight.agent, &flight.stop, may_be_quick, execute)
        .map(|answer| answer.unwrap_or_else(|| execute::crashed().into()));
    tokio::pin!(work);
    tokio::select! {
        answer = &mut work => return answer,
        () = sleep_until(flight.deadline) => flight.halt(Cause::Timeout),
        () = flight.stop.cancelled() => {}
    }
    let answer = timeout(STOP_GRACE, work).await.ok();
    match answer {
        // Whatever the action went on to do, a call past its deadline is never reported as done.
        Some(answer) if answer.outcome.is_err() || flight.cause() != Some(Cause::Timeout) => answer,
        _ => Answer {
            activity: flight.activity(),
            outcome: Err(flight.explain(Task::stopped())),
        },
    }
}

/// Tokio's timers stand still while the computer sleeps, so the real clock is read every second.
async fn sleep_until(deadline: Duration) {
    while let Some(left) = deadline.checked_sub(os::now()) {
        sleep(left.min(Duration::from_secs(1))).await;
    }
}

/// Waits for a call to end. False if it is still cleaning up well past its deadline.
async fn outlast(flight: &Flight) -> bool {
    tokio::select! {
        () = flight.ended() => true,
        () = sleep_until(flight.deadline + STOP_GRACE) => false,
    }
}

/// The same call again while the first still runs: both get the one answer.
async fn repeat(device: Arc<Device>, first: Arc<Flight>) -> Answer {
    if !outlast(&first).await {
        return first.explain(Task::stopped()).into();
    }
    match first.activity() {
        Some(id) => {
            device
                .blocking(move |device| execute::replay(device, id))
                .await
        }
        None => ErrorCode::Interrupted
            .because(
                "The first call with this id ended without a record. Check with bridge.outcome.",
            )
            .into(),
    }
}
