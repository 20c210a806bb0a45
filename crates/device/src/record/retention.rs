//! Removing entries, by age or all at once.

use deskhand_host::database::Database;
use deskhand_protocol::ActionError;
use jiff::{SignedDuration, Timestamp};
use rusqlite::params;

use super::Record;

/// A call id stays used up for at least this long, whatever is cleared.
const IDS_KEPT_FOR: SignedDuration = SignedDuration::from_hours(24);
/// Rows per transaction, so that calls go on while a large record is cleared.
const BATCH: i64 = 2_000;

impl Record {
    /// Removes the ended entries made before `cutoff`. False if a reader kept their old text on disk.
    pub fn remove_before(&self, cutoff: Timestamp) -> Result<bool, ActionError> {
        let cutoff = cutoff.as_millisecond();
        let ids_free_before = (Timestamp::now() - IDS_KEPT_FOR).as_millisecond();
        // Ids grow with time, so the search for the first entry to keep ends early.
        let (first, end, newest): (i64, i64, i64) = self.write(|db| {
            db.query_row(
                "SELECT coalesce((SELECT min(id) FROM activity), 0),
                        coalesce((SELECT id FROM activity WHERE at >= ?1 AND NOT cleared ORDER BY id LIMIT 1), newest + 1),
                        newest
                 FROM (SELECT coalesce(max(id), -1) AS newest FROM activity)",
                [cutoff],
                |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)),
            )
        })?;
        if first >= end {
            return Ok(true);
        }
        for from in (first..end).step_by(BATCH as usize) {
            let to = (from + BATCH).min(end);
            self.write(|db| {
                // The newest row always stays, so that no activity id is ever given out twice.
                db.execute(
                    "DELETE FROM activity WHERE id >= ?1 AND id < ?2 AND id < ?3 AND (at < ?4 OR digest IS NULL)
                                            AND outcome NOT IN ('waiting', 'running')",
                    params![from, to, newest, ids_free_before],
                )?;
                db.execute(
                    "UPDATE activity SET cleared = 1, subject = '', error_message = NULL, facts = NULL, diff = NULL
                     WHERE id >= ?1 AND id < ?2 AND NOT cleared AND outcome NOT IN ('waiting', 'running')",
                    params![from, to],
                )?;
                db.prepare("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.try_for_each(|step| step)
            })?;
        }
        // The log still holds the old pages.
        self.write(Database::empty_log)
    }
}
