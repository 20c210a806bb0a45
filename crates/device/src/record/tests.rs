//! Dropping a [`Record`] moves nothing out of its intake, so here it stands for a crash.

use std::fs;

use deskhand_protocol::{Capability, Fact};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::control::{ActivityQuery, Entry, ExportFormat};

fn open(folder: &TempDir) -> Record {
    Record::open(&folder.path().join("activity.db"), watch::Sender::new(())).unwrap()
}

fn intake(folder: &TempDir) -> PathBuf {
    folder.path().join("activity.intake")
}

fn begin(record: &Record, agent: &str, call_id: &str, changes: bool) -> Result<Begun, ActionError> {
    let call = CallSummary {
        agent_key: agent.into(),
        agent: agent.into(),
        action: "fs.read_file".into(),
        title: String::new(),
        capability: Some(Capability::FsRead),
        subject: "a \"name\"\nwith\0 中文".into(),
    };
    let entry = NewEntry {
        call: &call,
        call_id: &CallId(call_id.into()),
    };
    record.begin(&entry, Some(&[7; 32]), changes)
}

fn end(record: &Record, id: ActivityId, outcome: Outcome) {
    let ending = Ending {
        outcome,
        decision: Decision::Granted,
        error: Some(&ErrorCode::Failed.because("why")),
        took: Duration::from_millis(5),
        notes: Notes {
            facts: vec![Fact::new("Real path", "/a\nb")],
            ..Notes::default()
        },
    };
    record.end(id, &ending);
}

fn call(record: &Record, call_id: &str, changes: bool) {
    let Ok(Begun::Now(id)) = begin(record, "ada", call_id, changes) else {
        panic!("{call_id} is used up");
    };
    end(record, id, Outcome::Failed);
}

/// Oldest first.
fn entries(record: &Record) -> Vec<Entry> {
    let all = ActivityQuery {
        limit: Some(5_000),
        ..ActivityQuery::default()
    };
    record.entries(&all).unwrap().into_iter().rev().collect()
}

#[test]
fn an_entry_is_the_same_whichever_way_it_came() {
    let [direct, taken_in] = [true, false].map(|changes| {
        let folder = TempDir::new().unwrap();
        let record = open(&folder);
        call(&record, "one", changes);
        Entry {
            at: Timestamp::UNIX_EPOCH,
            ..entries(&record).remove(0)
        }
    });
    assert_eq!(direct, taken_in);
}

#[test]
fn any_mix_of_calls_and_crashes_keeps_each_entry_and_runs_no_id_twice() {
    let (folder, mut random) = (TempDir::new().unwrap(), StdRng::seed_from_u64(8));
    let mut record = open(&folder);
    let (mut expected, mut running) = (Vec::new(), Vec::new());
    for _ in 0..3_000 {
        match random.random_range(0..100) {
            0 => {
                drop(record);
                record = open(&folder);
                running.clear();
            }
            1 => record.empty_intake(),
            2..50 if !running.is_empty() => {
                let at: usize = running.swap_remove(random.random_range(0..running.len()));
                let (id, _, _, outcome) = &mut expected[at];
                *outcome = [Outcome::Done, Outcome::Refused][random.random_range(0..2)];
                end(&record, *id, *outcome);
            }
            _ => {
                let agent = ["ada", "bob"][random.random_range(0..2)].to_owned();
                let call_id = random.random_range(0..200).to_string();
                let first = expected.iter().find(|(_, by, used, outcome)| {
                    (by, used) == (&agent, &call_id) && *outcome != Outcome::Refused
                });
                match (
                    begin(&record, &agent, &call_id, random.random_bool(0.1)),
                    first,
                ) {
                    (Ok(Begun::Before(id)), Some((first, ..))) => assert_eq!(id, *first),
                    (Ok(Begun::Now(id)), None) => {
                        running.push(expected.len());
                        expected.push((id, agent, call_id, Outcome::Interrupted));
                    }
                    _ => panic!("{agent}'s call {call_id} was taken for another"),
                }
            }
        }
    }
    drop(record);
    let found = entries(&open(&folder)).into_iter();
    let found = found.map(|it| (it.id, it.call.agent_key, it.call_id.0, it.outcome));
    assert_eq!(found.collect::<Vec<_>>(), expected);
}

#[test]
fn the_intake_stays_small_however_many_calls_come() {
    let folder = TempDir::new().unwrap();
    let record = open(&folder);
    for number in 0..1_000 {
        call(&record, &number.to_string(), false);
        assert!(fs::metadata(intake(&folder)).unwrap().len() < 130 << 10);
    }
    assert_eq!(entries(&record).len(), 1_000);
}

#[test]
fn lines_that_were_committed_before_a_crash_do_not_come_back() {
    let folder = TempDir::new().unwrap();
    let record = open(&folder);
    call(&record, "one", false);
    call(&record, "two", false);
    let lines = fs::read(intake(&folder)).unwrap();
    assert!(record.remove_before(Timestamp::MAX).unwrap());
    drop(record);

    fs::write(intake(&folder), lines).unwrap();
    let record = open(&folder);
    assert_eq!(entries(&record), []);
    assert_eq!(record.first_call(ActivityId(2)).unwrap().facts, []);
    assert_eq!(fs::read(intake(&folder)).unwrap(), b"");
}

#[test]
fn while_the_database_cannot_be_written_nothing_new_runs_and_nothing_false_is_told() {
    let folder = TempDir::new().unwrap();
    let record = open(&folder);
    call(&record, "change", true);
    call(&record, "straight after it", false);
    assert_eq!(fs::read(intake(&folder)).unwrap(), b"");
    call(&record, "one", false);
    let only_read = |on| {
        record
            .writer
            .lock()
            .db
            .pragma_update(None, "query_only", on)
    };
    only_read(true).unwrap();
    record.empty_intake();
    assert!(record.failure().is_some());
    assert!(begin(&record, "ada", "two", false).is_err());
    let look_up = |id: &str| record.call("ada", &CallId(id.into()));
    assert!(look_up("one").is_err());
    assert_eq!(look_up("change").unwrap().unwrap().id, ActivityId(1));
    let repeat = begin(&record, "ada", "change", true);
    assert!(matches!(repeat, Ok(Begun::Before(ActivityId(1)))));
    assert!(record.failure().is_some());
    let export = folder.path().join("all.csv");
    let exported = record.export(&ActivityQuery::default(), ExportFormat::Csv, &export);
    assert!(exported.is_err() && !export.exists());

    only_read(false).unwrap();
    assert_eq!(entries(&record).len(), 3);
    record.empty_intake();
    assert_eq!(record.failure(), None);
}

/// A crash leaves this behind for the next release to read, so these lines never change.
#[test]
fn version_1_of_the_intake_opens_whole_around_what_a_power_cut_spoiled() {
    let begin = |id| {
        format!(
            r#"{{"begin":[{id},{{"at":1800000000000,"agent_key":"local:a","agent":"ada","call_id":"call {id}","digest":"07","action":"fs.stat","capability":"fs_read","subject":"a.txt"}}]}}"#
        )
    };
    let end = r#"{"end":[1,{"outcome":"failed","decision":"granted","error_code":"LOCAL_FS_ROOT_DENIED","error_message":"No.","duration_ms":5,"facts":[{"label":"Real path","value":"b"}],"diff":null}]}"#;
    let folder = TempDir::new().unwrap();
    let lines = ["", &begin(1), &begin(2)[..40], end, "\0\0\0", &begin(3)];
    fs::write(intake(&folder), lines.join("\n")).unwrap();

    let record = open(&folder);
    let outline = |it: &Entry| json!([it.call_id, it.outcome, it.error_code, it.facts.len()]);
    assert_eq!(
        json!(entries(&record).iter().map(outline).collect::<Vec<_>>()),
        json!([
            ["call 1", "failed", "LOCAL_FS_ROOT_DENIED", 1],
            ["call 3", "interrupted", null, 0]
        ])
    );
    let first = record.made_before("local:a", &CallId("call 1".into()), &[7]);
    assert_eq!(first, Some(ActivityId(1)));
    assert!(record.last_call("local:a").is_some());
}
