//! The one path that every call takes, whichever dialect it came in.

mod entry;
mod request;

use std::time::Instant;

use deskhand_protocol::{
    ActionError, CallId, DeviceId, ErrorCode, Output, bridge,
    catalog::{self, Demand, Spec},
    frames::{Call, RelayFrame},
};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use self::entry::Entry;
pub use self::request::{CallRequest, Context, too_deep, too_large};
use super::{
    Hub,
    agent::{Agent, Caller},
    flight::{Answer, Flight},
    owner::no_device,
    unauthorized,
};
use crate::{limits, tools::Tool};

/// Adds the details that every error carries.
pub fn explain(error: ActionError, id: &CallId) -> ActionError {
    let retry = json!(error.code.retry());
    let id: String = id.0.chars().take(limits::CALL_ID_BYTES).collect();
    error.with("callId", id).with("retry", retry)
}

#[derive(Clone, Copy)]
enum Target {
    Action(&'static Spec),
    Status,
    Outcome,
}

impl Target {
    fn find(name: &str) -> Result<Self, ActionError> {
        match name {
            bridge::STATUS => Ok(Self::Status),
            bridge::OUTCOME => Ok(Self::Outcome),
            _ => catalog::find(name).map(Self::Action),
        }
    }

    fn name(self) -> String {
        match self {
            Self::Action(spec) => spec.full_name(),
            Self::Status => bridge::STATUS.into(),
            Self::Outcome => bridge::OUTCOME.into(),
        }
    }

    /// Whether the registry, rather than only the caller, has an argument by this name.
    fn knows(self, key: &str) -> bool {
        let declares = |spec| Tool::of(spec).input_schema["properties"].get(key).is_some();
        matches!(key, "device" | "callId") || matches!(self, Self::Action(spec) if declares(spec))
    }
}

impl Hub {
    /// Makes one call. `cancel` stops it and still yields an answer; dropping the future stops it too.
    pub async fn call(
        &self,
        caller: &Caller,
        mut request: CallRequest,
        cancel: CancellationToken,
    ) -> Result<Output, ActionError> {
        let _counted = self.calls.token();
        let id = request.id.clone();
        // Before the audit row is opened, since rows are what a flood costs.
        let per_minute = *self.calls_per_minute.read();
        if !caller.agent.pace.lock().admit(Instant::now(), per_minute) {
            let error = ErrorCode::RateLimited.because(format!(
                "An agent may make {per_minute} calls a minute, so nothing ran. Slow down and try again."
            ));
            return Err(explain(error, &id));
        }
        let target = Target::find(&request.action);
        let mut entry = Entry::open(self, &caller.agent, &request, target.as_ref().ok().copied());
        let outcome = async {
            if caller.revoked.is_cancelled() {
                return Err(unauthorized());
            }
            entry.admit(&mut request, &cancel)?;
            let target = target?;
            let device = match request.arguments.shift_remove("device") {
                None | Some(Value::Null) => None,
                Some(Value::String(name)) => Some(name),
                Some(_) => {
                    return Err(ErrorCode::InvalidArguments.because(
                        "device: expected a computer's name or id. Correct it and call again.",
                    ));
                }
            };
            let (agent, device) = (&*caller.agent, device.as_deref());
            let spec = match target {
                Target::Status => {
                    return self
                        .status(agent, device, &request.arguments)
                        .await
                        .map(Output::from);
                }
                Target::Outcome => {
                    return self
                        .outcome(agent, device, &request.arguments)
                        .await
                        .map(Output::from);
                }
                Target::Action(spec) => spec,
            };
            let device = agent.owner.state.lock().choose(&agent.id, device)?;
            entry.row.device = Some(device.clone());
            let demand = gate(agent, &device, spec, &request)?;
            self.can_route()?;
            if cancel.is_cancelled() {
                return Err(ErrorCode::Cancelled
                    .because("The call was cancelled before it was sent; nothing ran."));
            }
            let reason = request.context.reason;
            let call = Call {
                ticket: 0,
                agent: agent.id.clone(),
                call_id: request.id,
                action: spec.full_name(),
                arguments: request.arguments,
                timeout_ms: demand.deadline.as_millis() as u64,
                dry_run: request.context.dry_run,
                reason: reason.map(|text| text.chars().take(limits::REASON_CHARS).collect()),
            };
            let flight = Flight::launch(&agent.owner, &device, call)?;
            self.audit.record(entry.row.clone());
            let cancelled = async {
                tokio::select! {
                    () = cancel.cancelled() => {}
                    () = caller.revoked.cancelled() => {}
                }
            };
            let Answer {
                activity_id,
                outcome,
            } = flight.outcome(self, cancelled).await;
            entry.row.activity_id = activity_id;
            outcome.map_err(|error| match activity_id {
                Some(activity) => error.with("activityId", activity.to_string()),
                None => error,
            })
        }
        .await;
        entry.end(outcome.as_ref().err().map(|error| error.code));
        outcome.map_err(|error| explain(error, &id))
    }

    /// Whether calls can be handed over at all.
    pub fn can_route(&self) -> Result<(), ActionError> {
        let why = if self.draining.is_cancelled() {
            "The relay is shutting down, so nothing ran. Try again shortly."
        } else if self.audit.is_failing() {
            "The relay cannot write its audit, so nothing ran. Its disk may be full: tell the user, and try again later."
        } else {
            return Ok(());
        };
        Err(ErrorCode::RoutingUnavailable.because(why))
    }
}

/// The four gates, then the arguments, then the gates for what those arguments also need.
fn gate(
    agent: &Agent,
    id: &DeviceId,
    spec: &Spec,
    request: &CallRequest,
) -> Result<Demand, ActionError> {
    // Parsed first, so that large arguments do not hold the owner's lock.
    let demand = (spec.inspect)(&request.arguments);
    let state = agent.owner.state.lock();
    let link = state.devices.get(id).ok_or_else(no_device)?.online()?;
    let needs = demand.as_ref().map_or(spec.needs, |demand| demand.needs);
    let refusal = match link.access.check(&agent.id, needs) {
        Ok(()) => return demand,
        Err(refusal) => refusal,
    };
    // Word of refusals is the first thing to go when an agent floods the link with them.
    if !request.context.dry_run && link.outbox.waiting() < limits::CALLS_PER_AGENT {
        let refused = RelayFrame::Refused {
            agent: agent.id.clone(),
            call_id: request.id.clone(),
            action: spec.full_name(),
            code: refusal.code,
        };
        link.outbox.offer(refused);
    }
    Err(refusal)
}
