//! Bubblewrap is started on a guess while a command is planned. A wrong guess must change nothing.

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
};

use deskhand_tests::{Failure, Machine, Value, eventually, eventually_some, json, text};
use rustix::{
    fs::{Mode, OFlags},
    process::{Pid, Signal, kill_process},
};

use crate::{Rig, stdout};

/// A desktop that logs each start of bubblewrap, and whose plans can be held up. It has run one
/// command, so it has a guess.
struct Watched {
    rig: Rig,
    log: PathBuf,
    /// A pipe in place of git's settings, which each plan reads before it looks at the folders.
    settings: PathBuf,
}

struct Start {
    bubblewrap: i32,
    keeper: i32,
}

impl Watched {
    fn new() -> Self {
        let machine = Machine::new();
        let log = machine.write(machine.root().join("logs/starts"), "");
        let script = format!(
            "#!/bin/sh\necho $$ $PPID >> '{}'\nexec /usr/bin/bwrap \"$@\"",
            text(&log)
        );
        machine.write_program(machine.root().join("bin/bwrap"), &script);
        let rig = Rig::on(machine);
        rig.desk.write("work/inner/note", "first");
        let settings = rig.desk.home().join(".gitconfig");
        rig.desk.run(&["mkfifo", text(&settings)]);
        let watched = Self { rig, log, settings };
        watched
            .call("first", json!({"argv": ["true"]}), || ())
            .unwrap();
        watched
    }

    fn starts(&self) -> Vec<Start> {
        let start = |line: &str| {
            let (bubblewrap, keeper) = line.split_once(' ')?;
            Some(Start {
                bubblewrap: bubblewrap.parse().ok()?,
                keeper: keeper.parse().ok()?,
            })
        };
        let log = fs::read_to_string(&self.log).unwrap();
        log.lines().filter_map(start).collect()
    }

    fn call(&self, id: &str, run: Value, mid_plan: impl FnOnce()) -> Result<Value, Failure> {
        thread::scope(|scope| {
            let call = scope.spawn(|| self.rig.agent.call_as(id, "shell.run", run));
            let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let open = || rustix::fs::open(&self.settings, flags, Mode::empty()).ok();
            let plan = eventually_some("the plan is under way", open);
            mid_plan();
            drop(plan);
            call.join().unwrap()
        })
    }

    /// Does `meanwhile` once bubblewrap waits. Also returns how often the call started it.
    fn guessed(
        &self,
        run: Value,
        meanwhile: impl FnOnce(Start),
    ) -> (Result<Value, Failure>, usize) {
        let before = self.starts().len();
        let id = format!("guessed-{before}");
        let outcome = self.call(&id, run, || {
            meanwhile(eventually_some("bubblewrap starts", || {
                self.starts().into_iter().nth(before)
            }));
        });
        (outcome, self.starts().len() - before)
    }
}

fn sh(script: &str) -> Value {
    json!({"argv": ["sh", "-c", script]})
}

fn has_ended(process: i32) -> bool {
    let stat = fs::read_to_string(format!("/proc/{process}/stat"));
    stat.map_or(true, |stat| stat.contains(") Z "))
}

fn only_output(outcome: Result<Value, Failure>) -> String {
    let result = outcome.unwrap();
    assert_eq!(result["stderr"].as_str().unwrap_or_default(), "");
    stdout(&result).to_owned()
}

#[test]
fn a_waiting_sandbox_serves_any_command_and_runs_it_only_once_it_is_planned() {
    let watched = Watched::new();
    let marked = watched.rig.work.join("inner/marked");
    // More than a pipe holds.
    let long = "x".repeat(100_000);
    let run = json!({
        "argv": ["sh", "-c", "touch marked; cat note -; echo ${#LONG}"],
        "cwd": "inner",
        "env": {"LONG": long},
        "stdin": " input ",
    });
    let (outcome, starts) = watched.guessed(run, |start| {
        let waits_in = || fs::read_to_string(format!("/proc/{}/wchan", start.bubblewrap));
        eventually("it waits for its options", || {
            waits_in().unwrap().contains("pipe_")
        });
        assert!(!marked.exists());
    });
    assert_eq!(only_output(outcome), "first input 100000\n");
    assert!(marked.exists());
    assert_eq!(starts, 1);
}

#[test]
fn a_sandbox_that_the_plan_disagrees_with_is_not_used() {
    let watched = Watched::new();
    let script = "(echo > .envrc) 2>&-; cat .envrc; find -L /proc/[0-9]*/fd/* -maxdepth 0 -type d 2>&-; true";
    let (outcome, starts) = watched.guessed(sh(script), |_| {
        watched.rig.desk.write("work/.envrc", "mine");
    });
    assert_eq!((&*only_output(outcome), starts), ("mine", 2));

    let folder = &watched.rig.work;
    watched
        .rig
        .desk
        .write_program("work/sh", "#!/bin/sh\necho other");
    let run = json!({"argv": ["sh"], "env": {"PATH": folder}});
    let (outcome, starts) = watched.guessed(run, drop);
    assert_eq!((&*only_output(outcome), starts), ("other\n", 2));
}

#[test]
fn a_folder_that_is_replaced_meanwhile_is_not_mounted_in_its_old_form() {
    let watched = Watched::new();
    let (outcome, starts) = watched.guessed(sh("cat inner/note"), |_| {
        let work = &watched.rig.work;
        fs::rename(work, work.with_file_name("private")).unwrap();
        watched.rig.desk.write("work/inner/note", "second");
    });
    assert_eq!((&*only_output(outcome), starts), ("second", 2));
}

#[test]
fn a_helper_that_is_killed_meanwhile_leaves_the_command_to_run_once() {
    let victims: [fn(&Start) -> i32; 2] = [|start| start.keeper, |start| start.bubblewrap];
    for victim in victims {
        let script = sh("echo ran >> count; cat count");
        let (outcome, starts) = Watched::new().guessed(script, |start| {
            kill_process(Pid::from_raw(victim(&start)).unwrap(), Signal::KILL).unwrap();
            eventually("bubblewrap has ended", || has_ended(start.bubblewrap));
        });
        assert_eq!((&*only_output(outcome), starts), ("ran\n", 2));
    }
}

#[test]
fn a_call_that_is_refused_leaves_nothing_waiting() {
    let watched = Watched::new();
    let marked = watched.rig.work.join("marked");
    let hidden = format!("#!/bin/sh\n: > '{}'", text(&marked));
    let hidden = watched.rig.desk.write_program("hidden", &hidden);
    let mut waiting = 0;
    let (outcome, _) = watched.guessed(json!({"argv": [hidden]}), |start| {
        waiting = start.bubblewrap
    });
    assert_eq!(outcome.unwrap_err().code, "LOCAL_COMMAND_NOT_FOUND");
    eventually("it is gone", || {
        !Path::new(&format!("/proc/{waiting}")).exists()
    });
    assert!(!marked.exists());
}
