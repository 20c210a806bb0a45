//! What a power cut would leave, read from the order of the system calls.

use std::{fs, path::PathBuf};

use deskhand_tests::{Desk, Machine, eventually_some, json};

use crate::worker;

/// A desktop, and the file that its system calls are logged in.
fn traced() -> (Desk, PathBuf) {
    let machine = Machine::new();
    let log = machine.root().join("logs/calls");
    let deskhand = machine.program("deskhand");
    let script = format!(
        "#!/bin/sh\nexec strace -D -f -y -z --trace=fsync,fdatasync,/rename,/mkdir,execve -o '{}' '{}' up\n",
        log.display(),
        deskhand.get_program().display()
    );
    machine.write_program(machine.root().join("bin/traced"), &script);
    (Desk::launch(machine, &["traced"]), log)
}

#[test]
fn the_record_is_on_the_disk_before_a_call_has_any_effect() {
    let (desk, log) = traced();
    let agent = desk.agent("ada", &["fs_read", "fs_write", "shell"]);
    fs::write(desk.share(&agent, "work").join("edited"), "a").unwrap();
    let edits = json!([{"oldText": "a", "newText": "b"}]);
    // Bubblewrap itself may be started sooner, for the second of these.
    let contained = |word| {
        (
            "contained",
            "shell.run",
            json!({"argv": ["/bin/true", word]}),
            "execve(\"/bin/true\"",
        )
    };
    for (containment, action, arguments, effect) in [
        contained("first"),
        contained("second"),
        ("off", "fs.make_dir", json!({"path": "made"}), "\"made\""),
        (
            "off",
            "fs.edit_file",
            json!({"path": "edited", "edits": edits}),
            ".tmp>",
        ),
        (
            "off",
            "shell.run",
            json!({"argv": ["true", "run"]}),
            "\"run\"",
        ),
        (
            "off",
            "shell.start",
            json!({"argv": ["true", "job"]}),
            "\"job\"",
        ),
    ] {
        desk.cli(&["sandbox", &agent.id, containment]);
        let earlier = fs::read_to_string(&log).unwrap().len();
        agent.ok(action, arguments);
        let before = eventually_some("the effect is logged", || {
            let calls = fs::read_to_string(&log).unwrap();
            Some(calls[earlier..].split_once(effect)?.0.to_owned())
        });
        assert!(before.contains("/activity.db-wal>)"), "{action}: {before}");
    }
}

#[test]
fn the_record_and_both_contents_are_on_the_disk_before_a_file_is_replaced() {
    let (desk, log) = traced();
    let (agent, work) = worker(&desk);
    // The journal's own first syncs are out of the way after this.
    agent.ok("fs.make_dir", json!({"path": "first"}));

    for (name, size) in [("small", 100), ("large", 100_000), ("larger", 200_000)] {
        fs::write(work.join(name), "x".repeat(size)).unwrap();
        let earlier = fs::read_to_string(&log).unwrap().len();
        let write = json!({"path": name, "content": "new"});
        agent.ok("fs.write_file", write);

        let before = eventually_some("the folder is synced after the rename", || {
            let calls = fs::read_to_string(&log).unwrap();
            let (before, after) = calls[earlier..].split_once(&format!("\"{name}\")"))?;
            after.contains("/work>)").then(|| before.to_owned())
        });
        let mut synced = vec!["/activity.db-wal>)", "/journal.db-wal>)", ".tmp>)"];
        if name != "small" {
            synced.push("/undo>)");
            let is_copy = |call: &str| call.contains("/undo/") && !call.contains("journal.db");
            assert!(before.lines().any(is_copy), "{before}");
        }
        for file in synced {
            assert!(before.contains(file), "{file} is not in {before}");
        }
    }
}
