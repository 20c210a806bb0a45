//! Loading a sandbox's tool takes as long as planning the sandbox, so the two overlap. The tool is
//! started on the guess that the sandbox is the last one again, and is used only if the plan agrees.

use std::{env, path::PathBuf};

use parking_lot::Mutex;

use super::{
    environment::Environment,
    plan::Request,
    process::{HeadStart, Launch},
    sandbox::Confinement,
    user_path,
};
use crate::{Scope, Task};

#[derive(Default)]
pub struct Guesser(Mutex<Option<Last>>);

#[derive(Clone)]
struct Last {
    scope: Scope,
    asked_for_network: bool,
    cwd: PathBuf,
    confinement: Confinement,
}

impl Guesser {
    pub fn learn(&self, task: &Task, request: &Request, launch: &Launch) {
        if let Some(confinement) = &launch.confinement
            && Confinement::CAN_WAIT
        {
            *self.0.lock() = Some(Last {
                scope: task.scope.clone(),
                asked_for_network: request.network,
                cwd: launch.cwd.clone().into(),
                confinement: confinement.clone(),
            });
        }
    }

    /// Starts the tool alone: the command does not run.
    pub fn head_start(&self, task: &Task, request: &Request) -> Option<HeadStart> {
        let is_alike =
            |last: &&Last| last.scope == task.scope && last.asked_for_network == request.network;
        let last = self.0.lock().as_ref().filter(is_alike)?.clone();
        let (name, arguments) = request.argv.split_first()?;
        let path = env::join_paths(user_path()).ok();
        let guess = Launch {
            program: which::which_in(name, path, &last.cwd).ok()?.into(),
            arguments: arguments.to_vec(),
            cwd: last.cwd.into(),
            environment: Environment::new(),
            streams: request.streams,
            confinement: Some(last.confinement),
            slip: None,
        };
        task.wait(task.host.commands.spawner.expect(&guess)).ok()?
    }
}
