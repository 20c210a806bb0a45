//! Commands and jobs, through the real binaries and the real sandbox.

#![cfg(target_os = "linux")]

mod approvals;
mod containment;
mod during_jobs;
mod head_start;
mod jobs;
mod new_files;
mod running;
mod scripted;
mod session;
mod toolchains;

use std::{fs, path::PathBuf};

use deskhand_tests::{Agent, Desk, Machine, Value, eventually, json};

const PYTHON: &str = "/usr/bin/python3";

/// An agent that may run commands and change one folder.
struct Rig {
    desk: Desk,
    agent: Agent,
    work: PathBuf,
}

impl Rig {
    fn new() -> Self {
        Self::on(Machine::new())
    }

    fn on(machine: Machine) -> Self {
        Self::at(Desk::on(machine))
    }

    fn at(desk: Desk) -> Self {
        let agent = desk.agent("ada", &["shell", "fs_read", "fs_write"]);
        let work = desk.share(&agent, "work");
        Self { desk, agent, work }
    }

    fn sandbox(&self, containment: &str) {
        self.desk.cli(&["sandbox", &self.agent.id, containment]);
    }

    /// Runs `check` contained, and then with containment off.
    fn both_ways(&self, check: impl Fn()) {
        for containment in ["contained", "off"] {
            println!("containment: {containment}");
            self.sandbox(containment);
            check();
        }
    }

    #[track_caller]
    fn run(&self, argv: &[&str]) -> Value {
        self.agent.ok("shell.run", json!({"argv": argv}))
    }

    #[track_caller]
    fn sh(&self, script: &str) -> Value {
        self.run(&["sh", "-c", script])
    }

    /// What a script that must succeed prints.
    #[track_caller]
    fn succeeds(&self, script: &str) -> String {
        stdout(&self.sh(script)).to_owned()
    }

    /// The hint, if any, for a script that must fail.
    #[track_caller]
    fn refuses(&self, script: &str) -> String {
        let result = self.sh(script);
        assert_ne!(result["exitCode"], 0, "{script}: {result:#}");
        result["hint"].as_str().unwrap_or_default().to_owned()
    }

    /// Each script fails under these containments, and succeeds with containment off.
    #[track_caller]
    fn only_uncontained(&self, containments: &[&str], scripts: &[impl AsRef<str>]) {
        for containment in containments {
            self.sandbox(containment);
            for script in scripts {
                self.refuses(script.as_ref());
            }
        }
        self.sandbox("off");
        for script in scripts {
            self.succeeds(script.as_ref());
        }
    }

    #[track_caller]
    fn start(&self, arguments: Value) -> Value {
        self.agent.ok("shell.start", arguments)["jobId"].take()
    }

    /// Reads a job from its start once `text` has appeared.
    #[track_caller]
    fn await_text(&self, job: &Value, text: &str) -> Value {
        let wait = json!({"jobId": job, "waitFor": text, "waitMs": 45_000});
        let read = self.agent.ok("shell.read", wait);
        assert_eq!(read["matched"], true, "{read:#}");
        read
    }

    #[track_caller]
    fn await_exit(&self, job: &Value) -> Value {
        let wait = json!({"jobId": job, "waitMs": 45_000});
        let read = self.agent.ok("shell.read", wait);
        assert_eq!(read["running"], false, "{read:#}");
        read
    }
}

#[track_caller]
fn stdout(result: &Value) -> &str {
    assert_eq!(result["exitCode"], 0, "{result:#}");
    result["stdout"].as_str().unwrap()
}

#[track_caller]
fn assert_mentions(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "no `{part}` in: {text}");
}

/// `sleep` commands that can be told from all others on this computer, in any namespace.
struct Sleepers(String);

impl Sleepers {
    fn new() -> Self {
        Self(format!("300.{}", rand::random::<u32>()))
    }

    /// Four of them: in the background, in a new session, orphaned and deaf to SIGTERM, and in front.
    fn script(&self) -> String {
        let sleep = format!("sleep {}", self.0);
        format!(
            "{sleep} & setsid {sleep} & (trap '' TERM; setsid env -i {sleep} &); echo up; {sleep}"
        )
    }

    fn count(&self) -> usize {
        let line = format!("sleep\0{}\0", self.0);
        let processes = fs::read_dir("/proc").unwrap().flatten();
        let lines = processes.flat_map(|process| fs::read(process.path().join("cmdline")));
        lines.filter(|it| it == line.as_bytes()).count()
    }

    fn await_all(&self) {
        eventually("all four sleep", || self.count() == 4);
    }
}
