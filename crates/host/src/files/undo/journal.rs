//! The steps that can still be undone, and the old content they need.
//!
//! It survives a crash of Deskhand. A step that replaces content is synced, with its copy, so it
//! survives a power cut too. Other steps destroy nothing, and are not.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use cap_std::fs::Dir;
use deskhand_protocol::{ActionError, ActivityId, ErrorCode, Finding, FindingKind, Remedy};
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Params, params};
use tokio_util::sync::CancellationToken;

use super::Step;
use crate::{
    Owner,
    database::Database,
    files::{failure::refuse, handle::if_present},
};

const VERSION: i64 = 1;
const QUOTA: i64 = 1 << 30;
const DAY: u64 = 24 * 60 * 60;
const KEPT_DAYS: i64 = 30;
const BLOCK: u64 = 4096;
/// Copies up to this size go in the database: making a file for one costs several times as much.
const SMALL_COPY: usize = 16 << 10;

const SCHEMA: &str = "
    BEGIN;
    CREATE TABLE steps (
        id INTEGER PRIMARY KEY, owner TEXT NOT NULL, activity INTEGER NOT NULL,
        at INTEGER NOT NULL, bytes INTEGER NOT NULL, token INTEGER NOT NULL,
        kept INTEGER NOT NULL, settled INTEGER NOT NULL, step TEXT NOT NULL
    );
    CREATE INDEX steps_by_activity ON steps (activity);
    CREATE TABLE copies (token INTEGER PRIMARY KEY, content BLOB NOT NULL);
    CREATE TABLE dropped (owner TEXT PRIMARY KEY, through INTEGER NOT NULL);
    PRAGMA user_version = 1;
    COMMIT;";

pub struct Record {
    /// The order in which steps really happened, which concurrent calls' activity ids are not.
    id: i64,
    bytes: i64,
    pub activity: ActivityId,
    /// Names the step's temporary file and its kept copy.
    pub token: u64,
    pub step: Step,
}

pub struct Journal {
    folder: PathBuf,
    quota: i64,
    store: Mutex<Option<Store>>,
    unusable: Mutex<Option<&'static str>>,
}

struct Store {
    db: Database,
    bytes: i64,
    trimmed: Option<Instant>,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("it was written by a newer Deskhand")]
    Newer,
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
    #[error(transparent)]
    Disk(#[from] io::Error),
    #[error(transparent)]
    Step(#[from] serde_json::Error),
}

impl Journal {
    /// Finishes off whatever a crash interrupted. Nothing is created until the first change.
    pub fn open(folder: PathBuf) -> Self {
        let journal = Self {
            folder,
            quota: QUOTA,
            store: Mutex::default(),
            unusable: Mutex::default(),
        };
        if journal.database().exists()
            && let Err(error) = journal.recover()
        {
            tracing::warn!(%error, "interrupted file changes could not be tidied");
        }
        journal
    }

    fn recover(&self) -> Result<(), ActionError> {
        for record in self.with(|store| store.select("NOT settled", []))? {
            record.step.tidy(record.token);
            match record.step.check(&CancellationToken::new()) {
                Ok(()) => self.settle(&record)?,
                Err(_) => self.discard(&record)?,
            }
        }
        self.trim();
        *self.store.lock() = None;
        Ok(())
    }

    pub fn obstacle(&self) -> Option<Finding> {
        self.unusable.lock().map(|why| Finding {
            kind: FindingKind::UndoUnusable,
            problem: format!("No file can be changed, because the undo data {why}."),
            remedy: Some(Remedy::Advice {
                text: "Update Deskhand, or clear the activity record to start afresh.".into(),
            }),
        })
    }

    /// Writes a step down before it happens.
    pub fn begin(
        &self,
        owner: &Owner,
        activity: ActivityId,
        step: Step,
    ) -> Result<Record, ActionError> {
        let token = rand::random::<u64>();
        self.with(|store| {
            let json = serde_json::to_string(&step)?;
            let bytes = (json.len() as u64
                + step
                    .kept_bytes()
                    .map_or(0, |size| size.next_multiple_of(BLOCK))) as i64;
            let insert = "INSERT INTO steps VALUES (NULL, ?, ?, unixepoch(), ?, ?, ?, FALSE, ?)";
            store.run(
                insert,
                params![
                    owner.0,
                    activity.0,
                    bytes,
                    token as i64,
                    step.is_kept(),
                    json
                ],
            )?;
            store.bytes += bytes;
            Ok(Record {
                id: store.db.last_insert_rowid(),
                bytes,
                activity,
                token,
                step,
            })
        })
    }

    /// The step has happened.
    pub fn settle(&self, record: &Record) -> Result<(), ActionError> {
        self.with(|store| {
            let json = serde_json::to_string(&record.step)?;
            store.run(
                "UPDATE steps SET settled = TRUE, step = ? WHERE id = ?",
                params![json, record.id],
            )
        })
    }

    /// The step is about to be taken back.
    pub fn unsettle(&self, record: &Record) -> Result<(), ActionError> {
        self.with(|store| store.run("UPDATE steps SET settled = FALSE WHERE id = ?", [record.id]))
    }

    pub fn discard(&self, record: &Record) -> Result<(), ActionError> {
        self.with(|store| self.remove(store, record))
    }

    fn remove(&self, store: &mut Store, record: &Record) -> Result<(), Error> {
        if record.step.kept_bytes().is_some() {
            if_present(fs::remove_file(self.copy(record.token)))?;
            store.run("DELETE FROM copies WHERE token = ?", [record.token as i64])?;
        }
        store.run("DELETE FROM steps WHERE id = ?", [record.id])?;
        store.bytes -= record.bytes * store.db.changes() as i64;
        Ok(())
    }

    /// Once this returns, the copy and its step are on the disk.
    pub fn keep(&self, token: u64, content: &[u8]) -> io::Result<()> {
        let is_small = content.len() <= SMALL_COPY;
        if !is_small {
            let mut copy = fs::File::create(self.copy(token))?;
            copy.write_all(content)?;
            copy.sync_data()?;
            let folder = Dir::open_ambient_dir(&self.folder, cap_std::ambient_authority())?;
            crate::files::os::sync_folder(&folder);
        }
        let kept = self.with(|store| {
            if is_small {
                let insert = "INSERT INTO copies VALUES (?, ?)";
                store.run(insert, params![token as i64, content])?;
            }
            Ok(store.db.sync()?)
        });
        kept.map_err(|error| refuse(error.code, format!("was not changed. {}", error.message)))
    }

    /// None where the copy is missing or cannot be read.
    pub fn kept(&self, token: u64) -> Option<Vec<u8>> {
        let select = "SELECT content FROM copies WHERE token = ?";
        let small = self.with(|store| {
            Ok(store
                .db
                .query_row(select, [token as i64], |row| row.get(0))?)
        });
        small.ok().or_else(|| fs::read(self.copy(token)).ok())
    }

    /// The steps of one change, or with `since` also of all that began or happened later. Newest first.
    pub fn records(
        &self,
        owner: &Owner,
        activity: ActivityId,
        since: bool,
    ) -> Result<Vec<Record>, ActionError> {
        let which = if since {
            "owner = ?1 AND activity IN (SELECT activity FROM steps WHERE owner = ?1 AND id >=
                (SELECT min(id) FROM steps WHERE owner = ?1 AND activity >= ?2))"
        } else {
            "owner = ?1 AND activity = ?2"
        };
        self.with(|store| store.select(which, params![owner.0, activity.0]))
    }

    /// The newest of this owner's changes that age or the quota has pushed out.
    pub fn dropped_through(&self, owner: &Owner) -> Result<Option<ActivityId>, ActionError> {
        self.with(|store| {
            let through = store.db.query_row(
                "SELECT through FROM dropped WHERE owner = ?",
                [&owner.0],
                |row| row.get(0),
            );
            Ok(through.optional()?.map(ActivityId))
        })
    }

    pub fn undoable(&self, activities: &[ActivityId]) -> Result<Vec<ActivityId>, ActionError> {
        if activities.is_empty() || !self.database().exists() {
            return Ok(Vec::new());
        }
        self.with(|store| {
            let mut query = store
                .db
                .prepare_cached("SELECT min(kept) FROM steps WHERE activity = ?")?;
            let mut undoable = Vec::new();
            for &activity in activities {
                if query.query_row([activity.0], |row| row.get::<_, Option<bool>>(0))? == Some(true)
                {
                    undoable.push(activity);
                }
            }
            Ok(undoable)
        })
    }

    /// Drops old changes, and past the quota the oldest of whoever keeps the most, so that one
    /// busy agent cannot push out the undo of the others.
    pub fn trim(&self) {
        let mut store = self.store.lock();
        if let Some(Err(error)) = store.as_mut().map(|store| self.trim_store(store)) {
            tracing::warn!(%error, "old undo data could not be dropped");
        }
    }

    fn trim_store(&self, store: &mut Store) -> Result<(), Error> {
        if store
            .trimmed
            .is_none_or(|at| at.elapsed() > Duration::from_secs(DAY))
        {
            store.trimmed = Some(Instant::now());
            let old = "activity IN (SELECT activity FROM steps WHERE at < unixepoch() - ?)";
            self.drop_changes(store, old, [KEPT_DAYS * DAY as i64])?;
        }
        if store.bytes > self.quota {
            // A tenth more than needed goes, so that the next changes do not each pay for this.
            let oldest_of_largest = "activity IN (
                SELECT activity FROM (
                    SELECT activity, sum(bytes) OVER (ORDER BY id) - bytes AS earlier FROM steps
                    WHERE owner = (SELECT owner FROM steps GROUP BY owner ORDER BY sum(bytes) DESC)
                ) WHERE earlier < ?)";
            self.drop_changes(
                store,
                oldest_of_largest,
                [store.bytes - self.quota + self.quota / 10],
            )?;
        }
        Ok(())
    }

    fn drop_changes(
        &self,
        store: &mut Store,
        which: &str,
        params: impl Params,
    ) -> Result<(), Error> {
        for record in store.select(which, params)? {
            let note = "INSERT INTO dropped SELECT owner, activity FROM steps WHERE id = ?
                ON CONFLICT DO UPDATE SET through = max(through, excluded.through)";
            store.run(note, [record.id])?;
            self.remove(store, &record)?;
        }
        Ok(())
    }

    pub fn forget(&self) -> io::Result<()> {
        let mut store = self.store.lock();
        *store = None;
        if_present(fs::remove_dir_all(&self.folder))?;
        *self.unusable.lock() = None;
        Ok(())
    }

    fn database(&self) -> PathBuf {
        self.folder.join("journal.db")
    }

    fn copy(&self, token: u64) -> PathBuf {
        self.folder.join(format!("{token:016x}"))
    }

    fn with<T>(&self, work: impl FnOnce(&mut Store) -> Result<T, Error>) -> Result<T, ActionError> {
        let mut store = self.store.lock();
        let outcome = match &mut *store {
            Some(store) => work(store),
            None => Store::open(&self.folder, &self.database())
                .and_then(|opened| work(store.insert(opened))),
        };
        outcome.map_err(|error| {
            use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
            match &error {
                Error::Newer => *self.unusable.lock() = Some("is from a newer version of Deskhand"),
                Error::Database(cause) if matches!(cause.sqlite_error_code(), Some(DatabaseCorrupt | NotADatabase)) => {
                    *self.unusable.lock() = Some("is damaged");
                }
                _ => {}
            }
            ErrorCode::FsFailed.because(format!(
                "Deskhand cannot use its undo data: {error}. Ask the user to check that the disk has room, and to run `deskhand doctor`."
            ))
        })
    }
}

impl Store {
    fn open(folder: &Path, database: &Path) -> Result<Self, Error> {
        crate::files::os::create_private_folders(folder)?;
        let db = Connection::open(database)?;
        let version: i64 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if version > VERSION {
            return Err(Error::Newer);
        }
        // Without `fullfsync`, a power cut during a checkpoint can damage the file on macOS.
        db.execute_batch(
            "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
             PRAGMA fullfsync = ON; PRAGMA cache_size = -256;",
        )?;
        if version == 0 {
            db.execute_batch(SCHEMA)?;
        }
        let bytes = db.query_row("SELECT coalesce(sum(bytes), 0) FROM steps", [], |row| {
            row.get(0)
        })?;
        Ok(Self {
            db: Database::new(db, database)?,
            bytes,
            trimmed: None,
        })
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<(), Error> {
        self.db.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    fn select(&self, which: &str, params: impl Params) -> Result<Vec<Record>, Error> {
        let sql = format!(
            "SELECT id, bytes, activity, token, step FROM steps WHERE {which} ORDER BY id DESC"
        );
        let mut query = self.db.prepare(&sql)?;
        let records = query.query_and_then(params, |row| {
            Ok(Record {
                id: row.get(0)?,
                bytes: row.get(1)?,
                activity: ActivityId(row.get(2)?),
                token: row.get::<_, i64>(3)? as u64,
                step: serde_json::from_str(&row.get::<_, String>(4)?)?,
            })
        })?;
        records.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::{Before, Content},
        *,
    };

    fn keep(journal: &Journal, owner: &str, activity: i64, size: usize) {
        let old = vec![0; size];
        let before = Before::Kept {
            content: Content::of(&old),
            date: jiff::Timestamp::UNIX_EPOCH,
        };
        let step = Step::Wrote {
            path: "a".into(),
            content: Content::of(b""),
            before,
        };
        let record = journal
            .begin(&Owner(owner.into()), ActivityId(activity), step)
            .unwrap();
        journal.keep(record.token, &old).unwrap();
        journal.settle(&record).unwrap();
        journal.trim();
    }

    fn small_copies(journal: &Journal) -> i64 {
        let count = "SELECT count(*) FROM copies";
        let counted = journal.with(|store| Ok(store.db.query_row(count, [], |row| row.get(0))?));
        counted.unwrap()
    }

    #[test]
    fn the_quota_drops_the_oldest_changes_of_the_busiest_agent() {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal {
            quota: 1 << 20,
            ..Journal::open(folder.path().to_owned())
        };
        keep(&journal, "quiet", 1, 10);
        (2..=7).for_each(|activity| keep(&journal, "busy", activity, 300 << 10));

        let kept = journal
            .undoable(&[1, 2, 3, 4, 5, 6, 7].map(ActivityId))
            .unwrap();
        assert_eq!(kept, [1, 5, 6, 7].map(ActivityId));
        assert_eq!(
            journal.dropped_through(&Owner("busy".into())),
            Ok(Some(ActivityId(4)))
        );
        assert_eq!(journal.dropped_through(&Owner("quiet".into())), Ok(None));
        let files = fs::read_dir(folder.path())
            .unwrap()
            .map(|file| file.unwrap().path());
        assert_eq!(files.filter(|file| file.extension().is_none()).count(), 3);
        assert_eq!(small_copies(&journal), 1);
    }

    #[test]
    fn old_changes_are_dropped_at_the_next_start() {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::open(folder.path().to_owned());
        (1..=2).for_each(|activity| keep(&journal, "agent", activity, 10));
        let age = "UPDATE steps SET at = at - 31 * 86400 WHERE activity = 1";
        journal.with(|store| store.run(age, [])).unwrap();
        drop(journal);

        let journal = Journal::open(folder.path().to_owned());
        assert_eq!(
            journal.undoable(&[1, 2].map(ActivityId)),
            Ok(vec![ActivityId(2)])
        );
        assert_eq!(small_copies(&journal), 1);
    }
}
