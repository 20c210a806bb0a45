use deskhand_tests::{Agent, Machine, eventually, eventually_some, json};

use crate::app::{App, MAIN, begin, machine};

const NOT_GRANTED: &str = "LOCAL_CAPABILITY_NOT_GRANTED";

/// Waits until reading `a.txt` gives this error, or succeeds.
#[track_caller]
pub fn reading_gives(agent: &Agent, code: Option<&str>) {
    eventually(&format!("reading gives {code:?}"), || {
        let failure = agent.call("fs.read_file", json!({"path": "a.txt"})).err();
        failure.as_ref().map(|failure| failure.code.as_str()) == code
    });
}

#[test]
fn a_grant_goes_on_and_off_and_each_call_appears_in_activity() {
    let (app, agent) = App::with_agent(&[]);
    app.desk.write("work/a.txt", "hi");
    app.click("Ada");
    app.click("Read files > Allow");
    app.sees("Switched off for this whole computer");
    reading_gives(&agent, Some(NOT_GRANTED));
    app.click("Switch on");
    app.no_longer_sees("Switched off for this whole computer");
    reading_gives(&agent, None);

    app.click("Read files > Off");
    reading_gives(&agent, Some(NOT_GRANTED));
    app.click("Activity");
    app.sees("Ada read a.txt");
    app.sees("Ada tried to read a file");

    app.click("Ada tried to read a file");
    app.sees("It did not have this permission");
    app.click("Allow");
    app.sees("It has this permission now");
    reading_gives(&agent, None);
    app.click("Close");

    app.click("Permissions");
    app.click("Read files");
    reading_gives(&agent, Some(NOT_GRANTED));
}

#[test]
fn folders_and_time_limits_take_effect() {
    let (app, agent) = App::with_agent(&["fs_read", "fs_write"]);
    let other = app.desk.folder("other");
    let write = |folder: &str| {
        agent.call(
            "fs.write_file",
            json!({"path": format!("~/{folder}/n"), "content": ""}),
        )
    };
    app.click("Ada");
    app.click("Share a folder");
    app.pick("Choose a folder to share", &other);
    eventually("the new folder is writable", || write("other").is_ok());
    app.choose("Access to other", "Read only");
    eventually("it is read-only", || write("other").is_err());
    assert!(write("work").is_ok());
    app.click("Stop sharing work");
    eventually("work is closed", || write("work").is_err());

    let grant = || app.desk.status()["agents"][0]["grants"]["fs_read"].take();
    app.choose("Time limit for “Read files”", "For 30 minutes");
    app.can_use("Time limit for “Read files” > Until");
    app.click("Read files > Ask");
    eventually("it asks", || grant()["ask"] == true);
    assert!(grant()["expiresAt"].is_string(), "the limit was lost");
}

#[test]
fn a_picked_folder_follows_the_grants_of_when_the_picker_closed() {
    let (app, agent) = App::with_agent(&["fs_read", "fs_write"]);
    app.click("Ada");
    app.can_use("Stop sharing work");
    for (change, write) in [("revoke", false), ("grant", true)] {
        let folder = app.desk.folder(format!("picked-after-{change}"));
        app.click("Share a folder");
        app.desk.cli(&[change, &agent.id, "fs_write"]);
        // Once the page shows this, it knows of the change too.
        app.desk.share(&agent, &format!("{change}-is-done"));
        app.sees(&format!("{change}-is-done"));
        app.pick("Choose a folder to share", &folder);
        let shared = eventually_some("the folder is shared", || {
            let folders = app.desk.status()["agents"][0]["folders"].take();
            let mut folders = folders.as_array()?.iter();
            folders.find(|it| it["path"] == json!(folder)).cloned()
        });
        assert_eq!(shared["write"], write, "after {change}");
    }
}

#[test]
fn apps_are_hidden_and_shown_again() {
    let app = App::start();
    let hidden = || app.desk.status()["hiddenApps"].take();
    let before = hidden();
    app.click("Not now");
    app.click("Permissions");
    app.fill("App name", "My Diary");
    app.click("Add");
    eventually("it is hidden", || hidden().to_string().contains("My Diary"));
    app.click("Remove My Diary");
    eventually("it is shown", || hidden() == before);
}

#[test]
fn full_authority_is_named_and_confirmed_before_it_is_given() {
    let (app, _) = App::with_agent(&["shell"]);
    let agent = || app.desk.status()["agents"][0].take();
    app.click("Ada");
    app.click("Use mouse and keyboard > Allow");
    app.sees("Give Ada your full authority?");
    app.click("Cancel");
    app.click("Everything");
    app.sees("Without containment, its commands can do anything you can");
    assert_eq!(agent()["containment"], "contained");
    app.click("Turn containment off");
    eventually("containment is off", || agent()["containment"] == "off");
    assert!(agent()["grants"]["input"].is_null());

    app.click("Use mouse and keyboard > Allow");
    app.sees("Give Ada your full authority?");
    app.click("Allow");
    eventually("input is granted", || {
        agent()["grants"]["input"].is_object()
    });
}

#[test]
fn home_stops_one_job_or_call_and_pause_stops_everything() {
    let (app, agent) = App::with_agent(&["fs_read", "shell"]);
    app.desk.write("work/a.txt", "hi");
    let sleep = || json!({"argv": ["sleep", "300"]});
    agent.ok("shell.start", sleep());
    app.sees("Ada is running a background job");
    app.click("Stop");
    app.no_longer_sees("Running now");
    assert_eq!(app.desk.status()["jobs"], json!([]));

    for button in ["Stop", "Pause"] {
        let call = begin(&agent, "shell.run", sleep());
        app.sees("Running now");
        app.click(button);
        assert_eq!(
            call.join().unwrap().unwrap_err().code,
            "DESKTOP_TOOL_CANCELLED"
        );
        app.no_longer_sees("Running now");
    }
    app.sees("Paused");
    reading_gives(&agent, Some("LOCAL_CAPABILITY_UNAVAILABLE"));
    app.click("Resume");
    reading_gives(&agent, None);
}

#[test]
fn a_replaced_token_and_a_removed_agent_stop_working_at_once() {
    let (app, mut agent) = App::with_agent(&["fs_read"]);
    app.desk.write("work/a.txt", "hi");
    let read =
        |agent: &Agent| agent.fails("fs.read_file", json!({"path": "a.txt"}), "UNAUTHORIZED");
    app.click("Ada");
    app.click("Replace…");
    app.click("Replace token");
    app.sees("Connect Ada");
    read(&agent);
    agent.token = app.said_after("Token");
    agent.ok("fs.read_file", json!({"path": "a.txt"}));
    app.click("Close");

    app.click("Remove…");
    app.sees("Remove Ada?");
    app.click("Remove");
    app.sees("No agents yet");
    read(&agent);
}

#[test]
fn unreadable_settings_are_explained_and_can_be_set_aside() {
    let machine = machine();
    machine.write(machine.state().join("settings.json"), "{ not json");
    let app = App::on(machine);
    app.sees("Your settings cannot be read");
    app.examine(MAIN, "home-problem");
    app.click("Start afresh…");
    app.sees("Start with empty settings?");
    app.click("Start afresh");
    app.sees("No agents yet");
    app.desk.agent("Ada", &["fs_read"]);
}

#[test]
fn what_this_computer_cannot_do_is_shown_with_its_gate() {
    let no_input = ["-screen", "0", "1280x800x24", "-extension", "XTEST"];
    let app = App::on(Machine::new().with_xvfb(&no_input).with_window_manager());
    app.click("Not now");
    app.desk.agent("Ada", &["input"]);
    let status = app.desk.status();
    let problem = status["capabilities"][6]["obstacle"]["problem"]
        .as_str()
        .unwrap();
    for page in ["Permissions", "Ada"] {
        app.click(page);
        app.sees(problem);
    }
    let closed = "const gate = document.querySelector('.gates .closed'); gate.scrollIntoView(); return gate.textContent";
    assert_eq!(app.script(closed, json!([])), "Working: missing");
    app.examine(MAIN, "agent-obstacle");
}

#[test]
fn in_chinese_obstacles_failures_and_warnings_are_chinese() {
    let no_input = ["-screen", "0", "1280x800x24", "-extension", "XTEST"];
    let machine = Machine::new().with_xvfb(&no_input).with_window_manager();
    let app = App::on(machine.with_env("LANGUAGE", "zh_TW"));
    app.click("稍後再說");
    let agent = app.desk.agent("Ada", &["input", "fs_write"]);
    app.click("Ada");
    app.sees("X 伺服器缺少必要的擴充功能");
    app.click("重新檢查");
    assert!(!app.text().contains("XTEST"));
    app.click("詳細資訊");
    app.sees("XTEST");
    app.examine(MAIN, "agent-obstacle-zh");

    app.click("連線");
    app.click("與中繼站配對");
    app.fill("配對連結", "nonsense");
    app.click("繼續");
    app.sees("這不是有效的配對連結");
    app.examine(MAIN, "pair-failure-zh");

    app.desk.share(&agent, "work");
    app.desk.folder("work/.git/hooks");
    let hook = json!({"path": ".git/hooks/pre-commit", "content": "true\n"});
    begin(&agent, "fs.write_file", hook);
    app.switch_to("approval");
    app.sees("其他程式會自動執行這裡的內容");
    app.examine("Deskhand：需要核准", "approval-concern-zh");
}
