//! Commands and jobs.

mod actions;
mod environment;
mod guess;
mod hints;
mod jobs;
mod log;
mod login;
mod output;
mod plan;
mod process;
mod sandbox;

use std::{io, path::Path};

use deskhand_protocol::{ActionError, Capabilities, Capability, ConcernKind};

pub(crate) use self::process::run_helper_if_asked;
use self::{guess::Guesser, jobs::Jobs, process::Spawner, sandbox::Sandboxes};
pub use self::{
    login::user_path,
    sandbox::{Reporter, SetAside},
};
use crate::{HostConfig, Owner, Probe, Task};

/// A job keeps the folders it started with, so it cannot outlive any of these.
const HELD_BY_JOBS: Capabilities =
    Capabilities::of(&[Capability::Shell, Capability::FsRead, Capability::FsWrite]);

/// Part of each request whose yes leads to [`Commands::end_writers`].
pub(crate) const ENDS_WRITERS: &str =
    "A yes first ends any contained command that is running and could change it.";

pub struct Commands {
    spawner: Spawner,
    guesser: Guesser,
    sandboxes: Sandboxes,
    jobs: Jobs,
}

/// A running job, as its user sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct RunningJob {
    pub id: String,
    pub owner: Owner,
    pub command: String,
    pub started_at: jiff::Timestamp,
}

impl Commands {
    pub(crate) fn new(config: &HostConfig) -> io::Result<Self> {
        Ok(Self {
            spawner: Spawner::default(),
            guesser: Guesser::default(),
            sandboxes: Sandboxes::new(&config.data_dir),
            jobs: Jobs::new(config.on_change.clone()),
        })
    }

    /// Call this once, before any command. It checks the folders of commands that a crash cut short.
    pub fn recover(&self, reporter: Reporter) {
        self.sandboxes.lookouts.recover(reporter);
    }

    /// Call this before changing these places, while holding the turn on them.
    pub(crate) fn make_way(&self, task: &Task, paths: &[&Path]) -> Result<(), ActionError> {
        self.sandboxes.lookouts.expect_change(paths);
        self.end_writers(task, paths)
    }

    /// Ends the commands that could change these places, if the user has agreed to that.
    pub(crate) fn end_writers(&self, task: &Task, paths: &[&Path]) -> Result<(), ActionError> {
        let concern = task.approved.as_ref().and_then(|it| it.concern.as_ref());
        if concern.is_some_and(|concern| concern.kind != ConcernKind::TooLargeToUndo) {
            self.end_all_writers(paths)?;
        }
        Ok(())
    }

    /// For a change that the user makes.
    pub(crate) fn end_all_writers(&self, paths: &[&Path]) -> Result<(), ActionError> {
        self.sandboxes.lookouts.end_writers(paths)
    }

    pub(crate) fn probe(&self) -> Probe {
        login::ask_in_background();
        Probe {
            obstacle: None,
            limits: self.sandboxes.tool().err().into_iter().collect(),
        }
    }

    /// Returns once the jobs' processes are gone.
    pub(crate) fn release(&self, owner: &Owner, lost: Capabilities) {
        if lost.intersects(HELD_BY_JOBS) {
            let why =
                "Deskhand ended this job because it was paused or this agent's access changed.";
            self.jobs.stop(|job| job.owner == *owner, why);
        }
    }

    pub fn running_jobs(&self) -> Vec<RunningJob> {
        let running = self.jobs.select(|job| job.state().running).into_iter();
        let shown = running.map(|job| RunningJob {
            id: job.id.clone(),
            owner: job.owner.clone(),
            command: job.command.clone(),
            started_at: job.started_at,
        });
        shown.collect()
    }

    /// The user's Stop. False where no such job runs.
    pub fn stop_job(&self, id: &str) -> bool {
        self.jobs
            .stop(|job| job.id == id, "The user stopped this job.")
    }
}
