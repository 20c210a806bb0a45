//! The same work at its usual size and at ten times that.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    thread,
};

use anyhow::{Context, Result, ensure};
use deskhand_tests::{Value, json, json_lines};

use crate::{
    Options,
    footprint::our_processes,
    inputs::{KIB, MIB},
    jobs::{Job, Run, reading, start},
    link::{Fields, Link, action_call},
    memory,
    report::{row, size, table, time, times},
    scene::Scene,
    stage::{self, Stage},
    trial::{Trial, measure},
};

/// One size of a case: what it is called, the computer it runs on, and the work.
struct Size(&'static str, fn(&Options) -> Result<Stage>, Run);

fn plain(options: &Options) -> Result<Stage<'_>> {
    Stage::new(options)
}

fn cases() -> Vec<(&'static str, [Size; 2])> {
    let entries = |run| {
        [
            Size(
                "100,000 entries",
                |options| with_record(options, 100_000),
                run,
            ),
            Size("1,000,000", |options| with_record(options, 1_000_000), run),
        ]
    };
    vec![
        (
            "fs.find",
            [
                Size("20,000 files", plain, |t| reading::find(t, 20_000)),
                Size("200,000", plain, |t| reading::find(t, 200_000)),
            ],
        ),
        (
            "fs.search",
            [
                Size("20,000 files", plain, |t| reading::search(t, 20_000)),
                Size("200,000", plain, |t| reading::search(t, 200_000)),
            ],
        ),
        (
            "fs.read_file, middle of a log by line",
            [
                Size("102 MiB", plain, |t| middle_of_log(t, 102, true)),
                Size("1 GiB", plain, |t| middle_of_log(t, 1024, true)),
            ],
        ),
        (
            "fs.read_file, middle of a log by byte",
            [
                Size("102 MiB", plain, |t| middle_of_log(t, 102, false)),
                Size("1 GiB", plain, |t| middle_of_log(t, 1024, false)),
            ],
        ),
        (
            "screen.capture of each display",
            [
                Size("one 1080p", plain, every_display),
                Size("two 4K, 8 times the pixels", two_4k_displays, every_display),
            ],
        ),
        (
            "record: a call",
            entries(|t| t.call("fs.stat", json!({"path": "."})).map(drop)),
        ),
        ("record: the latest 100", entries(|t| activity(t, &[], 100))),
        (
            "record: a search of all",
            entries(|t| activity(t, &["--search", "/file-7.txt"], 1)),
        ),
        ("record: start", entries(restart)),
        (
            "concurrent reads of 4 KiB",
            [
                Size("100 calls", four_agents, |t| concurrent(t, 100)),
                Size("1,000", four_agents, |t| concurrent(t, 1000)),
            ],
        ),
        (
            "concurrent reads of 4 KiB, mean burst",
            [
                Size("100 calls", four_agents, |t| mean_burst(t, 100)),
                Size("1,000", four_agents, |t| mean_burst(t, 1000)),
            ],
        ),
    ]
}

pub fn run(options: &Options) -> Result<()> {
    table(
        "Growth",
        &["Job", "Sizes", "Median", "Time grew", "Peak memory growth"],
    );
    for (name, sizes) in cases().into_iter().filter(|(name, _)| options.wants(name)) {
        let mut results = Vec::new();
        for Size(_, set_up, run) in &sizes {
            let stage = set_up(options)?;
            let mut ours = [stage.ours()?];
            let processes = our_processes(&stage, &ours[0]);
            let job = Job::new(name, *run);
            let (growth, scores) =
                memory::peak_growth(&processes, || measure(&stage, &job, &mut ours))?;
            results.push((scores[0].median().context("no samples")?, growth));
        }
        let (usual, large) = (results[0], results[1]);
        row(&[
            name.to_owned(),
            format!("{} → {}", sizes[0].0, sizes[1].0),
            format!("{} → {}", time(usual.0), time(large.0)),
            times(large.0.div_duration_f64(usual.0)),
            format!("{} → {}", size(usual.1), size(large.1)),
        ]);
    }
    Ok(())
}

fn middle_of_log(t: &mut Trial, mebibytes: usize, by_line: bool) -> Result<()> {
    let stage = t.stage;
    let (path, block) = &*stage.once("large.log", |path| {
        let (block, mut file) = (stage.inputs.text(MIB), BufWriter::new(File::create(path)?));
        for number in 0..mebibytes {
            write!(file, "{number:08}\n{block}")?;
        }
        file.flush()?;
        Ok((path.to_owned(), block))
    })?;
    let middle = mebibytes / 2;
    let mut read = json!({"path": path, "limit": 100});
    if by_line {
        read["offset"] = (1 + middle * (1 + block.lines().count())).into();
    } else {
        read["byteOffset"] = (middle * (9 + MIB)).into();
    }
    let page = t.call("fs.read_file", read)?;
    ensure!(page.text("content").starts_with(&format!("{middle:08}\n")));
    Ok(())
}

fn two_4k_displays(options: &Options) -> Result<Stage<'_>> {
    let machine = stage::machine_with_screen(options, "7680x2160")?;
    for (name, x, output) in [("*left", 0, "screen"), ("right", 3840, "none")] {
        let bounds = format!("3840/600x2160/340+{x}+0");
        machine.run(&["xrandr", "--setmonitor", name, &bounds, output]);
    }
    Ok(Stage::on(options, machine))
}

fn every_display(t: &mut Trial) -> Result<()> {
    let scene = Scene::of(t.stage)?;
    scene.flip_canvas()?;
    let listed = t.aside("screen.list", json!({}))?;
    let mut width = 0;
    for display in listed.list("displays") {
        let captured = t.call("screen.capture", json!({"display": display["id"]}))?;
        ensure!(!captured.text("image").is_empty());
        width += display["width"].as_u64().unwrap_or_default();
    }
    ensure!(width == u64::from(scene.display.width()), "{listed}");
    Ok(())
}

/// Copies one real entry, since making a million calls would take minutes.
fn with_record(options: &Options, entries: u32) -> Result<Stage<'_>> {
    let mut stage = Stage::new(options)?;
    stage.agents[0].ok("fs.stat", json!({"path": "."}));
    stage.desk.process.stop();
    rusqlite::Connection::open(stage.desk.state().join("activity.db"))?.execute(
        "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?1)
         INSERT INTO activity (at, agent_key, agent, call_id, digest, action, capability, decision, outcome, subject)
         SELECT at, agent_key, agent, 'call_' || lower(hex(randomblob(16))), randomblob(32), action,
                capability, decision, outcome, '/home/someone/project/file-' || n || '.txt'
         FROM numbers, (SELECT * FROM activity LIMIT 1)",
        [entries],
    )?;
    stage.desk.restart();
    Ok(stage)
}

fn activity(t: &mut Trial, filter: &[&str], expected: usize) -> Result<()> {
    let mut command = t.stage.desk.program("deskhand");
    let output = t.time(|| command.args(["activity", "--json"]).args(filter).output())?;
    ensure!(json_lines(&String::from_utf8(output.stdout)?).len() == expected);
    Ok(())
}

/// Starts another Deskhand on a copy of the record.
fn restart(t: &mut Trial) -> Result<()> {
    let stage = t.stage;
    let machine = stage.once("copied home", |_| {
        let machine = stage::machine(stage.options)?;
        drop(start::up(&machine)?);
        for name in ["activity.db-wal", "activity.db-shm"] {
            fs::remove_file(machine.state().join(name))?;
        }
        let record = |home: std::path::PathBuf| home.join("activity.db");
        fs::copy(record(stage.desk.state()), record(machine.state()))?;
        Ok(machine)
    })?;
    let _up = t.time(|| start::up(&machine))?;
    ensure!(json_lines(&machine.cli(&["activity", "--json"])).len() == 100);
    Ok(())
}

/// One agent may have 256 calls under way.
fn four_agents(options: &Options) -> Result<Stage<'_>> {
    let mut stage = Stage::new(options)?;
    while stage.agents.len() < 4 {
        stage.add_agent("local");
    }
    Ok(stage)
}

/// Of the bursts that make 1,000 calls. The record commits about 300 at a time, so the median small
/// burst has no commit in it.
fn mean_burst(t: &mut Trial, calls: usize) -> Result<()> {
    let bursts = 1000 / calls;
    (0..bursts).try_for_each(|_| concurrent(t, calls))?;
    t.sample.time /= u32::try_from(bursts)?;
    Ok(())
}

/// Sends all the calls before reading any answer.
fn concurrent(t: &mut Trial, calls: usize) -> Result<()> {
    let (path, text) = &*reading::text_file(t, 4 * KIB)?;
    let links: Result<Vec<_>> = t.stage.agents.iter().map(Link::api_socket).collect();
    let (links, each) = (links?, calls / t.stage.agents.len());
    let call_all = |mut link: Link| {
        for _ in 0..each {
            let mut call = action_call("fs.read_file");
            call["arguments"] = json!({"path": path});
            link.send(&call)?;
        }
        for _ in 0..each {
            let answer: Value = link.receive()?;
            ensure!(link.fields(answer)?.text("content") == text);
        }
        Ok(())
    };
    t.time(|| {
        thread::scope(|scope| {
            let callers: Vec<_> = links
                .into_iter()
                .map(|link| scope.spawn(|| call_all(link)))
                .collect();
            let mut callers = callers.into_iter();
            callers.try_for_each(|caller| caller.join().ok().context("a caller panicked")?)
        })
    })
}
