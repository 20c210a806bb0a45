use std::fs;

use deskhand_tests::{Value, eventually, json, text};

use crate::{Work, append, failure};

fn subjects(work: &Work, filter: &[&str]) -> Vec<String> {
    let lines = work.desk.cli(&[&["activity", "--json"], filter].concat());
    let name = |line| {
        let entry: Value = serde_json::from_str(line).unwrap();
        entry["subject"]
            .as_str()
            .unwrap()
            .rsplit('/')
            .next()
            .unwrap()
            .to_owned()
    };
    lines.lines().map(name).collect()
}

fn state_holds(work: &Work, secret: &str) -> bool {
    work.desk
        .try_run(&["grep", "-rqaD", "skip", secret, text(&work.desk.state())])
        .status
        .success()
}

#[test]
fn entries_are_filtered_and_searched_literally() {
    let work = Work::start();
    for path in ["100%.txt", "100x.txt", "a_b", "aXb"] {
        work.agent
            .call("fs.read_file", json!({"path": path}))
            .unwrap_err();
    }
    work.agent.ok("fs.write_file", append("x"));
    work.desk
        .agent("other", &[])
        .call("system.info", json!({}))
        .unwrap_err();
    eventually("the refusal is recorded", || {
        work.desk.activity().len() == 6
    });

    assert_eq!(subjects(&work, &["--search", "100%"]), ["100%.txt"]);
    assert_eq!(subjects(&work, &["--search", "a_b"]), ["a_b"]);
    assert_eq!(
        subjects(&work, &["--outcome", "failed", "--limit", "2"]),
        ["a_b", "aXb"]
    );
    assert_eq!(subjects(&work, &["--agent", "helper"]).len(), 5);
    let refused = work.desk.activity().pop().unwrap();
    assert_eq!(
        json!([
            refused["agent"],
            refused["capability"],
            refused["errorCode"]
        ]),
        json!(["other", "app", "LOCAL_CAPABILITY_NOT_GRANTED"])
    );
}

#[test]
fn input_and_environment_values_are_never_stored() {
    let work = Work::start();
    work.agent.ok(
        "shell.run",
        json!({"argv": ["cat"], "stdin": "secret-stdin", "env": {"KEY": "secret-value"}}),
    );
    work.agent.fails(
        "shell.run",
        json!({"argv": ["cat"], "env": "KEY=secret-typo"}),
        "INVALID_ARGUMENTS",
    );
    assert!(!state_holds(&work, "secret-"));
}

#[test]
fn a_read_is_on_record_though_deskhand_is_killed_straight_after() {
    let mut work = Work::start();
    let look = |work: &Work| work.agent.call_as("7", "fs.stat", json!({"path": "."}));
    let first = look(&work).unwrap();
    work.desk.process.kill();
    work.desk.restart();
    let entry = &work.desk.activity()[0];
    assert_eq!(
        [&entry["id"], &entry["outcome"]],
        [&first["activityId"], &json!("done")]
    );
    assert_eq!(look(&work).unwrap()["repeated"], true);
}

#[test]
fn reads_reach_the_database_unasked_and_on_quitting() {
    let mut work = Work::start();
    let database = rusqlite::Connection::open(work.desk.state().join("activity.db")).unwrap();
    let count = "SELECT count(*) FROM activity WHERE outcome = 'done'";
    let count = || {
        database
            .query_row(count, [], |row| row.get::<_, u32>(0))
            .unwrap()
    };
    work.agent.ok("fs.stat", json!({"path": "."}));
    eventually("the entry is in the database", || count() == 1);
    work.agent.ok("fs.stat", json!({"path": "."}));
    work.desk.process.stop();
    assert_eq!(count(), 2);
}

#[test]
fn clearing_leaves_no_trace_and_gives_no_id_out_again() {
    let work = Work::start();
    let before = work.agent.ok(
        "fs.write_file",
        json!({"path": "private-name", "content": "private-text"}),
    );
    // The second is in the intake.
    for _ in 0..2 {
        work.agent.ok("fs.stat", json!({"path": "private-name"}));
    }
    assert!(state_holds(&work, "private-name"));
    work.desk.cli(&["activity", "--clear"]);
    assert_eq!(work.desk.activity(), [] as [Value; 0]);
    assert!(!state_holds(&work, "private-"));
    assert_ne!(
        work.agent.ok("fs.write_file", append("x"))["activityId"],
        before["activityId"]
    );
}

#[test]
fn clearing_says_when_a_reader_keeps_the_old_text_on_disk() {
    let work = Work::start();
    work.agent.ok(
        "fs.write_file",
        json!({"path": "private-name", "content": "x"}),
    );
    let reader = rusqlite::Connection::open(work.desk.state().join("activity.db")).unwrap();
    reader.execute_batch("BEGIN").unwrap();
    reader
        .query_row("SELECT count(*) FROM activity", [], |_| Ok(()))
        .unwrap();

    let complaint = work.desk.try_cli(&["activity", "--clear"]).stderr;
    assert!(complaint.contains("still on disk"), "{complaint}");

    drop(reader);
    work.desk.cli(&["activity", "--clear"]);
    assert!(!state_holds(&work, "private-"));
}

#[test]
fn exports_hold_every_entry_and_cells_stay_text() {
    let work = Work::start();
    work.agent
        .call_as("=1+1", "fs.read_file", json!({"path": "=cmd|\"x\",中"}))
        .unwrap_err();
    work.agent.ok("fs.write_file", append("x"));
    let export = |name| {
        work.desk.cli(&["activity", "--export", name]);
        fs::read_to_string(work.desk.home().join(name)).unwrap()
    };
    let csv = export("out.csv");
    assert!(csv.starts_with("\u{feff}\"id\",\"at\",\"agent\""), "{csv}");
    assert!(
        csv.contains(r#""'=cmd|""x"",中""#) && csv.contains(r#""'=1+1""#),
        "{csv}"
    );
    let ids: Vec<_> = export("out.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["id"].take())
        .collect();
    assert_eq!(ids, ["1", "2"]);
}

#[test]
fn following_prints_each_call_once_when_it_ends() {
    let work = Work::start();
    let slow = work.endless_command("slow");
    let mut follower = work.desk.spawn(
        work.desk
            .program("deskhand")
            .args(["activity", "--follow", "--json"]),
    );
    let mut printed = |count| {
        follower.wait_until(|it| {
            let output = it.stdout();
            let ids = output
                .lines()
                .filter_map(|line| serde_json::from_str::<Value>(line).ok());
            let ids: Vec<_> = ids.map(|mut entry| entry["callId"].take()).collect();
            (ids.len() >= count).then_some(ids)
        })
    };
    work.agent
        .call_as("quick", "fs.write_file", append("y"))
        .unwrap();
    assert_eq!(printed(1), ["quick"]);
    work.agent.cancel("slow");
    failure(slow);
    assert_eq!(printed(2), ["quick", "slow"]);
}

#[test]
fn an_undo_shows_in_the_record_whoever_asked_for_it() {
    let work = Work::start();
    let first = work.agent.ok("fs.write_file", append("a"));
    let second = work.agent.ok("fs.write_file", append("b"));
    let marks = || -> Vec<_> {
        work.desk
            .activity()
            .iter()
            .take(2)
            .map(|it| json!([it["undoable"], it["undone"]]))
            .collect()
    };
    work.agent
        .ok("fs.undo", json!({"activityId": second["activityId"]}));
    assert_eq!(marks(), [json!([true, false]), json!([false, true])]);
    work.desk
        .cli(&["undo", first["activityId"].as_str().unwrap()]);
    assert_eq!(marks(), [json!([false, true]), json!([false, true])]);
    assert!(!work.folder.join("log").exists());
}

#[test]
fn an_undo_that_stops_part_way_shows_what_it_took_back() {
    for by_user in [false, true] {
        let work = Work::start();
        let write = |text| {
            let arguments = json!({"path": "log", "content": text});
            work.agent.ok("fs.write_file", arguments)["activityId"].take()
        };
        let first = write("first");
        fs::write(work.folder.join("log"), "the user's").unwrap();
        write("second");
        if by_user {
            let undo = ["undo", first.as_str().unwrap(), "--since"];
            assert!(!work.desk.try_cli(&undo).status.success());
        } else {
            let undo = json!({"activityId": first, "since": true});
            work.agent.call("fs.undo", undo).unwrap_err();
        }
        assert_eq!(fs::read(work.folder.join("log")).unwrap(), b"the user's");
        let entries = work.desk.activity();
        assert_eq!(
            [&entries[0]["undone"], &entries[1]["undone"]],
            [false, true]
        );
    }
}

#[test]
fn a_search_takes_accents_in_either_spelling_and_case() {
    let work = Work::start();
    let paths = ["\u{e9}t\u{e9}", "E\u{301}t\u{e9}", "ete"];
    for path in paths {
        let read = work.agent.call("fs.read_file", json!({"path": path}));
        read.unwrap_err();
    }
    for query in ["\u{e9}t\u{e9}", "e\u{301}tE\u{301}"] {
        assert_eq!(subjects(&work, &["--search", query]), paths[..2]);
    }
}
