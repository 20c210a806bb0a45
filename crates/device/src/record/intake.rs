//! The newest entries of calls that change nothing, on their way into the database.
//!
//! Two commits would take a third of such a call's time. A line in a plain file survives a crash
//! just as an unsynced commit does, and one commit then takes in many.

use std::{
    collections::{BTreeMap, HashSet},
    fs::File,
    io::{self, Read, Seek, Write},
    ops::Range,
    path::Path,
};

use deskhand_protocol::ActivityId;
use deskhand_relay::json;
use rusqlite::{Connection, Transaction, TransactionBehavior};
use serde::{Deserialize, Serialize};

use super::{
    Failure,
    rows::{Closing, Opening},
};

/// About 300 calls.
const MOST_BYTES: usize = 128 << 10;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Begin(i64, Opening),
    End(i64, Closing),
}

/// While this holds entries, nothing else may be added to the database: it gives out the next ids.
pub struct Intake {
    appending: File,
    /// Windows cannot empty a file through a handle that appends.
    file: File,
    bytes: usize,
    /// After a crash or a failure, the file may hold more than the other fields say.
    is_in_doubt: bool,
    ids: Range<i64>,
    call_ids: HashSet<String>,
}

impl Intake {
    pub fn open(path: &Path) -> io::Result<Self> {
        let appending = File::options().append(true).create(true).open(path)?;
        Ok(Self {
            is_in_doubt: appending.metadata()?.len() > 0,
            appending,
            file: File::options().read(true).write(true).open(path)?,
            bytes: 0,
            ids: 0..0,
            call_ids: HashSet::new(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.bytes == 0 && !self.is_in_doubt
    }

    /// Whether there is room, and no call here has this id.
    pub fn can_take(&self, opening: &Opening) -> bool {
        self.bytes < MOST_BYTES && !self.is_in_doubt && !self.call_ids.contains(&opening.call_id)
    }

    pub fn holds(&self, id: ActivityId) -> bool {
        self.ids.contains(&id.0)
    }

    pub fn begin(&mut self, db: &Connection, opening: Opening) -> Result<ActivityId, Failure> {
        if self.ids.is_empty() {
            let next = newest_id(db)? + 1;
            self.ids = next..next;
        }
        let id = self.ids.end;
        self.call_ids.insert(opening.call_id.clone());
        self.append(&Line::Begin(id, opening))?;
        self.ids.end += 1;
        Ok(ActivityId(id))
    }

    /// For an entry that this [`holds`](Self::holds).
    pub fn end(&mut self, id: ActivityId, closing: Closing) -> Result<(), Failure> {
        Ok(self.append(&Line::End(id.0, closing))?)
    }

    fn append(&mut self, line: &Line) -> io::Result<()> {
        // The break comes first, so a line that was cut short does not spoil the next.
        let line = format!("\n{}", json::text(line));
        self.bytes += line.len();
        let written = self.appending.write_all(line.as_bytes());
        self.is_in_doubt |= written.is_err();
        written
    }

    /// Goes by the file alone, so this is also the recovery from a crash.
    pub fn move_into(&mut self, db: &Connection) -> Result<(), Failure> {
        if self.is_empty() {
            return Ok(());
        }
        self.is_in_doubt = true;
        let mut lines = Vec::new();
        self.file.rewind()?;
        self.file.read_to_end(&mut lines)?;
        commit(db, &lines)?;
        self.ids = 0..0;
        self.call_ids.clear();
        self.file.set_len(0)?;
        (self.bytes, self.is_in_doubt) = (0, false);
        Ok(())
    }
}

fn newest_id(db: &Connection) -> rusqlite::Result<i64> {
    db.prepare_cached("SELECT coalesce(max(id), 0) FROM activity")?
        .query_row([], |row| row.get(0))
}

/// Leaves out lines that were cut short, and those that were committed just before a crash.
fn commit(db: &Connection, lines: &[u8]) -> rusqlite::Result<()> {
    let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
    let committed = newest_id(db)?;
    let mut entries = BTreeMap::new();
    for line in lines.split(|&byte| byte == b'\n') {
        match serde_json::from_slice(line) {
            Ok(Line::Begin(id, opening)) if id > committed => {
                entries.entry(id).or_insert((opening, Closing::NOT_YET));
            }
            Ok(Line::End(id, closing)) => {
                entries.entry(id).and_modify(|entry| entry.1 = closing);
            }
            _ => {}
        }
    }
    for (id, (opening, closing)) in entries {
        opening.insert(db, Some(ActivityId(id)), &closing)?;
    }
    transaction.commit()
}
