use std::{io, mem};

use deskhand_protocol::{
    ActionError, Concern, ConcernKind, Containment, Done, ErrorCode, Fact, Preview,
    actions::shell::{
        Exit, Finished, JobList, JobOutput, JobState, JobSummary, List, Printed, Read, Run, Start,
        Started, Stop, Write, command_line,
    },
};
use serde_json::Value;
use tokio::io::AsyncWriteExt;

use super::{
    hints,
    jobs::Job,
    output::{self, HeadAndTail},
    plan::{Plan, Request, take_turn},
    process::{self, Ending, Process, Streams},
    sandbox::Sandbox,
};
use crate::{Bulk, Perform, Task};

/// A file that is deleted just as the sandbox mounts it stops the sandbox, before anything runs.
const SANDBOX_RETRIES: usize = 2;

fn request_of(run: &Run) -> Request<'_> {
    Request {
        argv: &run.argv,
        cwd: run.cwd.as_deref(),
        env: &run.env,
        network: run.network,
        streams: Streams::Separate {
            input: run.stdin.is_some(),
        },
    }
}

impl Perform for Run {
    const PLANS_AHEAD: bool = true;

    fn preview(&self, task: &Task) -> Result<Preview, ActionError> {
        Ok(Plan::new(task, request_of(self))?.preview(self.stdin.as_deref()))
    }

    fn perform(&self, task: &Task) -> Result<Finished, ActionError> {
        let (request, mut head_start) = (request_of(self), None);
        if task.scope.containment != Containment::Off {
            head_start = task.host.commands.guesser.head_start(task, &request);
            // A sandbox's plan must be fresh when it starts.
            task.wait_for_record()?;
        }
        let mut retries = 0;
        let (plan, (ending, printed)) = loop {
            let turn = take_turn(task)?;
            let mut plan = Plan::new(task, request)?;
            if retries == 0 {
                plan.authorize(task)?;
                if let Some(text) = &self.stdin {
                    task.note("Input", format!("{} bytes", text.len()));
                }
            }
            let process = plan.start(task, turn, head_start.take())?;
            let outcome = see_out(self, process, plan.sandbox.as_ref(), task);
            if !matches!(outcome.0, Ending::NeverRan) || retries == SANDBOX_RETRIES {
                break (plan, outcome);
            }
            retries += 1;
        };

        let sandbox = plan.sandbox.as_ref();
        let lookout = sandbox.and_then(|it| it.lookout.as_ref());
        let news = lookout.and_then(|it| it.news());
        let mut error = match ending {
            Ending::Exited(exit) => {
                note_exit(task, &exit);
                let sandbox = sandbox.filter(|_| exit.exit_code != 0);
                let hint = sandbox.and_then(|sandbox| {
                    hints::explain(sandbox, &[&printed.stderr, &printed.stdout])
                });
                return Ok(Finished {
                    exit,
                    printed,
                    hint: hints::join(hint, news),
                });
            }
            Ending::Stopped(_) => match lookout.and_then(|it| it.why_ended()) {
                Some(why) => ErrorCode::Failed.because(why),
                None => Task::stopped(),
            },
            Ending::NeverRan => ErrorCode::Failed.because(hints::never_ran(&printed.stderr)),
            Ending::NotStarted(cause) => return Err(plan.cannot_start(&io::Error::other(cause))),
            Ending::Lost => ErrorCode::Failed.because(hints::LOST),
        };
        if let Ok(Value::Object(mut details)) = serde_json::to_value(printed) {
            details.extend(news.map(|news| ("hint".into(), news.into())));
            error.details = details.into();
        }
        Err(error)
    }

    fn take_bulk(finished: &mut Finished) -> Option<Bulk> {
        let stdout = mem::take(&mut finished.printed.stdout);
        Some(Bulk::Text("stdout", stdout))
    }
}

fn see_out(
    run: &Run,
    process: Process,
    sandbox: Option<&Sandbox>,
    task: &Task,
) -> (Ending, Printed) {
    let (limit, text) = (run.output_limit(), run.stdin.clone());
    let stop = task.stop.child_token();
    let lookouts = task.host.commands.sandboxes.lookouts.clone();
    let lookout = sandbox.and_then(|it| it.lookout.clone());
    let (all, ours) = (lookouts.clone(), lookout.clone());
    let unread = move || (HeadAndTail::new(limit), HeadAndTail::new(limit));
    // On the thread that polls the pipes, which would otherwise wake this one for every read.
    let served = task.host.runtime.spawn(async move {
        let (mut stdout, mut stderr) = unread();
        let feed = async {
            if let (Some(mut input), Some(text)) = (process.input, text) {
                // A program is free to exit without reading its input.
                let _ = input.write_all(text.as_bytes()).await;
                let _ = input.flush().await;
            }
        };
        let streams = async {
            tokio::join!(
                feed,
                stdout.fill(Some(process.output)),
                stderr.fill(process.errors),
            );
        };
        let ending = process::finish(process.tree, &stop, streams);
        let ending = all.look_out(ours.as_ref(), &stop, ending).await;
        (ending, (stdout, stderr))
    });
    let served = task.host.runtime.block_on(served);
    if let Some(lookout) = lookout {
        lookouts.last_round(lookout);
    }
    let (ending, (stdout, stderr)) = served.unwrap_or_else(|_| (Ending::Lost, unread()));
    (ending, output::printed(stdout, stderr, limit))
}

fn note_exit(task: &Task, exit: &Exit) {
    task.note("Exit code", exit.exit_code);
    if let Some(signal) = &exit.signal {
        task.note("Signal", signal);
    }
}

fn plan_start<'a>(start: &'a Start, task: &Task) -> Result<Plan<'a>, ActionError> {
    let streams = match start.pty {
        true => Streams::Terminal,
        false => Streams::Merged,
    };
    let request = Request {
        argv: &start.argv,
        cwd: start.cwd.as_deref(),
        env: &start.env,
        network: start.network,
        streams,
    };
    Plan::new(task, request)
}

impl Perform for Start {
    fn preview(&self, task: &Task) -> Result<Preview, ActionError> {
        Ok(plan_start(self, task)?.preview(None))
    }

    fn perform(&self, task: &Task) -> Result<Started, ActionError> {
        let jobs = &task.host.commands.jobs;
        let turn = take_turn(task)?;
        let mut plan = plan_start(self, task)?;
        let room = jobs.reserve(&task.scope.owner)?;
        plan.authorize(task)?;
        let process = plan.start(task, turn, None)?;
        let offline = plan.sandbox.as_ref().is_some_and(|s| !s.network);
        let command = command_line(&self.argv);
        let job = Job::new(task, command, self.pty, plan.sandbox);
        let job_id = jobs.adopt(task, job, process, room)?;
        task.note("Job", &job_id);
        let hint = offline.then(|| hints::OFFLINE_JOB.to_owned());
        Ok(Started { job_id, hint })
    }
}

impl Perform for Read {
    fn perform(&self, task: &Task) -> Result<JobOutput, ActionError> {
        let job = task.host.commands.jobs.find(task, &self.job_id)?;
        task.note("Command", &job.command);
        let cursor = self.cursor.unwrap_or_default();
        job.check_cursor(cursor)?;
        let matched = task.wait(job.wait(cursor, self.wait_for.as_deref(), self.wait()))?;
        let mut output = job.read(cursor, self.output_limit());
        output.matched = self.wait_for.as_ref().map(|_| matched);
        if let Some(exit) = &output.state.exit {
            note_exit(task, exit);
        }
        Ok(output)
    }
}

/// Input to an interpreter is a new command, so it needs the approval that its job needed.
fn input_concern(task: &Task, job: &Job) -> Option<Concern> {
    match (&job.sandbox, task.scope.containment) {
        (_, Containment::Off) => None,
        (None, _) => Some(
            ConcernKind::UncontainedJob
                .because("This job is not contained, and input can make it do anything you can."),
        ),
        (Some(sandbox), Containment::Contained) if sandbox.network => Some(
            ConcernKind::NetworkedJob
                .because("This job has the network, and input can change what it does with it."),
        ),
        (Some(_), _) => None,
    }
}

impl Perform for Write {
    fn preview(&self, task: &Task) -> Result<Preview, ActionError> {
        let job = task.host.commands.jobs.find(task, &self.job_id)?;
        Ok(Preview {
            facts: vec![
                Fact::new("Command", &job.command),
                Fact::new("Input", &self.text),
            ],
            diff: None,
            concern: input_concern(task, &job),
        })
    }

    fn perform(&self, task: &Task) -> Result<Done, ActionError> {
        let job = task.host.commands.jobs.find(task, &self.job_id)?;
        if let Some(concern) = input_concern(task, &job) {
            task.require_approval(&concern)?;
        }
        task.note("Command", &job.command);
        task.wait(job.write(&self.text, self.close))??;
        Ok(Done {})
    }
}

impl Perform for Stop {
    fn preview(&self, task: &Task) -> Result<Preview, ActionError> {
        let job = task.host.commands.jobs.find(task, &self.job_id)?;
        Ok(Preview {
            facts: vec![Fact::new("Command", &job.command)],
            ..Preview::default()
        })
    }

    fn perform(&self, task: &Task) -> Result<JobState, ActionError> {
        let jobs = &task.host.commands.jobs;
        let job = jobs.find(task, &self.job_id)?;
        task.note("Command", &job.command);
        jobs.stop(|other| other.id == job.id, "shell.stop ended this job.");
        Ok(job.state())
    }
}

impl Perform for List {
    fn perform(&self, task: &Task) -> Result<JobList, ActionError> {
        let jobs = &task.host.commands.jobs;
        let own = jobs.select(|job| job.owner == task.scope.owner).into_iter();
        let jobs = own.map(|job| JobSummary {
            job_id: job.id.clone(),
            command: job.command.clone(),
            started_at: format!("{:.0}", job.started_at),
            state: job.state(),
        });
        Ok(JobList {
            jobs: jobs.collect(),
        })
    }
}
