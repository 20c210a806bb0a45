use deskhand_tests::{Agent, Desk, Finished, Machine, eventually, json};

use crate::{Window, assert_flat_memory, eventually_refused, python};

fn mutter() -> Machine {
    Machine::ordinary().with_mutter()
}

fn desk_on(machine: Machine) -> (Desk, Agent) {
    let desk = Desk::on(machine);
    let agent = desk.agent("ada", &["screen", "input", "app", "clipboard"]);
    eventually("the portal is found", || {
        desk.try_cli(&["doctor"]).stdout.contains("doctor --ask")
    });
    (desk, agent)
}

/// Asks for consent as the user does, and answers the desktop's dialog.
fn consent(desk: &Desk, answer: &str) -> Finished {
    let _person = python(desk, include_str!("fixtures/consent.py"), answer);
    desk.try_cli(&["doctor", "--ask", "input"])
}

fn share(desk: &Desk, agent: &Agent) {
    consent(desk, "share");
    eventually("the screen is offered", || {
        agent.call("screen.list", json!({})).is_ok()
    });
}

#[test]
fn nothing_works_before_consent_and_capture_click_and_typing_do_after() {
    let (desk, agent) = desk_on(mutter());
    agent.fails("screen.capture", json!({}), "LOCAL_CAPABILITY_UNAVAILABLE");
    assert!(consent(&desk, "cancel").stderr.contains("declined"));
    agent.fails(
        "input.click",
        json!({"x": 5, "y": 5}),
        "LOCAL_CAPABILITY_UNAVAILABLE",
    );

    share(&desk, &agent);
    let window = Window::open(&desk, "fixture");
    window.click_what_a_capture_shows(&agent);
    let typed = "Hello, \"World\"\n中文é🙂 end";
    agent.ok("input.type", json!({"text": typed}));
    window.expect_text(typed);
    agent.ok("input.key", json!({"keys": "ctrl+a"}));
    agent.ok("input.type", json!({"text": "replaced"}));
    window.expect_text("replaced");
    agent.fails("app.quit", json!({"app": "fixture"}), "LOCAL_UNSUPPORTED");

    drop(window);
    agent.fails("input.type", json!({"text": "中"}), "LOCAL_UNSUPPORTED");
    let _own = Window::open(&desk, "deskhand-app");
    eventually_refused(&agent, "screen.capture", json!({}));
    agent.fails(
        "input.click",
        json!({"x": 600, "y": 400}),
        "LOCAL_TARGET_PROTECTED",
    );
    agent.fails(
        "input.key",
        json!({"keys": "enter"}),
        "LOCAL_TARGET_PROTECTED",
    );
}

#[test]
fn a_native_window_at_125_percent_is_listed_and_clicked() {
    let machine = mutter();
    python(&machine, include_str!("fixtures/scale.py"), "1.25")
        .finish()
        .success();
    let (desk, agent) = desk_on(machine);
    share(&desk, &agent);
    let window = Window::open(&desk, "fixture");
    let listed = || agent.ok("screen.list", json!({}));
    assert_eq!(listed()["displays"][0]["scale"], 1.25);
    eventually("the window is listed", || {
        listed()["windows"][0]["title"] == "Native window"
    });
    window.click_what_a_capture_shows(&agent);
    assert_flat_memory(&desk, &agent);
}

#[test]
fn the_clipboard_is_shared_with_native_windows_and_concealed_items_are_withheld() {
    let (desk, agent) = desk_on(Machine::ordinary().with_mutter_and_xwayland());
    share(&desk, &agent);
    let window = Window::open(&desk, "fixture");
    window.click_what_a_capture_shows(&agent);
    let press = |keys| agent.ok("input.key", json!({"keys": keys}));
    agent.ok("clipboard.write", json!({"text": "剪貼簿"}));
    press("ctrl+v");
    window.expect_text("剪貼簿");

    agent.ok("input.type", json!({"text": " more"}));
    press("ctrl+a");
    press("ctrl+c");
    eventually("the window's copy is read", || {
        agent.ok("clipboard.read", json!({}))["text"] == "剪貼簿 more"
    });

    agent.ok("clipboard.write", json!({"text": "before"}));
    let copy = [
        "--foreground",
        "--type",
        "x-kde-passwordManagerHint",
        "secret",
    ];
    let _manager = desk.spawn(desk.command("wl-copy").args(copy));
    eventually_refused(&agent, "clipboard.read", json!({}));
}

/// XWayland can end while the compositor goes on. A server of the test's own stands in for it.
#[test]
fn the_clipboard_works_again_once_the_x_server_is_back() {
    // Above the numbers that other tests are given.
    let display = format!(":{}", 50_000 + std::process::id() % 9_000);
    // With no socket, a plain number would be tried as a TCP port.
    let (desk, agent) = desk_on(mutter().with_env("DISPLAY", format!("unix/{display}")));
    let read = || agent.ok("clipboard.read", json!({}));
    agent.fails("clipboard.read", json!({}), "LOCAL_ACTION_FAILED");
    for (text, reads_first) in [("one", true), ("two", true), ("three", false)] {
        let mut xvfb = desk.command("Xvfb");
        xvfb.args([&display, "-displayfd", "1", "-nolisten", "tcp", "-noreset"]);
        let mut server = desk.spawn(&mut xvfb);
        server.wait_until(|it| it.stdout().contains('\n').then_some(()));
        if reads_first {
            assert_eq!(read()["empty"], true);
        }
        agent.ok("clipboard.write", json!({"text": text}));
        assert_eq!(desk.run(&["xclip", "-o", "-selection", "clipboard"]), text);
        server.stop();
    }
}
