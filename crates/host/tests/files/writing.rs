use std::{fs, thread};

use deskhand_protocol::{Capability, ErrorCode::*};
use serde_json::json;

use crate::support::*;

#[test]
fn a_write_makes_its_parents_and_leaves_nothing_else() {
    let bench = Bench::new();
    let written = bench.ok(
        "fs.write_file",
        json!({"path": "a/b/c.txt", "content": "é\r\n"}),
    );
    assert_eq!(
        (&written["size"], bench.text("a/b/c.txt")),
        (&json!(4), "é\r\n".into())
    );
    assert_eq!(
        written["version"],
        bench.ok("fs.stat", json!({"path": "a/b/c.txt"}))["version"]
    );
    bench.ok(
        "fs.write_file",
        json!({"path": "a/raw", "content": "AP8=\n", "encoding": "base64", "append": true}),
    );
    assert_eq!(bench.bytes("a/raw"), [0, 255]);
    bench.fails(
        "fs.write_file",
        json!({"path": "a/bad", "content": "!", "encoding": "base64"}),
        InvalidArguments,
    );
    bench.fails(
        "fs.write_file",
        json!({"path": "a/b", "content": ""}),
        FsUnsupported,
    );
    assert!(
        bench
            .call(
                "fs.write_file",
                json!({"path": format!("new/{}", "n".repeat(300)), "content": ""})
            )
            .is_err()
    );
    assert_eq!(names(&bench.shared), ["a", "a/b", "a/b/c.txt", "a/raw"]);
}

#[test]
fn if_version_catches_the_users_own_edit() {
    let bench = Bench::new();
    bench.write("a", "one");
    let read = bench.ok("fs.read_file", json!({"path": "a"}));
    let written = bench.ok(
        "fs.write_file",
        json!({"path": "a", "content": "two", "ifVersion": read["version"]}),
    );
    bench.write("a", "the user's");
    let stale = &written["version"];
    bench.fails(
        "fs.write_file",
        json!({"path": "a", "content": "x", "ifVersion": stale}),
        FsConflict,
    );
    bench.fails(
        "fs.write_file",
        json!({"path": "a", "content": "x", "append": true, "ifVersion": stale}),
        FsConflict,
    );
    bench.fails(
        "fs.edit_file",
        json!({"path": "a", "edits": [{"oldText": "the", "newText": ""}], "ifVersion": stale}),
        FsConflict,
    );
    bench.fails(
        "fs.write_file",
        json!({"path": "gone", "content": "x", "ifVersion": stale}),
        FsConflict,
    );
    assert_eq!(bench.text("a"), "the user's");
}

#[test]
fn concurrent_writes_share_new_parents_and_appends_all_land() {
    let bench = Bench::new();
    thread::scope(|scope| {
        for number in 0..20 {
            let bench = &bench;
            scope.spawn(move || {
                bench.ok(
                    "fs.write_file",
                    json!({"path": format!("new/deep/{number}"), "content": "x"}),
                );
                bench.ok(
                    "fs.write_file",
                    json!({"path": "log", "content": "x", "append": true}),
                );
            });
        }
    });
    assert_eq!(
        (names(&bench.path("new/deep")).len(), bench.text("log")),
        (20, "x".repeat(20))
    );
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_mode_owner_and_attributes() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
    let bench = Bench::new();
    let path = bench.write("run.sh", "one");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o750)).unwrap();
    if rustix::process::getuid().is_root() {
        chown(&path, Some(1234), Some(1235)).unwrap();
    }
    rustix::fs::setxattr(&path, "user.tag", b"red", rustix::fs::XattrFlags::empty()).unwrap();
    let metadata = || {
        let (stat, mut tag) = (fs::metadata(&path).unwrap(), [0; 3]);
        rustix::fs::getxattr(&path, "user.tag", &mut tag).unwrap();
        (stat.mode(), stat.uid(), stat.gid(), tag)
    };
    let before = metadata();
    bench.ok("fs.write_file", json!({"path": "run.sh", "content": "two"}));
    bench.ok("fs.edit_file", edit("run.sh", "two", "three"));
    assert_eq!(metadata(), before);
}

#[test]
fn a_read_only_file_is_left_alone() {
    let bench = Bench::new();
    let path = bench.write("a", "one");
    let mut permissions = fs::metadata(&path).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&path, permissions).unwrap();
    bench.fails(
        "fs.write_file",
        json!({"path": "a", "content": "two"}),
        FsFailed,
    );
    bench.fails("fs.edit_file", edit("a", "one", "two"), FsFailed);
    assert_eq!(bench.text("a"), "one");
}

#[test]
fn a_change_too_large_to_keep_waits_for_approval_and_cannot_be_undone() {
    let bench = Bench::new();
    fs::File::create(bench.path("huge"))
        .unwrap()
        .set_len(65 << 20)
        .unwrap();
    let appended = bench.ok(
        "fs.write_file",
        json!({"path": "huge", "content": "x", "append": true}),
    );
    bench.ok("fs.undo", undo_of(&appended));
    assert_eq!(fs::metadata(bench.path("huge")).unwrap().len(), 65 << 20);

    let arguments = json!({"path": "huge", "content": "small"});
    assert!(
        bench
            .preview("fs.write_file", arguments.clone())
            .unwrap()
            .concern
            .unwrap()
            .message
            .contains("cannot be undone")
    );
    bench.fails("fs.write_file", arguments.clone(), ApprovalRequired);
    let written = bench.approved("fs.write_file", arguments).unwrap();
    assert!(
        bench
            .fails("fs.undo", undo_of(&written), FsUnsupported)
            .message
            .contains("too large")
    );
    let activity = written["activityId"].as_str().unwrap().parse().unwrap();
    assert_eq!(
        (bench.host.files.undoable(&[activity]), bench.text("huge")),
        (vec![], "small".into())
    );
}

#[test]
fn an_agent_that_may_only_write_learns_nothing_of_the_content() {
    let mut bench = Bench::new();
    bench.scope.allowed = Capability::FsWrite.into();
    bench.write("a", b"the s\xE9cret is here, caf\xE9");
    bench.write("b", "other");
    let answers = [
        (
            "fs.write_file",
            json!({"path": "a", "content": "中", "append": true}),
        ),
        (
            "fs.write_file",
            json!({"path": "a", "content": "x", "ifVersion": "0"}),
        ),
        ("fs.move", one_move("b", "a")),
        ("fs.write_file", json!({"path": "a", "content": "x"})),
        ("fs.undo", json!({"activityId": "1", "since": true})),
    ]
    .map(|(action, arguments)| bench.call(action, arguments));
    let told = format!("{answers:?}");
    assert!(
        answers[4].is_ok() && !told.contains("is here") && !told.contains("windows-"),
        "{told}"
    );
}

#[test]
fn nothing_changes_where_the_record_cannot_be_synced() {
    let bench = Bench::new();
    bench.write("a", "old");
    let before = snapshot(&bench.shared);
    for (action, arguments) in [
        ("fs.write_file", json!({"path": "new/b", "content": "new"})),
        (
            "fs.write_file",
            json!({"path": "a", "content": "new", "append": true}),
        ),
        ("fs.edit_file", edit("a", "old", "new")),
        ("fs.move", one_move("a", "b")),
    ] {
        let task = bench.task_recorded(Err(RecordFailed.because("the disk failed")));
        let outcome = perform(&task, action, arguments);
        assert_eq!(outcome.map_err(|error| error.code), Err(RecordFailed));
        assert_eq!(snapshot(&bench.shared), before);
    }
}
