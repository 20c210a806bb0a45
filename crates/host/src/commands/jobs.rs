//! Commands that outlive the call that started them.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use anstream::adapter::StripBytes;
use deskhand_protocol::{
    Action, ActionError, ErrorCode,
    actions::shell::{self, JobOutput, JobState},
};
use parking_lot::{Condvar, Mutex};
use tokio::{
    io::AsyncWriteExt,
    sync::{Notify, OwnedSemaphorePermit, Semaphore},
    time,
};
use tokio_util::sync::CancellationToken;

use super::{
    hints,
    log::Log,
    process::{self, Ending, Input, Process},
    sandbox::{Lookout, Sandbox},
};
use crate::{Owner, Task};

/// For each owner. With the log's size, these bound the memory that jobs take.
const MOST_RUNNING: usize = 32;
const MOST_ENDED: usize = 16;
const LONGEST_COMMAND: usize = 500;
/// Longer than ending a tree can take.
const STOP_WAIT: Duration = Duration::from_secs(5);
/// A line is often printed in pieces, and the part after the awaited text holds the port.
const REST_OF_LINE: Duration = Duration::from_millis(100);

pub struct Jobs {
    all: Mutex<Vec<Arc<Job>>>,
    room: Mutex<HashMap<Owner, Arc<Semaphore>>>,
    on_change: Arc<dyn Fn() + Send + Sync>,
}

pub struct Job {
    pub id: String,
    pub owner: Owner,
    pub command: String,
    pub started_at: jiff::Timestamp,
    pub sandbox: Option<Sandbox>,
    terminal: bool,
    input: tokio::sync::Mutex<Option<Input>>,
    stop: CancellationToken,
    why_stopped: OnceLock<&'static str>,
    progress: Mutex<Progress>,
    /// Wakes readers, on output and at the end.
    changed: Notify,
    /// Wakes whoever stopped the job, who may be on any thread.
    ended: Condvar,
}

#[derive(Default)]
struct Progress {
    log: Log,
    ending: Option<Ending>,
}

impl Jobs {
    pub fn new(on_change: Arc<dyn Fn() + Send + Sync>) -> Self {
        Self {
            all: Mutex::default(),
            room: Mutex::default(),
            on_change,
        }
    }

    pub fn reserve(&self, owner: &Owner) -> Result<OwnedSemaphorePermit, ActionError> {
        let mut room = self.room.lock();
        let room = room.entry(owner.clone());
        let room = room.or_insert_with(|| Arc::new(Semaphore::new(MOST_RUNNING)));
        room.clone().try_acquire_owned().map_err(|_| {
            ErrorCode::RateLimited.because(format!(
                "This agent already runs {MOST_RUNNING} jobs. End one with shell.stop first."
            ))
        })
    }

    pub fn adopt(
        &self,
        task: &Task,
        mut job: Job,
        mut process: Process,
        room: OwnedSemaphorePermit,
    ) -> Result<String, ActionError> {
        *job.input.get_mut() = process.input.take();
        let (id, job) = (job.id.clone(), Arc::new(job));
        {
            let mut all = self.all.lock();
            // A revoke stops calls and then jobs. Checking under the lock leaves no gap between.
            if task.stop.is_cancelled() {
                job.stop.cancel();
            }
            let is_old = |old: &Arc<Job>| old.owner == job.owner && !old.state().running;
            if all.iter().filter(|old| is_old(old)).count() >= MOST_ENDED
                && let Some(oldest) = all.iter().position(is_old)
            {
                all.remove(oldest);
            }
            all.push(job.clone());
        }
        let on_change = self.on_change.clone();
        let lookouts = task.host.commands.sandboxes.lookouts.clone();
        let too_late = job.stop.is_cancelled();
        task.host.runtime.spawn(async move {
            let ending = job.follow(process);
            let ending = lookouts.keep(job.lookout(), &job.stop, ending).await;
            drop(room);
            job.progress.lock().ending = Some(ending);
            job.ended.notify_all();
            job.changed.notify_waiters();
            on_change();
            job.input.lock().await.take();
        });
        (self.on_change)();
        if too_late {
            return Err(Task::stopped());
        }
        Ok(id)
    }

    pub fn select(&self, wanted: impl Fn(&Job) -> bool) -> Vec<Arc<Job>> {
        let all = self.all.lock();
        all.iter().filter(|job| wanted(job)).cloned().collect()
    }

    /// Another owner's job gets the answer of one that does not exist.
    pub fn find(&self, task: &Task, id: &str) -> Result<Arc<Job>, ActionError> {
        let found = self.select(|job| job.id == id && job.owner == task.scope.owner);
        found.into_iter().next().ok_or_else(|| {
            ErrorCode::JobNotFound.because(format!(
                "This agent has no job `{id}`. Jobs end when Deskhand quits; shell.list shows the rest."
            ))
        })
    }

    /// Ends these jobs and waits for them. False where none was running.
    pub fn stop(&self, wanted: impl Fn(&Job) -> bool, why: &'static str) -> bool {
        let running = self.select(|job| wanted(job) && job.state().running);
        for job in &running {
            job.why_stopped.get_or_init(|| why);
            job.stop.cancel();
        }
        let deadline = Instant::now() + STOP_WAIT;
        for job in &running {
            let runs = |progress: &mut Progress| progress.ending.is_none();
            job.ended
                .wait_while_until(&mut job.progress.lock(), runs, deadline);
        }
        !running.is_empty()
    }
}

impl Drop for Jobs {
    fn drop(&mut self) {
        self.all.get_mut().iter().for_each(|job| job.stop.cancel());
    }
}

impl Job {
    pub fn new(task: &Task, mut command: String, terminal: bool, sandbox: Option<Sandbox>) -> Self {
        if command.len() > LONGEST_COMMAND {
            command.truncate(command.floor_char_boundary(LONGEST_COMMAND));
            command.push('…');
        }
        Self {
            // Random, so that an id from before a restart never names a new job.
            id: format!("job-{}", hex::encode(rand::random::<[u8; 5]>())),
            owner: task.scope.owner.clone(),
            command,
            started_at: jiff::Timestamp::now(),
            sandbox,
            terminal,
            input: tokio::sync::Mutex::default(),
            stop: CancellationToken::new(),
            why_stopped: OnceLock::new(),
            progress: Mutex::default(),
            changed: Notify::new(),
            ended: Condvar::new(),
        }
    }

    fn lookout(&self) -> Option<&Arc<Lookout>> {
        self.sandbox.as_ref()?.lookout.as_ref()
    }

    async fn follow(&self, process: Process) -> Ending {
        let mut escapes = StripBytes::new();
        let output = process::drain(Some(process.output), |bytes| {
            let log = &mut self.progress.lock().log;
            if self.terminal {
                escapes.strip_next(bytes).for_each(|text| log.push(text));
            } else {
                log.push(bytes);
            }
            self.changed.notify_waiters();
        });
        process::finish(process.tree, &self.stop, output).await
    }

    pub fn state(&self) -> JobState {
        self.progress.lock().state()
    }

    pub fn check_cursor(&self, cursor: u64) -> Result<(), ActionError> {
        let end = self.progress.lock().log.end();
        if cursor <= end {
            return Ok(());
        }
        Err(ErrorCode::InvalidArguments.because(format!(
            "`cursor` is past the end of this job's output, which is at {end}. Pass the cursor of its last read."
        )))
    }

    /// Waits for `text` to appear after `cursor` or for the job to end, and says if it appeared.
    pub async fn wait(&self, cursor: u64, text: Option<&str>, limit: Duration) -> bool {
        let (mut from, mut found) = (cursor, None);
        let appeared = |log: &Log| {
            found = text.and_then(|text| log.find(&mut from, text));
            found.is_some()
        };
        self.until(limit, appeared).await;
        if let Some(mut from) = found {
            let line_ended = |log: &Log| log.find(&mut from, "\n").is_some();
            self.until(limit.min(REST_OF_LINE), line_ended).await;
        }
        found.is_some()
    }

    async fn until(&self, limit: Duration, mut done: impl FnMut(&Log) -> bool) {
        let deadline = time::Instant::now() + limit;
        loop {
            let changed = self.changed.notified();
            {
                let progress = self.progress.lock();
                let late = time::Instant::now() >= deadline;
                if done(&progress.log) || progress.ending.is_some() || late {
                    return;
                }
            }
            let _ = time::timeout_at(deadline, changed).await;
        }
    }

    pub fn read(&self, cursor: u64, limit: usize) -> JobOutput {
        let progress = self.progress.lock();
        let page = progress.log.page(cursor, limit, progress.ending.is_some());
        let hint = if page.more {
            let end = progress.log.end();
            Some(format!(
                "There is more. Read on from cursor {}, or from {} for only the end.",
                page.cursor,
                page.cursor.max(end.saturating_sub(limit as u64))
            ))
        } else {
            self.explain(&progress)
        };
        JobOutput {
            output: page.text,
            cursor: page.cursor,
            state: progress.state(),
            matched: None,
            truncated: page.more || page.dropped > 0,
            omitted_bytes: (page.dropped > 0).then_some(page.dropped),
            hint: hints::join(hint, self.lookout().and_then(|it| it.news())),
        }
    }

    fn explain(&self, progress: &Progress) -> Option<String> {
        match progress.ending.as_ref()? {
            Ending::Exited(exit) if exit.exit_code == 0 => None,
            Ending::Exited(_) => {
                hints::explain(self.sandbox.as_ref()?, &[&progress.log.last_words()])
            }
            Ending::Stopped(_) => {
                let why: Option<&str> = self.why_stopped.get().copied();
                why.or_else(|| self.lookout()?.why_ended())
                    .map(str::to_owned)
            }
            Ending::NeverRan => Some(hints::never_ran(&progress.log.last_words())),
            Ending::NotStarted(_) | Ending::Lost => Some(hints::LOST.to_owned()),
        }
    }

    pub async fn write(&self, text: &str, close: bool) -> Result<(), ActionError> {
        let closed = || {
            ErrorCode::Failed.because(
                "The job has ended or its input is closed. See what it printed with shell.read.",
            )
        };
        let mut slot = self.input.lock().await;
        let input = slot.as_mut().filter(|_| self.state().running);
        let input = input.ok_or_else(closed)?;
        let typed = self.terminal.then(|| as_keys(text, close));
        let sent = async {
            let bytes = typed.as_deref().unwrap_or(text).as_bytes();
            input.write_all(bytes).await?;
            input.flush().await
        };
        let sent = tokio::select! {
            biased;
            sent = sent => sent.is_ok(),
            // Once the job has ended, nothing may ever read the rest.
            () = self.until(<shell::Write as Action>::DEADLINE, |_| false) => false,
        };
        if close && !self.terminal {
            *slot = None;
        }
        sent.then_some(()).ok_or_else(closed)
    }
}

/// What a person would press: Enter for a new line, and the keys that end a terminal's input.
fn as_keys(text: &str, close: bool) -> String {
    let mut keys = text.replace("\r\n", "\r").replace('\n', "\r");
    let mid_line = !keys.is_empty() && !keys.ends_with('\r');
    keys.push_str(match (close, cfg!(windows), mid_line) {
        (false, ..) => "",
        (true, true, true) => "\r\x1a\r",
        (true, true, false) => "\x1a\r",
        (true, false, true) => "\x04\x04",
        (true, false, false) => "\x04",
    });
    keys
}

impl Progress {
    fn state(&self) -> JobState {
        let exit = match &self.ending {
            Some(Ending::Exited(exit) | Ending::Stopped(exit)) => Some(exit.clone()),
            _ => None,
        };
        JobState {
            running: self.ending.is_none(),
            exit,
        }
    }
}
