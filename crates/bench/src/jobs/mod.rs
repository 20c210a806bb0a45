//! What is timed. Each job prepares its input, has one contender do the work, and checks the result.

mod apps;
mod changing;
pub mod commands;
pub mod input;
pub mod reading;
mod sandbox;
pub mod screen;
pub mod start;

use anyhow::Result;
use deskhand_protocol::catalog;

use crate::{
    peers::Peer,
    trial::{Trial, Who},
};

const FILESYSTEM: Who = Who::Peer(Peer::Filesystem);
const COMMANDER: Who = Who::Peer(Peer::Commander);
const DRIVER: Who = Who::Peer(Peer::Driver);
const COMPUTER: Who = Who::Peer(Peer::Computer);
const FLOOR: Who = Who::Floor;
const SAFE_FLOOR: Who = Who::SafeFloor;

pub type Run = fn(&mut Trial) -> Result<()>;

#[derive(Clone, Copy)]
pub enum Target {
    /// At least this many times as fast as the best peer that gets it right.
    Faster(f64),
    /// At most this many times the floor, where no peer does the same work.
    WithinFloor(f64),
}

pub struct Job {
    /// The action, then any variant: `fs.read_file/4k`.
    pub name: &'static str,
    pub title: &'static str,
    pub run: Run,
    pub rivals: &'static [Who],
    pub target: Option<Target>,
}

impl Job {
    pub fn new(name: &'static str, run: Run) -> Self {
        Self {
            name,
            title: name,
            run,
            rivals: &[],
            target: None,
        }
    }

    fn against(self, title: &'static str, rivals: &'static [Who], target: Target) -> Self {
        Self {
            title,
            rivals,
            target: Some(target),
            ..self
        }
    }
}

pub fn all() -> Vec<Job> {
    let groups = [
        start::jobs(),
        reading::jobs(),
        changing::jobs(),
        commands::jobs(),
        screen::jobs(),
        input::jobs(),
        apps::jobs(),
    ];
    groups.into_iter().flatten().collect()
}

/// The actions that no job times.
pub fn untimed() -> Vec<&'static str> {
    let jobs = all();
    let is_timed = |action| {
        jobs.iter()
            .any(|job| job.name.split('/').next() == Some(action))
    };
    let actions = catalog::all().iter().map(|spec| spec.name);
    actions.filter(|action| !is_timed(*action)).collect()
}
