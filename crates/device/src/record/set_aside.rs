//! Files that a command made and Deskhand renamed, as entries of their own.

use std::path::Path;

use deskhand_host::commands::SetAside;
use deskhand_protocol::{ActivityId, ErrorCode, Fact};
use jiff::Timestamp;
use rusqlite::params;

use super::{MAX_FACTS, MAX_TEXT_BYTES, Record};
use crate::{control::Entry, visible::clipped};

const WHY: &str = "These files appeared while this agent's command ran, and other programs run such files by themselves. Nothing is lost. If you made or trust them, undo this entry, which first ends any contained command that could change them.";
const RENAMED: &str = "Renamed to";

impl Entry {
    /// Where the files are that this entry says were set aside, until it is undone.
    pub(crate) fn set_aside(&self) -> Vec<&Path> {
        let is_one = self.call_id.0.is_empty()
            && self.error_code == Some(ErrorCode::ApprovalRequired)
            && !self.undone;
        let facts = self
            .facts
            .iter()
            .filter(|fact| is_one && fact.label == RENAMED);
        facts.map(|fact| Path::new(&fact.value)).collect()
    }
}

impl Record {
    /// How many such entries this run has made.
    pub fn set_asides(&self) -> u32 {
        self.status.lock().set_asides
    }

    /// The entry has the agent and action of the `call` that started the command.
    pub fn set_aside(&self, call: ActivityId, all: &[SetAside]) {
        // An undo goes by the facts, so none may be left out.
        for some in all.chunks(MAX_FACTS) {
            self.add_set_aside(call, some);
        }
    }

    fn add_set_aside(&self, call: ActivityId, all: &[SetAside]) {
        let subject = match all {
            [] => return,
            [only] => format!("Set aside {}", only.path),
            [first, rest @ ..] => format!("Set aside {} and {} more", first.path, rest.len()),
        };
        let facts = all.iter().map(|one| match &one.outcome {
            Ok(aside) => Fact::new(RENAMED, aside),
            Err(why) => Fact::new("Still in place", format!("{}: {why}", one.path)),
        });
        self.status.lock().set_asides += 1;
        let _ = self.write(|db| {
            db.execute(
                "INSERT INTO activity (at, agent_key, agent, call_id, action, capability, subject,
                                       decision, outcome, error_code, error_message, facts)
                 SELECT ?2, agent_key, agent, '', action, capability, ?3, 'refused', 'refused', ?4, ?5, ?6
                 FROM activity WHERE id = ?1",
                params![
                    call.0,
                    Timestamp::now().as_millisecond(),
                    clipped(&subject, MAX_TEXT_BYTES),
                    ErrorCode::ApprovalRequired.name(),
                    WHY,
                    serde_json::json!(facts.collect::<Vec<_>>()).to_string(),
                ],
            )
        });
        let _ = self.sync();
    }
}
