//! The activity record: who did what, when, under which decision, with which outcome.

mod export;
mod query;
mod retention;
mod set_aside;

use std::{
    collections::HashMap,
    error::Error,
    fmt::Display,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use deskhand_host::{Notes, database::Database, os};
use deskhand_protocol::{ActionError, ActivityId, CallId, ErrorCode, Fact};
use jiff::Timestamp;
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, params};
use rusqlite_migration::{M, Migrations};
use serde::Serialize;
use tokio::sync::watch;

use crate::{
    control::{CallSummary, Decision, Outcome},
    visible::clipped,
};

const MAX_TEXT_BYTES: usize = 4 << 10;
const MAX_DIFF_BYTES: usize = 64 << 10;
const MAX_FACTS: usize = 50;
/// A refusal costs an agent nothing, so it must not be a way to fill the disk.
const MAX_REFUSALS_PER_MINUTE: u32 = 1_000;

pub struct Record {
    path: PathBuf,
    writer: Mutex<Database>,
    status: Mutex<Status>,
    revision: AtomicU32,
    changed: watch::Sender<()>,
}

#[derive(Default)]
struct Status {
    /// Why the latest write failed.
    failure: Option<String>,
    /// Why the latest sync did. Writes can go on succeeding meanwhile.
    sync_failure: Option<String>,
    last_calls: HashMap<String, Timestamp>,
    set_asides: u32,
    refusal_minute: u64,
    refusals: HashMap<String, u32>,
}

pub struct NewEntry<'a> {
    pub call: &'a CallSummary,
    pub call_id: &'a CallId,
}

pub enum Begun {
    Now(ActivityId),
    /// This very call was made before.
    Before(ActivityId),
    /// The id was used for another call.
    Differently,
}

pub struct Ending<'a> {
    pub outcome: Outcome,
    pub decision: Decision,
    pub error: Option<&'a ActionError>,
    pub took: Duration,
    pub notes: Notes,
}

/// An enum's name in JSON, which is also its name in the database.
fn word(value: impl Serialize) -> Option<String> {
    serde_json::json!(value).as_str().map(str::to_owned)
}

impl Record {
    pub fn open(path: &Path, changed: watch::Sender<()>) -> Result<Self, Box<dyn Error>> {
        let mut db = Connection::open(path)?;
        // Each call writes six pages, so they are small.
        // Without `fullfsync`, a sync on macOS leaves the data in the drive's cache.
        db.execute_batch(
            "PRAGMA page_size = 2048; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
             PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
             PRAGMA cache_size = -1024; PRAGMA journal_size_limit = 8388608;",
        )?;
        Migrations::from_slice(&[M::up(include_str!("schema.sql"))]).to_latest(&mut db)?;
        let record = Self {
            path: path.to_owned(),
            status: Mutex::new(Status {
                last_calls: query::last_calls(&db)?,
                ..Status::default()
            }),
            writer: Mutex::new(Database::new(db, path)?),
            revision: AtomicU32::new(0),
            changed,
        };
        // Entries left open were cut short. On a full disk they stay open, and read as interrupted.
        let _ = record.write(|db| {
            db.execute(
                "UPDATE activity SET outcome = iif(outcome = 'waiting', 'refused', 'interrupted'),
                                     digest = iif(outcome = 'waiting', NULL, digest)
                 WHERE outcome IN ('waiting', 'running')",
                [],
            )
        });
        Ok(record)
    }

    /// The change survives a crash of Deskhand. To survive a power cut it must be synced too.
    fn write<T>(
        &self,
        change: impl FnOnce(&Database) -> rusqlite::Result<T>,
    ) -> Result<T, ActionError> {
        let written = change(&self.writer.lock());
        self.status.lock().failure = written.as_ref().err().map(ToString::to_string);
        self.revision.fetch_add(1, Ordering::Relaxed);
        self.changed.send_replace(());
        written.map_err(unwritable)
    }

    /// Leaves [`sync`](Self::sync) less to wait for.
    pub fn begin_sync(&self) {
        self.writer.lock().begin_sync();
    }

    pub fn sync(&self) -> Result<(), ActionError> {
        let synced = self.writer.lock().sync();
        self.status.lock().sync_failure = synced.as_ref().err().map(ToString::to_string);
        synced.map_err(unwritable)
    }

    /// Records a call before it runs. With the `digest` of its arguments, that uses up its id.
    pub fn begin(&self, entry: &NewEntry, digest: Option<&[u8]>) -> Result<Begun, ActionError> {
        self.saw_call(&entry.call.agent_key);
        self.write(|db| {
            let earlier = db
                .prepare_cached(
                    "SELECT id, digest = ?3 FROM activity
                     WHERE agent_key = ?1 AND call_id = ?2 AND digest NOT NULL AND ?3 NOT NULL",
                )?
                .query_row(
                    params![entry.call.agent_key, entry.call_id.0, digest],
                    |row| Ok((ActivityId(row.get(0)?), row.get(1)?)),
                );
            Ok(match earlier.optional()? {
                Some((id, true)) => Begun::Before(id),
                Some((_, false)) => Begun::Differently,
                None => Begun::Now(insert(db, entry, digest, None)?),
            })
        })
    }

    /// Records a call that did not get to run.
    pub fn refuse(&self, entry: &NewEntry, error: &ActionError) -> Option<ActivityId> {
        if !self.status.lock().admits_refusal(&entry.call.agent_key) {
            return None;
        }
        self.saw_call(&entry.call.agent_key);
        self.write(|db| insert(db, entry, None, Some(error))).ok()
    }

    /// Notes that a call now waits for approval, or runs after one.
    pub fn mark(
        &self,
        id: ActivityId,
        outcome: Outcome,
        decision: Decision,
    ) -> Result<(), ActionError> {
        self.write(|db| {
            db.prepare_cached("UPDATE activity SET outcome = ?2, decision = ?3 WHERE id = ?1")?
                .execute(params![id.0, word(outcome), word(decision)])
                .map(drop)
        })?;
        match outcome {
            Outcome::Running => self.sync(),
            _ => Ok(()),
        }
    }

    /// A call that was refused gives its id back. If this fails, the entry reads as interrupted.
    pub fn end(&self, id: ActivityId, ending: &Ending) {
        let facts = ending.notes.facts.iter().take(MAX_FACTS);
        let facts: Vec<_> = facts
            .map(|fact| Fact {
                phrase: fact.phrase,
                ..Fact::new(&fact.label, clipped(&fact.value, MAX_TEXT_BYTES))
            })
            .collect();
        let _ = self.write(|db| {
            db.prepare_cached(
                "UPDATE activity SET outcome = ?2, decision = ?3, error_code = ?4, error_message = ?5,
                     duration_ms = ?6, facts = ?7, diff = ?8, digest = iif(?2 = 'refused', NULL, digest)
                 WHERE id = ?1",
            )?
            .execute(params![
                id.0,
                word(ending.outcome),
                word(ending.decision),
                ending.error.map(|error| error.code.name()),
                ending.error.map(message_to_keep),
                u32::try_from(ending.took.as_millis()).ok(),
                (!facts.is_empty()).then(|| serde_json::json!(facts).to_string()),
                ending.notes.diff.as_deref().map(|diff| clipped(diff, MAX_DIFF_BYTES)),
            ])
        });
        if !ending.notes.undone.is_empty() {
            self.mark_undone(&ending.notes.undone);
        }
    }

    pub fn mark_undone(&self, ids: &[ActivityId]) {
        let ids: Vec<_> = ids.iter().map(|id| id.0).collect();
        let _ = self.write(|db| {
            db.execute(
                "UPDATE activity SET undone = 1 WHERE id IN (SELECT value FROM json_each(?1))",
                [serde_json::json!(ids).to_string()],
            )
        });
    }

    fn saw_call(&self, agent_key: &str) {
        let last_calls = &mut self.status.lock().last_calls;
        last_calls.insert(agent_key.to_owned(), Timestamp::now());
    }

    pub fn last_call(&self, agent_key: &str) -> Option<Timestamp> {
        self.status.lock().last_calls.get(agent_key).copied()
    }

    pub fn failure(&self) -> Option<String> {
        let status = self.status.lock();
        status.failure.clone().or(status.sync_failure.clone())
    }

    pub fn revision(&self) -> u32 {
        self.revision.load(Ordering::Relaxed)
    }

    /// Returns once no write is stuck.
    pub fn wait_until_responsive(&self) {
        drop(self.writer.lock());
    }
}

impl Status {
    fn admits_refusal(&mut self, agent_key: &str) -> bool {
        let minute = os::now().as_secs() / 60;
        if self.refusal_minute != minute {
            self.refusal_minute = minute;
            self.refusals.clear();
        }
        let count = self.refusals.entry(agent_key.to_owned()).or_default();
        *count = count.saturating_add(1);
        *count <= MAX_REFUSALS_PER_MINUTE
    }
}

fn unwritable(error: impl Display) -> ActionError {
    ErrorCode::RecordFailed.because(format!(
        "Deskhand cannot write its activity record ({error}), so nothing ran. Ask the user to check this computer's disk."
    ))
}

/// A complaint about an argument may quote it, and it could be typed text or a password.
fn message_to_keep(error: &ActionError) -> String {
    match error.code {
        ErrorCode::InvalidArguments => error.code.meaning().to_owned(),
        _ => clipped(&error.message, MAX_TEXT_BYTES),
    }
}

fn insert(
    db: &Connection,
    entry: &NewEntry,
    digest: Option<&[u8]>,
    refusal: Option<&ActionError>,
) -> rusqlite::Result<ActivityId> {
    let (decision, outcome) = match refusal {
        Some(_) => (Decision::Refused, Outcome::Refused),
        None => (Decision::Granted, Outcome::Running),
    };
    let call = entry.call;
    db.prepare_cached(
        "INSERT INTO activity (at, agent_key, agent, call_id, digest, action, capability, subject,
                               decision, outcome, error_code, error_message)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?
    .insert(params![
        Timestamp::now().as_millisecond(),
        call.agent_key,
        call.agent,
        clipped(&entry.call_id.0, MAX_TEXT_BYTES),
        digest,
        call.action,
        word(call.capability),
        clipped(&call.subject, MAX_TEXT_BYTES),
        word(decision),
        word(outcome),
        refusal.map(|error| error.code.name()),
        refusal.map(message_to_keep),
    ])
    .map(ActivityId)
}
