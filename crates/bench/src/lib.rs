//! Times Deskhand beside its peers and beside plain system calls, checking every result.
//! `docs/performance.md` describes the method.

#![cfg(target_os = "linux")]

mod bridge;
mod chart;
mod compare;
mod footprint;
#[cfg(target_arch = "x86_64")]
mod functions;
mod growth;
mod inputs;
mod jobs;
mod link;
mod memory;
mod peers;
mod proxy;
mod remote;
mod report;
mod scene;
mod stage;
mod trial;
mod x11;

use std::{env, fs, os::unix::process::CommandExt, path::PathBuf, process::Command};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

/// Set once this program runs in a network namespace of its own.
const ISOLATED: &str = "DESKHAND_BENCH_ISOLATED";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The jobs that have a target, beside peers and floors
    Peers,
    /// Every job through every interface
    Interfaces,
    /// Memory and size
    Footprint,
    /// The usual size against ten times that
    Growth,
    /// Whole tasks over a slow link
    Remote,
}

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench", about)]
struct Options {
    /// Only jobs whose name holds one of these, such as fs.read_file
    jobs: Vec<String>,
    /// Only these parts
    #[arg(long, value_delimiter = ',')]
    part: Vec<Part>,
    /// Makes the inputs; by default a new one each run
    #[arg(long, default_value_t = rand::random::<u16>().into(), hide_default_value = true)]
    seed: u64,
    /// How many turns each contender gets at each job
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Where the peers are installed; without it, none is run
    #[arg(long, env = "DESKHAND_PEERS", value_name = "FOLDER")]
    peers: Option<PathBuf>,
    /// Where Deskhand's binaries are; by default beside this one
    #[arg(long, value_name = "FOLDER")]
    binaries: Option<PathBuf>,
    /// Draw the comparison with the peers in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Time nothing, but list the functions that an unstripped Deskhand runs
    #[cfg(target_arch = "x86_64")]
    #[arg(long, value_name = "FILE")]
    list_functions: Option<PathBuf>,
    /// Whose functions to list
    #[cfg(target_arch = "x86_64")]
    #[arg(long, default_value = "deskhand", value_parser = ["deskhand", "deskhand-app"])]
    program: String,
}

impl Options {
    fn wants(&self, job: &str) -> bool {
        self.jobs.is_empty() || self.jobs.iter().any(|part| job.contains(part))
    }

    fn binaries(&self) -> Result<PathBuf> {
        match &self.binaries {
            Some(folder) => Ok(std::path::absolute(folder)?),
            None => Ok(env::current_exe()?.with_file_name("")),
        }
    }
}

pub fn run() -> Result<()> {
    let options = Options::parse();
    if env::var_os(ISOLATED).is_none() {
        return isolate();
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(file) = &options.list_functions {
        return functions::list(&options, file);
    }
    println!("Seed {}, on {}.", options.seed, hardware()?);
    for part in Part::value_variants() {
        if !options.part.is_empty() && !options.part.contains(part) {
            continue;
        }
        match part {
            Part::Peers => compare::with_peers(&options),
            Part::Interfaces => compare::interfaces(&options),
            Part::Footprint => footprint::run(&options),
            Part::Growth => growth::run(&options),
            Part::Remote => remote::run(&options),
        }?;
    }
    Ok(())
}

/// Starts again with only loopback, since peers report telemetry and download at start.
fn isolate() -> Result<()> {
    let mut unshare = Command::new("unshare");
    if !deskhand_tests::is_root() {
        unshare.arg("--map-root-user");
    }
    let script = r#"PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@""#;
    unshare.args(["--net", "sh", "-c", script, "sh"]);
    unshare.arg(env::current_exe()?).args(env::args().skip(1));
    Err(unshare.env(ISOLATED, "1").exec()).context("cannot start `unshare`")
}

fn hardware() -> Result<String> {
    let cpus = fs::read_to_string("/proc/cpuinfo")?;
    let model = cpus.lines().find_map(|line| {
        let rest = line.strip_prefix("model name")?;
        Some(rest.trim_start_matches([' ', '\t', ':']))
    });
    let load = fs::read_to_string("/proc/loadavg")?;
    Ok(format!(
        "{} cores of {}, load {}",
        std::thread::available_parallelism()?,
        model.unwrap_or("an unnamed processor"),
        load.split(' ').next().unwrap_or_default(),
    ))
}
