//! What is kept of a call when it begins and when it ends.

use deskhand_protocol::{ActionError, ActivityId, Capability, ErrorCode, Fact};
use jiff::Timestamp;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::{Ending, MAX_FACTS, MAX_TEXT_BYTES, NewEntry, word};
use crate::{
    control::{Decision, Outcome},
    visible::clipped,
};

const MAX_DIFF_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
pub struct Opening {
    /// Unix milliseconds.
    at: i64,
    agent_key: String,
    agent: String,
    pub call_id: String,
    /// In hex.
    digest: Option<String>,
    action: String,
    capability: Option<Capability>,
    subject: String,
}

impl Opening {
    pub fn of(entry: &NewEntry, digest: Option<&[u8]>) -> Self {
        let call = entry.call;
        Self {
            at: Timestamp::now().as_millisecond(),
            agent_key: call.agent_key.clone(),
            agent: call.agent.clone(),
            call_id: clipped(&entry.call_id.0, MAX_TEXT_BYTES),
            digest: digest.map(hex::encode),
            action: call.action.clone(),
            capability: call.capability,
            subject: clipped(&call.subject, MAX_TEXT_BYTES),
        }
    }

    /// Without an `id`, it takes the next one.
    pub fn insert(
        &self,
        db: &Connection,
        id: Option<ActivityId>,
        state: &Closing,
    ) -> rusqlite::Result<ActivityId> {
        db.prepare_cached(
            "INSERT INTO activity (id, at, agent_key, agent, call_id, digest, action, capability, subject,
                                   outcome, decision, error_code, error_message, duration_ms, facts, diff)
             VALUES (?, ?, ?, ?, ?, unhex(?), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        )?
        .insert(params![
            id.map(|id| id.0),
            self.at,
            self.agent_key,
            self.agent,
            self.call_id,
            self.digest.as_ref().filter(|_| state.uses_up_id()),
            self.action,
            word(self.capability),
            self.subject,
            word(state.outcome),
            word(state.decision),
            state.error_code.map(ErrorCode::name),
            state.error_message,
            state.duration_ms,
            state.facts_as_json(),
            state.diff,
        ])
        .map(ActivityId)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Closing {
    outcome: Outcome,
    decision: Decision,
    error_code: Option<ErrorCode>,
    error_message: Option<String>,
    duration_ms: Option<u32>,
    facts: Vec<Fact>,
    diff: Option<String>,
}

impl Closing {
    /// What stands in for it while the call runs.
    pub const NOT_YET: Self = Self {
        outcome: Outcome::Running,
        decision: Decision::Granted,
        error_code: None,
        error_message: None,
        duration_ms: None,
        facts: Vec::new(),
        diff: None,
    };

    pub fn of_refusal(error: &ActionError) -> Self {
        Self {
            outcome: Outcome::Refused,
            decision: Decision::Refused,
            error_code: Some(error.code),
            error_message: Some(message_to_keep(error)),
            ..Self::NOT_YET
        }
    }

    pub fn of(ending: &Ending) -> Self {
        let facts = ending.notes.facts.iter().take(MAX_FACTS).map(|fact| Fact {
            phrase: fact.phrase,
            ..Fact::new(&fact.label, clipped(&fact.value, MAX_TEXT_BYTES))
        });
        let diff = ending.notes.diff.as_deref();
        Self {
            outcome: ending.outcome,
            decision: ending.decision,
            error_code: ending.error.map(|error| error.code),
            error_message: ending.error.map(message_to_keep),
            duration_ms: u32::try_from(ending.took.as_millis()).ok(),
            facts: facts.collect(),
            diff: diff.map(|diff| clipped(diff, MAX_DIFF_BYTES)),
        }
    }

    /// A call that was refused gives its id back.
    fn uses_up_id(&self) -> bool {
        self.outcome != Outcome::Refused
    }

    fn facts_as_json(&self) -> Option<String> {
        (!self.facts.is_empty()).then(|| serde_json::json!(self.facts).to_string())
    }

    pub fn update(&self, db: &Connection, id: ActivityId) -> rusqlite::Result<()> {
        db.prepare_cached(
            "UPDATE activity SET outcome = ?2, decision = ?3, error_code = ?4, error_message = ?5,
                 duration_ms = ?6, facts = ?7, diff = ?8, digest = iif(?9, digest, NULL)
             WHERE id = ?1",
        )?
        .execute(params![
            id.0,
            word(self.outcome),
            word(self.decision),
            self.error_code.map(ErrorCode::name),
            self.error_message,
            self.duration_ms,
            self.facts_as_json(),
            self.diff,
            self.uses_up_id(),
        ])
        .map(drop)
    }
}

/// A complaint about an argument may quote it, and it could be typed text or a password.
fn message_to_keep(error: &ActionError) -> String {
    match error.code {
        ErrorCode::InvalidArguments => error.code.meaning().to_owned(),
        _ => clipped(&error.message, MAX_TEXT_BYTES),
    }
}
