//! A SQLite database whose commits are synced when its owner asks, and not as they are made. The
//! owner can then work while the disk does, which `synchronous = FULL` does not allow.

use std::{
    fs::File,
    io::{self, Write},
    ops::Deref,
    path::Path,
};

use rusqlite::Connection;

use crate::os;

/// Syncing a file that has grown takes twice as long, so the log grows this much at a time.
const GROWTH: u64 = 256 << 10;

pub struct Database {
    /// SQLite keeps this file for as long as the connection is open, and has no lock on it.
    log: File,
    connection: Connection,
    /// After a failed sync the log on disk may have a gap, and nothing past that would be read.
    log_is_in_doubt: bool,
}

impl Database {
    /// `connection` was opened at `path`, and has been used in WAL mode with `synchronous = NORMAL`.
    pub fn new(connection: Connection, path: &Path) -> io::Result<Self> {
        // SQLite follows links, and puts its log beside the real file.
        let real = connection.path().map_or(path, Path::new);
        let mut log = real.as_os_str().to_owned();
        log.push("-wal");
        Ok(Self {
            log: File::options().append(true).open(log)?,
            connection,
            log_is_in_doubt: false,
        })
    }

    /// Leaves [`sync`](Self::sync) less to wait for.
    pub fn begin_sync(&self) {
        self.grow_log();
        os::begin_writing(&self.log);
    }

    /// Once this returns, every commit so far survives a power cut.
    pub fn sync(&mut self) -> io::Result<()> {
        self.grow_log();
        let synced = match self.log_is_in_doubt {
            false => self.log.sync_data(),
            true => match self.empty_log() {
                Ok(true) => Ok(()),
                Ok(false) => Err(io::ErrorKind::ResourceBusy.into()),
                Err(error) => Err(io::Error::other(error)),
            },
        };
        self.log_is_in_doubt = synced.is_err();
        synced
    }

    /// Appending overwrites nothing, and SQLite takes the first invalid frame for the log's end.
    /// Where the disk has no room to spare, the log still grows by what it needs.
    fn grow_log(&self) {
        let length = self.log.metadata().map_or(0, |log| log.len());
        let zeros = vec![0; (length.next_multiple_of(GROWTH) - length) as usize];
        let _ = (&self.log).write_all(&zeros);
    }

    /// Moves the log's commits into the database, and syncs that. False if a reader is in the way.
    pub fn empty_log(&self) -> rusqlite::Result<bool> {
        // A blocked checkpoint is no error to SQLite: its row says so.
        self.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| {
            row.get::<_, bool>(0).map(|blocked| !blocked)
        })
    }
}

impl Deref for Database {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn notes(folder: &Path) -> Database {
        let path = folder.join("notes.db");
        let connection = Connection::open(&path).unwrap();
        let set_up = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
            PRAGMA wal_autocheckpoint = 150; CREATE TABLE notes (note BLOB);";
        connection.execute_batch(set_up).unwrap();
        Database::new(connection, &path).unwrap()
    }

    fn add(db: &Database, bytes: u32) {
        let insert = "INSERT INTO notes VALUES (randomblob(?))";
        db.execute(insert, [bytes]).unwrap();
    }

    fn count_in_copy(folder: &Path, files: &[&str]) -> u32 {
        let copy = tempfile::tempdir().unwrap();
        for file in files {
            fs::copy(folder.join(file), copy.path().join(file)).unwrap();
        }
        let db = Connection::open(copy.path().join("notes.db")).unwrap();
        let count = db.query_row("SELECT count(*) FROM notes", [], |row| row.get(0));
        count.unwrap()
    }

    #[test]
    fn a_crash_keeps_every_commit_however_the_log_was_grown() {
        let folder = tempfile::tempdir().unwrap();
        let mut db = notes(folder.path());
        for count in 1..=60 {
            add(&db, count * 500);
            if count == 45 {
                assert!(db.empty_log().unwrap());
            }
            db.begin_sync();
            db.sync().unwrap();
            assert_eq!(db.log.metadata().unwrap().len() % GROWTH, 0);
            let found = count_in_copy(folder.path(), &["notes.db", "notes.db-wal"]);
            assert_eq!(found, count);
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn after_a_failed_sync_the_next_relies_on_nothing_in_the_log() {
        let folder = tempfile::tempdir().unwrap();
        let mut db = notes(folder.path());
        let log = std::mem::replace(&mut db.log, File::open("/dev/null").unwrap());
        add(&db, 1);
        assert!(db.sync().is_err());
        db.log = log;
        add(&db, 1);
        db.sync().unwrap();
        assert_eq!(count_in_copy(folder.path(), &["notes.db"]), 2);
    }
}
