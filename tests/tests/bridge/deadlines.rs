//! A command that is stopped leaves nothing running, and the agent can find that out.

use std::thread;

use deskhand_tests::{eventually, json};

use crate::support::{Bridge, ROUTES, Route, Tree};

fn each_bridge(check: impl Fn(&Bridge) + Sync) {
    thread::scope(|scope| {
        for (route, containment) in ROUTES.map(|it| [(it, "contained"), (it, "off")]).concat() {
            let check = &check;
            scope.spawn(move || {
                let bridge = Bridge::new(route, &["shell"]);
                bridge.desk.cli(&["sandbox", &bridge.agent.id, containment]);
                check(&bridge);
            });
        }
    });
}

#[track_caller]
fn assert_killed(bridge: &Bridge, id: &str, code: &str) {
    eventually("the call has ended", || bridge.state_of(id) != "running");
    let outcome = bridge.agent.ok("bridge.outcome", json!({"callId": id}));
    assert_eq!(outcome["state"], "killed");
    assert_eq!(outcome["errorCode"], code);
}

#[test]
fn the_deadline_ends_the_whole_tree() {
    each_bridge(|bridge| {
        let tree = Tree::new();
        let run = json!({"argv": tree.argv(), "timeoutMs": 12_000});
        let failure = thread::scope(|scope| {
            let call = scope.spawn(|| bridge.agent.call_as("slow", "shell.run", run));
            tree.wait_until_grown();
            call.join().unwrap().unwrap_err()
        });
        tree.assert_gone_within_two_seconds();
        assert_eq!(failure.code, "DESKTOP_TOOL_TIMEOUT");
        // The relay waits only a moment for partial output, and says so if none came.
        let is_partial = failure.details.to_string().contains("begun");
        assert!(
            is_partial || failure.message.contains("has not answered"),
            "{failure:?}"
        );
        assert_killed(bridge, "slow", "DESKTOP_TOOL_TIMEOUT");
    });
}

#[test]
fn cancelling_ends_the_whole_tree() {
    each_bridge(|bridge| {
        let tree = Tree::new();
        let run = json!({"argv": tree.argv()});
        let failure = thread::scope(|scope| {
            let call = scope.spawn(|| bridge.agent.call_as("slow", "shell.run", run));
            tree.wait_until_grown();
            assert_eq!(bridge.state_of("slow"), "running");
            bridge.agent.cancel("slow");
            tree.assert_gone_within_two_seconds();
            call.join().unwrap().unwrap_err()
        });
        assert_eq!(failure.code, "DESKTOP_TOOL_CANCELLED");
        assert_killed(bridge, "slow", "DESKTOP_TOOL_CANCELLED");
    });
}

#[test]
fn the_desktop_keeps_the_deadline_when_the_relay_is_gone() {
    let mut bridge = Bridge::new(Route::Separate, &["shell"]);
    let tree = Tree::new();
    let arguments = json!({"argv": tree.argv(), "timeoutMs": 12_000});
    let call = json!({"id": "slow", "action": "arinova.local.shell.run", "arguments": arguments});
    let request = bridge.agent.post("/api/v1/actions/call").json(&call);
    let call = thread::spawn(|| request.send());
    tree.wait_until_grown();
    bridge.relay().process.kill();
    assert!(call.join().unwrap().is_err());
    eventually("the desktop stops it", || {
        bridge.desk.activity().pop().unwrap()["outcome"] == "stopped"
    });
    tree.assert_gone_within_two_seconds();

    bridge.relay().restart();
    bridge.desk.wait_for_link("remote", "online");
    assert_killed(&bridge, "slow", "DESKTOP_TOOL_TIMEOUT");
}

#[test]
fn outcome_tells_a_finished_call_from_one_that_never_started() {
    let bridge = Bridge::new(Route::Embedded, &["shell"]);
    let Bridge { agent, .. } = &bridge;
    let ran = agent.call_as("ran", "shell.run", json!({"argv": ["false"]}));
    assert_eq!(ran.unwrap()["exitCode"], 1);
    let refused = agent.call_as("refused", "fs.stat", json!({"path": "."}));
    assert!(refused.is_err());
    let states = ["ran", "refused", "unknown"].map(|id| bridge.state_of(id));
    assert_eq!(states, ["finished", "never_started", "never_started"]);
}

#[test]
fn a_call_that_is_stopped_while_it_waits_for_its_turn_never_runs() {
    let bridge = Bridge::new(Route::Embedded, &["fs_read", "fs_write", "shell"]);
    let Bridge {
        desk, agent, work, ..
    } = &bridge;
    let cursor = agent.ok("fs.watch", json!({"path": "."}))["cursor"].take();
    let watch = json!({"path": ".", "cursor": cursor, "waitMs": 45_000});
    thread::scope(|scope| {
        for _ in 0..128 {
            scope.spawn(|| agent.ok("fs.watch", watch.clone()));
        }
        eventually("all of them run", || {
            desk.status()["running"].as_array().unwrap().len() == 128
        });
        let late = json!({"argv": ["touch", "late"], "timeoutMs": 200});
        agent.fails("shell.run", late, "DESKTOP_TOOL_TIMEOUT");
        let queued = scope.spawn(|| agent.call_as("queued", "fs.make_dir", json!({"path": "new"})));
        eventually("it has arrived", || bridge.state_of("queued") == "running");
        agent.cancel("queued");
        assert_eq!(
            queued.join().unwrap().unwrap_err().code,
            "DESKTOP_TOOL_CANCELLED"
        );
        desk.write("work/change", "");
    });
    assert!(!work.join("late").exists() && !work.join("new").exists());
}
