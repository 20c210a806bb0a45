//! Restarts and crashes lose nothing, and the link comes back by itself.

use std::{fs, thread};

use deskhand_tests::{Process, Value, eventually, json};

use crate::support::{Bridge, ROUTES, Route, Tree, failed, succeeded};

const ENDINGS: [fn(&mut Process); 2] = [Process::stop, Process::kill];

/// Everything the user has set up.
fn settings(bridge: &Bridge) -> Value {
    let status = bridge.desk.status();
    let pick = |list: &str, fields: &[&str]| -> Vec<Vec<Value>> {
        let items = status[list].as_array().unwrap().iter();
        let values = |item: &Value| fields.iter().map(|&field| item[field].clone()).collect();
        items.map(values).collect()
    };
    json!([
        pick("relays", &["name", "url", "owner", "devices"]),
        pick("capabilities", &["capability", "optedIn"]),
        pick(
            "agents",
            &["id", "grants", "folders", "containment", "suspended"]
        ),
    ])
}

fn append(bridge: &Bridge) {
    let append = json!({"path": "log", "content": "x", "append": true});
    bridge.agent.ok("fs.write_file", append);
}

#[test]
fn the_desktop_loses_nothing_over_a_restart_or_a_crash() {
    for route in ROUTES {
        let mut bridge = Bridge::new(route, &["fs_write", "shell"]);
        bridge.desk.cli(&["sandbox", &bridge.agent.id, "network"]);
        append(&bridge);
        for end in ENDINGS {
            let before = (settings(&bridge), bridge.desk.activity());
            end(&mut bridge.desk.process);
            bridge.desk.restart();
            if bridge.relay.is_some() {
                bridge.desk.wait_for_link("remote", "online");
            }
            assert_eq!((settings(&bridge), bridge.desk.activity()), before);
            append(&bridge);
        }
        assert_eq!(fs::read(bridge.work.join("log")).unwrap(), b"xxx");
    }
}

#[test]
fn the_relay_loses_nothing_over_a_restart_or_a_crash() {
    let mut bridge = Bridge::new(Route::Separate, &["fs_write"]);
    for (earlier, end) in ENDINGS.into_iter().enumerate() {
        append(&bridge);
        eventually("the call is audited", || {
            let audit = bridge.relay().audit();
            audit
                .get(earlier)
                .is_some_and(|row| row["status"] == "success")
        });
        let before = (settings(&bridge), bridge.relay().audit());
        end(&mut bridge.relay().process);
        bridge.desk.wait_for_link("remote", "offline");
        bridge.relay().restart();
        bridge.desk.wait_for_link("remote", "online");
        assert_eq!((settings(&bridge), bridge.relay().audit()), before);
    }
    append(&bridge);
    assert_eq!(fs::read(bridge.work.join("log")).unwrap(), b"xxx");
}

#[test]
fn a_desktop_that_starts_before_its_relay_stays_paired() {
    let mut bridge = Bridge::new(Route::Separate, &["fs_write"]);
    let before = settings(&bridge);
    bridge.relay().process.stop();
    bridge.desk.restart();
    bridge.desk.wait_for_link("remote", "offline");
    bridge.relay().restart();
    bridge.desk.wait_for_link("remote", "online");
    assert_eq!(settings(&bridge), before);
    append(&bridge);
}

#[test]
fn a_relay_that_goes_silent_is_not_shown_as_online() {
    let mut bridge = Bridge::new(Route::Separate, &["fs_write"]);
    bridge.relay().process.freeze();
    eventually("the desktop gives the link up", || {
        bridge.desk.status()["relays"][1]["link"]["state"] != "online"
    });
    bridge.relay().process.thaw();
    bridge.desk.wait_for_link("remote", "online");
    append(&bridge);
}

#[test]
fn a_call_reported_lost_does_not_run_when_the_desktop_goes_on() {
    let Bridge {
        desk, agent, work, ..
    } = &Bridge::new(Route::Embedded, &["fs_write"]);
    let mut client = desk.mcp(agent);
    let mut make = |name| client.call("fs.make_dir", json!({"path": name}));
    succeeded(make("before"));
    desk.process.freeze();
    failed(&make("lost"), "DESKTOP_TOOL_INTERRUPTED");
    desk.process.thaw();
    eventually("calls work again", || make("after")["isError"] != true);
    assert!(!work.join("lost").exists());
}

#[test]
fn a_call_cut_short_by_a_crash_is_interrupted_and_not_run_again() {
    let mut bridge = Bridge::new(Route::Separate, &["shell"]);
    let tree = Tree::new();
    let (agent, run) = (bridge.agent.clone(), json!({"argv": tree.argv()}));
    let call = thread::spawn(move || agent.call_as("cut", "shell.run", run));
    tree.wait_until_grown();
    bridge.desk.process.kill();
    tree.assert_gone_within_two_seconds();

    bridge.desk.restart();
    let failure = call.join().unwrap().unwrap_err();
    assert_eq!(failure.code, "DESKTOP_TOOL_INTERRUPTED");
    bridge.desk.wait_for_link("remote", "online");
    assert_eq!(bridge.state_of("cut"), "interrupted");
}
