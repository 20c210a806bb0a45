//! The activity record: who did what, when, under which decision, with which outcome.

mod export;
mod intake;
mod query;
mod retention;
mod rows;
mod set_aside;
#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    error::Error,
    fmt::Display,
    mem,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use deskhand_host::{Notes, database::Database, os};
use deskhand_protocol::{ActionError, ActivityId, CallId, ErrorCode};
use jiff::Timestamp;
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, params};
use rusqlite_migration::{M, Migrations};
use serde::Serialize;
use tokio::sync::watch;

use self::{
    intake::Intake,
    rows::{Closing, Opening},
};
use crate::control::{CallSummary, Decision, Outcome};

const MAX_TEXT_BYTES: usize = 4 << 10;
const MAX_FACTS: usize = 50;
/// A refusal costs an agent nothing, so it must not be a way to fill the disk.
const MAX_REFUSALS_PER_MINUTE: u32 = 1_000;

pub struct Record {
    path: PathBuf,
    writer: Mutex<Writer>,
    status: Mutex<Status>,
    revision: AtomicU32,
    changed: watch::Sender<()>,
}

type Failure = Box<dyn Error + Send + Sync>;

struct Writer {
    db: Database,
    intake: Intake,
    last_call_changed: bool,
}

impl Writer {
    /// The database, with every entry in it.
    fn whole(&mut self) -> Result<&Database, Failure> {
        self.intake.move_into(&self.db)?;
        Ok(&self.db)
    }
}

#[derive(Default)]
struct Status {
    /// Why the latest write failed.
    failure: Option<String>,
    /// Why the latest sync did. Writes can go on succeeding meanwhile.
    sync_failure: Option<String>,
    /// Why the intake cannot be emptied.
    intake_failure: Option<String>,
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
        // A call that changes something writes six pages, so they are small.
        // Without `fullfsync`, a sync on macOS leaves the data in the drive's cache.
        db.execute_batch(
            "PRAGMA page_size = 2048; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
             PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
             PRAGMA cache_size = -1024; PRAGMA journal_size_limit = 8388608;",
        )?;
        Migrations::from_slice(&[M::up(include_str!("schema.sql"))]).to_latest(&mut db)?;
        let intake = path.with_extension("intake");
        let intake = Intake::open(&intake).map_err(|why| format!("{}: {why}", intake.display()))?;
        let record = Self {
            path: path.to_owned(),
            status: Mutex::default(),
            writer: Mutex::new(Writer {
                db: Database::new(db, path)?,
                intake,
                last_call_changed: false,
            }),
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
        let last_calls = query::last_calls(&record.writer.lock().db)?;
        record.status.lock().last_calls = last_calls;
        Ok(record)
    }

    /// The change survives a crash of Deskhand. To survive a power cut it must be synced too.
    fn write<T>(
        &self,
        change: impl FnOnce(&Database) -> rusqlite::Result<T>,
    ) -> Result<T, ActionError> {
        self.write_with(|writer| Ok(change(writer.whole()?)?))
    }

    fn write_with<T>(
        &self,
        change: impl FnOnce(&mut Writer) -> Result<T, Failure>,
    ) -> Result<T, ActionError> {
        let mut writer = self.writer.lock();
        let written = change(&mut writer);
        let mut status = self.status.lock();
        status.failure = written.as_ref().err().map(ToString::to_string);
        status.intake_failure.take_if(|_| writer.intake.is_empty());
        drop((status, writer));
        self.revision.fetch_add(1, Ordering::Relaxed);
        self.changed.send_replace(());
        written.map_err(unwritable)
    }

    /// Moves the newest entries into the database. Each failure counts as a change, as does the
    /// first success after one.
    pub fn empty_intake(&self) {
        let failure = self.writer.lock().whole().err().map(|why| why.to_string());
        let fails = failure.is_some();
        let failed = mem::replace(&mut self.status.lock().intake_failure, failure).is_some();
        if fails || failed {
            self.changed.send_replace(());
        }
    }

    /// Leaves [`sync`](Self::sync) less to wait for.
    pub fn begin_sync(&self) {
        self.writer.lock().db.begin_sync();
    }

    pub fn sync(&self) -> Result<(), ActionError> {
        let synced = self.writer.lock().db.sync();
        self.status.lock().sync_failure = synced.as_ref().err().map(ToString::to_string);
        synced.map_err(unwritable)
    }

    /// Records a call before it runs. With the `digest` of its arguments, that uses up its id.
    /// Only the entry of a call that `changes` something is covered by the next [`sync`](Self::sync).
    pub fn begin(
        &self,
        entry: &NewEntry,
        digest: Option<&[u8]>,
        changes: bool,
    ) -> Result<Begun, ActionError> {
        self.saw_call(&entry.call.agent_key);
        self.write_with(|writer| {
            // Where changes and reads take turns, moving each read would cost more than it saves.
            let is_direct = mem::replace(&mut writer.last_call_changed, changes) || changes;
            let Writer { db, intake, .. } = writer;
            let opening = Opening::of(entry, digest);
            let moved = match is_direct || !intake.can_take(&opening) {
                true => intake.move_into(db),
                false => Ok(()),
            };
            let earlier = db
                .prepare_cached(
                    "SELECT id, digest = ?3 FROM activity
                     WHERE agent_key = ?1 AND call_id = ?2 AND digest NOT NULL AND ?3 NOT NULL",
                )?
                .query_row(
                    params![entry.call.agent_key, entry.call_id.0, digest],
                    |row| Ok((ActivityId(row.get(0)?), row.get(1)?)),
                );
            // Even on a full disk, the repeat of a change must not be told that nothing ran.
            Ok(match (earlier.optional()?, moved) {
                (Some((id, true)), _) => Begun::Before(id),
                (Some((_, false)), _) => Begun::Differently,
                (None, Err(error)) => return Err(error),
                (None, Ok(())) if is_direct => {
                    Begun::Now(opening.insert(db, None, &Closing::NOT_YET)?)
                }
                (None, Ok(())) => Begun::Now(intake.begin(db, opening)?),
            })
        })
    }

    /// Records a call that did not get to run.
    pub fn refuse(&self, entry: &NewEntry, error: &ActionError) -> Option<ActivityId> {
        if !self.status.lock().admits_refusal(&entry.call.agent_key) {
            return None;
        }
        self.saw_call(&entry.call.agent_key);
        let (opening, closing) = (Opening::of(entry, None), Closing::of_refusal(error));
        self.write(|db| opening.insert(db, None, &closing)).ok()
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

    /// If this fails, the entry reads as interrupted.
    pub fn end(&self, id: ActivityId, ending: &Ending) {
        let closing = Closing::of(ending);
        let _ = self.write_with(|Writer { db, intake, .. }| match intake.holds(id) {
            true => intake.end(id, closing),
            false => Ok(closing.update(db, id)?),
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
        let failures = [
            &status.failure,
            &status.sync_failure,
            &status.intake_failure,
        ];
        failures.into_iter().find_map(Clone::clone)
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
