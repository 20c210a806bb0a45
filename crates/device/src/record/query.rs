//! Reading the record. Long reads use a connection of their own, so they never hold up a call.

use std::collections::{BTreeMap, HashMap};

use deskhand_host::accents::folded;
use deskhand_protocol::{ActionError, ActivityId, CallId, ErrorCode, catalog};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use rusqlite::{
    Connection, OpenFlags, OptionalExtension, Params, Row, ToSql, functions::FunctionFlags, params,
    params_from_iter, types::Type,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Failure, Record, Writer, word};
use crate::control::{ActivityQuery, CallSummary, Entry, EntryDetail, Outcome, Usage};

const COLUMNS: &str = "id, at, agent_key, agent, call_id, action, capability, subject, decision, \
                       outcome, error_code, error_message, duration_ms, facts, undone";
/// A subject names only the first of several files; the facts name the rest. Their JSON is parsed
/// only where its raw text matches, which makes a long search four times as fast.
const FOUND: &str = r"like(?, agent || ' ' || action || ' ' || subject, '\')
    OR like(?, facts, '\')
    AND EXISTS (SELECT 1 FROM json_each(facts) WHERE like(?, value ->> 'value', '\'))";
/// SQLite's `like` knows the case and spelling of ASCII alone. This takes its place for other text.
const MENTIONS: &str = "mentions";
const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 5_000;
/// Every time zone's midnight falls on one of these.
const QUARTER_HOUR_MS: i64 = 15 * 60 * 1_000;

fn unreadable(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into())
}

fn named<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_value(Value::from(row.get::<_, Option<String>>(column)?)).map_err(unreadable)
}

fn time(milliseconds: i64) -> rusqlite::Result<Timestamp> {
    Timestamp::from_millisecond(milliseconds).map_err(unreadable)
}

fn entry(row: &Row) -> rusqlite::Result<Entry> {
    let action: String = row.get(5)?;
    let facts: Option<String> = row.get(13)?;
    Ok(Entry {
        id: ActivityId(row.get(0)?),
        at: time(row.get(1)?)?,
        call: CallSummary {
            agent_key: row.get(2)?,
            agent: row.get(3)?,
            title: catalog::find(&action)
                .map_or("Unknown action", |spec| spec.title)
                .to_owned(),
            action,
            capability: named(row, 6)?,
            subject: row.get(7)?,
        },
        call_id: CallId(row.get(4)?),
        decision: named(row, 8)?,
        outcome: named(row, 9)?,
        error_code: named(row, 10)?,
        error_message: row.get(11)?,
        duration_ms: row.get(12)?,
        facts: serde_json::from_str(facts.as_deref().unwrap_or("[]")).map_err(unreadable)?,
        undoable: false,
        undone: row.get(14)?,
    })
}

fn detail(row: &Row) -> rusqlite::Result<EntryDetail> {
    Ok(EntryDetail {
        entry: entry(row)?,
        diff: row.get("diff")?,
    })
}

/// A `LIKE` pattern for this very text.
fn anywhere(text: &str) -> String {
    let literal = text.replace('\\', r"\\").replace('%', r"\%");
    format!("%{}%", literal.replace('_', r"\_"))
}

/// A query as a `WHERE` clause and the values it binds.
struct Filter {
    clause: String,
    values: Vec<Box<dyn ToSql>>,
}

impl Filter {
    fn of(query: &ActivityQuery) -> Self {
        let mut filter = Self {
            clause: "NOT cleared".into(),
            values: Vec::new(),
        };
        filter.and("agent_key = ?", query.agent.clone());
        filter.and("capability = ?", word(query.capability));
        filter.and("outcome = ?", word(query.outcome));
        filter.and("id < ?", query.before.map(|id| id.0));
        filter.and("id > ?", query.after.map(|id| id.0));
        if let Some(text) = &query.search {
            filter.and_found(text, &[]);
        }
        for word in query.words.iter().flatten() {
            filter.and_found(&word.text, &word.said);
        }
        filter
    }

    fn and_found(&mut self, text: &str, said: &[(Outcome, Vec<String>)]) {
        self.clause += " AND (";
        for (outcome, actions) in said {
            self.clause += "outcome = ? AND action IN (SELECT value FROM json_each(?)) OR ";
            self.values.push(Box::new(word(outcome)));
            self.values
                .push(Box::new(Value::from(&actions[..]).to_string()));
        }
        let (function, pattern): (_, fn(&str) -> String) = match text.is_ascii() {
            true => ("like", anywhere),
            false => (MENTIONS, folded),
        };
        self.clause += &FOUND.replace("like", function);
        self.clause += ")";
        let quoted = Value::from(text).to_string();
        for form in [text, &quoted[1..quoted.len() - 1], text] {
            self.values.push(Box::new(pattern(form)));
        }
    }

    fn and(&mut self, condition: &str, value: Option<impl ToSql + 'static>) {
        if let Some(value) = value {
            self.clause = format!("{} AND {condition}", self.clause);
            self.values.push(Box::new(value));
        }
    }
}

/// When each agent last called, found by hopping along the index from one agent to the next.
pub(super) fn last_calls(db: &Connection) -> rusqlite::Result<HashMap<String, Timestamp>> {
    db.prepare(
        "WITH RECURSIVE agents (key) AS (
             SELECT min(agent_key) FROM activity
             UNION ALL
             SELECT (SELECT min(agent_key) FROM activity WHERE agent_key > key) FROM agents WHERE key NOT NULL)
         SELECT key, (SELECT at FROM activity WHERE agent_key = key ORDER BY id DESC LIMIT 1)
         FROM agents WHERE key NOT NULL",
    )?
    .query_map([], |row| Ok((row.get(0)?, time(row.get(1)?)?)))?
    .collect()
}

impl Record {
    fn reader(&self) -> rusqlite::Result<Connection> {
        // On a full disk, the older entries can still be shown.
        let _ = self.writer.lock().whole();
        let reader = Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        reader.create_scalar_function(MENTIONS, 3, FunctionFlags::SQLITE_UTF8, |call| {
            let text = |index| call.get_raw(index).as_str().unwrap_or_default();
            Ok(folded(text(1)).contains(text(0)))
        })?;
        Ok(reader)
    }

    /// Newest first.
    pub fn entries(&self, query: &ActivityQuery) -> rusqlite::Result<Vec<Entry>> {
        let Filter { clause, values } = Filter::of(query);
        let limit = query.limit.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT);
        let order = if query.after.is_some() { "ASC" } else { "DESC" };
        let page = format!(
            "SELECT {COLUMNS} FROM activity WHERE {clause} ORDER BY id {order} LIMIT {limit}"
        );
        self.reader()?
            .prepare(&format!("SELECT * FROM ({page}) ORDER BY id DESC"))?
            .query_map(params_from_iter(values), entry)?
            .collect()
    }

    /// Visits every entry that matches, oldest first.
    pub(super) fn each<E: From<rusqlite::Error>>(
        &self,
        query: &ActivityQuery,
        mut visit: impl FnMut(EntryDetail) -> Result<(), E>,
    ) -> Result<(), E> {
        let Filter { clause, values } = Filter::of(query);
        self.reader()?
            .prepare(&format!(
                "SELECT {COLUMNS}, diff FROM activity WHERE {clause} ORDER BY id"
            ))?
            .query_map(params_from_iter(values), detail)?
            .try_for_each(|found| visit(found?))
    }

    pub fn detail(&self, id: ActivityId) -> rusqlite::Result<Option<EntryDetail>> {
        let sql = format!("SELECT {COLUMNS}, diff FROM activity WHERE id = ? AND NOT cleared");
        self.reader()?.query_row(&sql, [id.0], detail).optional()
    }

    pub fn usage(&self, days: u32) -> rusqlite::Result<Vec<Usage>> {
        let span = SignedDuration::from_hours(24 * i64::from(days.min(3_660)));
        let since = (Timestamp::now() - span).as_millisecond();
        let reader = self.reader()?;
        let mut newest_first = reader.prepare(
            "SELECT at, agent_key, agent FROM activity WHERE NOT cleared ORDER BY id DESC",
        )?;
        let mut rows = newest_first.query([])?;
        let zone = TimeZone::system();
        let mut usage: BTreeMap<String, Vec<Usage>> = BTreeMap::new();
        let (mut quarter, mut day) = (i64::MIN, String::new());
        while let Some(row) = rows.next()? {
            let at: i64 = row.get(0)?;
            if at < since {
                break;
            }
            if at / QUARTER_HOUR_MS != quarter {
                quarter = at / QUARTER_HOUR_MS;
                day = zone.to_datetime(time(at)?).date().to_string();
            }
            let key = row.get_ref(1)?.as_str()?;
            let of_day = usage.entry(day.clone()).or_default();
            match of_day.iter_mut().find(|usage| usage.agent_key == key) {
                Some(usage) => usage.calls += 1,
                None => of_day.push(Usage {
                    agent_key: key.into(),
                    agent: row.get(2)?,
                    day: day.clone(),
                    calls: 1,
                }),
            }
        }
        Ok(usage.into_values().flatten().collect())
    }

    /// Indexed look-ups for an agent's own calls. They see cleared entries too. While the intake
    /// cannot be emptied, what is found counts only if it `is_final`.
    fn look_up(
        &self,
        condition: &str,
        values: impl Params,
        is_final: impl Fn(&Entry) -> bool,
    ) -> Result<Vec<Entry>, ActionError> {
        let find = |Writer { db, intake, .. }: &mut Writer| -> Result<_, Failure> {
            let moved = intake.move_into(db);
            let found: Vec<_> = db
                .prepare_cached(&format!("SELECT {COLUMNS} FROM activity WHERE {condition}"))?
                .query_map(values, entry)?
                .collect::<Result<_, _>>()?;
            match found.first().is_some_and(is_final) {
                true => Ok(found),
                false => moved.map(|()| found),
            }
        };
        find(&mut self.writer.lock()).map_err(|error| {
            ErrorCode::CheckFailed.because(format!(
                "The activity record cannot be read ({error}). Try again shortly. If it lasts, ask the user to check this computer's disk."
            ))
        })
    }

    pub fn first_call(&self, id: ActivityId) -> Result<Entry, ActionError> {
        let entry = self.look_up("id = ?", [id.0], |_| true)?.pop();
        entry.ok_or_else(|| ErrorCode::Interrupted.because("The record of the first call with this id is gone. Check the state before repeating it."))
    }

    pub fn made_before(
        &self,
        agent_key: &str,
        call_id: &CallId,
        digest: &[u8],
    ) -> Option<ActivityId> {
        let found = self.look_up(
            "agent_key = ? AND call_id = ? AND digest = ?",
            params![agent_key, call_id.0, digest],
            |_| true,
        );
        found.ok()?.pop().map(|entry| entry.id)
    }

    /// The call that used up this id, or else its latest refusal.
    pub fn call(&self, agent_key: &str, call_id: &CallId) -> Result<Option<Entry>, ActionError> {
        let condition = "agent_key = ? AND call_id = ? AND (digest NOT NULL OR outcome = 'refused')
                         ORDER BY digest IS NULL, id DESC LIMIT 1";
        let has_run = |entry: &Entry| entry.outcome != Outcome::Refused;
        Ok(self
            .look_up(condition, params![agent_key, call_id.0], has_run)?
            .pop())
    }

    pub fn recent_calls(&self, agent_key: &str, limit: u32) -> Result<Vec<Entry>, ActionError> {
        let condition =
            "agent_key = ? AND (digest NOT NULL OR outcome = 'refused') ORDER BY id DESC LIMIT ?";
        self.look_up(condition, params![agent_key, limit], |_| false)
    }
}
