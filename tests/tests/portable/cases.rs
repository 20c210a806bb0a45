use std::{
    fs,
    io::{self, Read},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    thread,
};

use deskhand_tests::{Agent, Desk, PATIENCE, Relay, Value, eventually, eventually_some, json};

use crate::System;

const NOT_GRANTED: &str = "LOCAL_CAPABILITY_NOT_GRANTED";

pub fn share(system: &System, desk: &Desk, agent: &Agent) -> PathBuf {
    let work = desk.folder("work 中");
    desk.cli(&["share", &agent.id, &system.path(&work), "--write"]);
    work
}

/// Puts the fixture program in the agent's folder, where a contained command can see it.
fn install_fixture(system: &System, desk: &Desk, agent: &Agent) -> String {
    let built = system.fixture();
    let installed = share(system, desk, agent).join(built.file_name().unwrap());
    fs::copy(built, &installed).unwrap();
    system.path(&installed)
}

#[test]
fn a_paired_desktop_answers_only_through_open_gates() {
    let system = System::boot();
    let relay = Relay::on(system.machine(), &[]);
    let mut desk = Desk::on(system.machine());
    desk.pair(&relay, "owner", "remote");
    let agent = desk.agent_on("remote", "ada", &[]);
    let refused = |code| {
        agent.fails("system.info", json!({}), code);
        assert!(!agent.actions().iter().any(|it| it.starts_with("arinova")));
    };
    refused(NOT_GRANTED);
    desk.cli(&["enable", "app"]);
    refused(NOT_GRANTED);
    desk.cli(&["grant", "ada", "app"]);
    let info = agent.ok("system.info", json!({})).to_string();
    assert_eq!(info.to_lowercase().contains("windows"), System::IS_WINDOWS);
    let tools = desk.mcp(&agent).tool_names();
    assert!(tools.contains(&"arinova_local_system_info".to_owned()));
    desk.cli(&["pause"]);
    refused("LOCAL_CAPABILITY_UNAVAILABLE");
    desk.cli(&["resume"]);

    desk.process.stop();
    eventually("the relay notices", || {
        // The tools go earlier, as the desktop says that it is quitting.
        let failure = agent.call("system.info", json!({})).err();
        failure.is_some_and(|failure| failure.code == "LOCAL_DESKTOP_NOT_CONNECTED")
    });
    refused("LOCAL_DESKTOP_NOT_CONNECTED");
    desk.restart();
    desk.wait_for_link("remote", "online");
    agent.ok("system.info", json!({}));
    desk.cli(&["disable", "app"]);
    refused(NOT_GRANTED);
}

#[test]
fn files_are_read_and_changed_only_inside_the_shared_folder() {
    let system = System::boot();
    let desk = Desk::on(system.machine());
    let agent = desk.agent("ada", &["fs_read", "fs_write"]);
    let work = share(&system, &desk, &agent);
    let on_disk = |name| fs::read_to_string(work.join(name)).unwrap();

    let write = json!({"path": "notes/é.txt", "content": "one\r\ntwo 中\r\n"});
    agent.ok("fs.write_file", write);
    let edits = json!([{"oldText": "one", "newText": "1"}]);
    let edit = agent.ok(
        "fs.edit_file",
        json!({"path": "notes/é.txt", "edits": edits}),
    );
    assert_eq!(on_disk("notes/é.txt"), "1\r\ntwo 中\r\n");
    agent.ok("fs.undo", json!({"activityId": edit["activityId"]}));
    let moves = json!([{"from": "notes/é.txt", "to": "b.txt"}]);
    agent.ok("fs.move", json!({"moves": moves}));
    assert_eq!(on_disk("b.txt"), "one\r\ntwo 中\r\n");

    let absolute = system.path(&work.join("b.txt"));
    let read = agent.ok("fs.read_file", json!({"path": absolute}));
    assert_eq!(read["content"], on_disk("b.txt"));
    let found = agent.ok("fs.search", json!({"path": ".", "query": "two"}));
    assert_eq!(found["matches"][0]["line"], 2);
    let listed = agent.ok("fs.list_dir", json!({"path": "."}));
    assert_eq!(listed["entries"].as_array().unwrap().len(), 2);

    let secret = desk.write("secret", "kept");
    for path in [&system.path(&secret), "../secret"] {
        let denied = "LOCAL_FS_ROOT_DENIED";
        agent.fails("fs.read_file", json!({"path": path}), denied);
        agent.fails(
            "fs.write_file",
            json!({"path": path, "content": ""}),
            denied,
        );
    }
    assert_eq!(fs::read(secret).unwrap(), b"kept");
}

#[test]
fn a_session_on_stdio_carries_large_calls_and_outlives_the_desktop() {
    let system = System::boot();
    let mut desk = Desk::on(system.machine());
    let agent = desk.agent("ada", &["fs_read", "fs_write"]);
    let work = share(&system, &desk, &agent);
    let mut client = desk.mcp(&agent);
    let text = "say \"中\"\n".repeat(300_000);
    client.call("fs.write_file", json!({"path": "large", "content": text}));
    assert!(fs::read_to_string(work.join("large")).unwrap() == text);

    desk.process.kill();
    desk.restart();
    let read = client.call(
        "fs.read_file",
        json!({"path": "large", "maxBytes": 4 << 20}),
    );
    assert!(read["content"][1]["text"] == format!("[content]\n{text}"));
}

#[test]
fn a_watch_reports_a_file_made_by_another_program() {
    let system = System::boot();
    let desk = Desk::on(system.machine());
    let agent = desk.agent("ada", &["fs_read"]);
    let work = share(&system, &desk, &agent);
    let mut cursor = agent.ok("fs.watch", json!({"path": "."}))["cursor"].take();
    fs::write(work.join("new.txt"), "").unwrap();
    loop {
        let wait = json!({"path": ".", "cursor": cursor, "waitMs": 30_000});
        let mut seen = agent.ok("fs.watch", wait);
        let changes = seen["changes"].as_array().unwrap();
        assert!(!changes.is_empty(), "{seen}");
        let is_it = |path: &str| path.ends_with("new.txt");
        if changes
            .iter()
            .any(|change| change["path"].as_str().is_some_and(is_it))
        {
            break;
        }
        cursor = seen["cursor"].take();
    }
}

#[test]
fn a_command_is_contained_or_waits_for_approval() {
    let system = System::boot();
    let desk = Desk::on(system.machine());
    let agent = desk.agent("ada", &["fs_read", "shell"]);
    let fixture = install_fixture(&system, &desk, &agent);
    let words = ["a b", "", "\"&|", "%OS% $HOME", "中\\"];
    let argv = [&[&fixture, "echo"], &words[..]].concat();
    let run = json!({"argv": argv, "stdin": "input"});
    let result = thread::scope(|scope| {
        let call = scope.spawn(|| agent.ok("shell.run", run));
        if System::IS_WINDOWS {
            desk.cli(&["approve", desk.next_approval()["id"].as_str().unwrap()]);
        }
        call.join().unwrap()
    });
    assert_eq!(result["stdout"], format!("{words:?} input"));
    assert_eq!(result["stderr"], "complaint");
    assert_eq!(result["exitCode"], 3);
    let decision = if System::IS_WINDOWS {
        "approved"
    } else {
        "granted"
    };
    assert_eq!(desk.activity()[0]["decision"], decision);
}

fn accept_live_process(listener: &TcpListener) -> io::Result<TcpStream> {
    let (mut process, _) = eventually_some("a process starts", || listener.accept().ok());
    process.set_nonblocking(false).unwrap();
    process.set_read_timeout(Some(PATIENCE)).unwrap();
    process.read_exact(&mut [0]).map(|()| process)
}

#[test]
fn deadline_and_cancel_end_the_whole_tree() {
    let system = System::boot();
    let desk = Desk::on(system.machine());
    let agent = desk.agent("ada", &["shell"]);
    desk.cli(&["sandbox", "ada", "off"]);
    let fixture = install_fixture(&system, &desk, &agent);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port().to_string();

    for (id, timeout, code) in [
        ("cancelled", Value::Null, "DESKTOP_TOOL_CANCELLED"),
        ("late", json!(12_000), "DESKTOP_TOOL_TIMEOUT"),
    ] {
        let run = json!({"argv": [&fixture, "chain", &port, "3"], "timeoutMs": timeout});
        thread::scope(|scope| {
            let call = scope.spawn(|| agent.call_as(id, "shell.run", run));
            let tree = (0..3).map(|_| accept_live_process(&listener));
            let tree = match tree.collect::<io::Result<Vec<_>>>() {
                Ok(tree) => tree,
                Err(error) => panic!("{id}: a process ended early ({error}): {:?}", call.join()),
            };
            if timeout.is_null() {
                agent.cancel(id);
            }
            assert_eq!(call.join().unwrap().unwrap_err().code, code);
            for mut process in tree {
                let end = process.read(&mut [0]).map_err(|error| error.kind());
                assert!(matches!(end, Ok(0) | Err(io::ErrorKind::ConnectionReset)));
            }
        });
        eventually("the outcome is `killed`", || {
            agent.ok("bridge.outcome", json!({"callId": id}))["state"] == "killed"
        });
    }
}
