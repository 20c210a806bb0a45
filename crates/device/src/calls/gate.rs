//! The device's own check of every call. Nothing a relay says is taken on trust.

use std::{sync::Arc, time::Duration};

use deskhand_host::{Prepared, Scope, os};
use deskhand_protocol::{
    ActionError, CallId, Effect, ErrorCode,
    catalog::{self, Spec},
    frames::Call,
};
use jiff::Timestamp;

use super::{
    digest,
    ledger::{Entered, Flight, Plan},
};
use crate::{control::CallSummary, device::Device, settings::AgentKey, visible::clipped};

const MAX_CALL_ID_BYTES: usize = 256;
const MAX_REASON_BYTES: usize = 1_000;

/// Proof that one call passed every gate. Only this module builds one, and it is not `Clone`.
pub struct Permit(Admitted);

pub struct Admitted {
    pub spec: &'static Spec,
    pub action: Box<dyn Prepared>,
    pub scope: Scope,
    /// The agent's own setting makes this call wait for approval.
    pub asks: bool,
    pub dry_run: bool,
    pub reason: Option<String>,
    pub flight: Arc<Flight>,
}

impl Permit {
    pub fn flight(&self) -> &Arc<Flight> {
        &self.0.flight
    }

    pub fn changes(&self) -> bool {
        !self.0.dry_run && self.0.spec.effect != Effect::Reads
    }

    pub fn redeem(self) -> Admitted {
        self.0
    }
}

pub enum Admission {
    First(Box<Permit>),
    /// The same call is already under way.
    Repeat(Arc<Flight>),
}

pub struct Refusal {
    pub call: CallSummary,
    pub call_id: CallId,
    pub error: ActionError,
}

pub fn admit(device: &Device, agent: AgentKey, call: &Call) -> Result<Admission, Box<Refusal>> {
    let spec = catalog::find(&call.action);
    let summary = summary(device, &agent, spec.as_ref().ok().copied());
    let admitted = spec.and_then(|spec| check(device, agent, spec, call, summary.clone()));
    admitted.map_err(|error| {
        Box::new(Refusal {
            call: summary,
            call_id: call.call_id.clone(),
            error,
        })
    })
}

fn check(
    device: &Device,
    agent: AgentKey,
    spec: &'static Spec,
    call: &Call,
    summary: CallSummary,
) -> Result<Admission, ActionError> {
    let arrived = os::now();
    // A closed gate is reported before a bad argument.
    device
        .policy
        .lock()
        .check(&agent, spec.needs, Timestamp::now())?;
    if call.call_id.0.len() > MAX_CALL_ID_BYTES {
        return Err(ErrorCode::InvalidArguments.because(format!(
            "A call id is at most {MAX_CALL_ID_BYTES} bytes. Use a shorter one."
        )));
    }
    let (action, demand) = deskhand_host::prepare(spec, &call.arguments)?;
    let plan = Plan {
        agent,
        call_id: call.call_id.clone(),
        digest: digest::of_call(spec.name, &call.arguments),
        dry_run: call.dry_run,
        needs: demand.needs,
        call: CallSummary {
            subject: action.subject(),
            ..summary
        },
        deadline: arrived + demand.deadline.min(Duration::from_millis(call.timeout_ms)),
    };

    // Held until the call is in the ledger, where a change of policy finds and stops it.
    let policy = device.policy.lock();
    let now = Timestamp::now();
    policy.check(&plan.agent, plan.needs, now)?;
    let authority = policy.authority(&plan.agent, now);
    Ok(match device.ledger.enter(plan)? {
        Entered::Repeat(first) => Admission::Repeat(first),
        Entered::First(flight) => Admission::First(Box::new(Permit(Admitted {
            spec,
            action,
            asks: !(flight.needs - authority.allowed).is_empty(),
            scope: authority.into_scope(&flight.agent),
            dry_run: call.dry_run,
            reason: call
                .reason
                .as_deref()
                .map(|reason| clipped(reason, MAX_REASON_BYTES)),
            flight,
        }))),
    })
}

pub fn summary(device: &Device, agent: &AgentKey, spec: Option<&Spec>) -> CallSummary {
    let policy = device.policy.lock();
    let name = policy
        .settings
        .agent(agent)
        .map(|known| known.name.as_str());
    CallSummary {
        agent_key: agent.text(),
        agent: name.unwrap_or("An unknown agent").to_owned(),
        action: spec.map_or("unknown", |spec| spec.name).to_owned(),
        title: spec.map_or("Unknown action", |spec| spec.title).to_owned(),
        capability: spec.map(|spec| spec.capability),
        subject: String::new(),
    }
}
