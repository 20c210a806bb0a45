//! Each command is in a job object from before its first instruction. Windows ends the whole job
//! when its last handle closes, as it does even if we are killed.

#![allow(unsafe_code)]

mod console;
mod threads;

use std::{
    fs::File,
    io, mem,
    os::windows::{
        io::{AsRawHandle, FromRawHandle, OwnedHandle},
        process::CommandExt,
    },
    process::{Command, Stdio},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use deskhand_protocol::actions::shell::Exit;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use windows::{
    Win32::{
        Foundation::HANDLE,
        System::{
            JobObjects::{
                AssignProcessToJobObject, CreateJobObjectW,
                JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
                JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
                JobObjectBasicAccountingInformation, JobObjectExtendedLimitInformation,
                QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
            },
            Threading::{
                CREATE_NO_WINDOW, CREATE_SUSPENDED, GetExitCodeProcess, INFINITE, TerminateProcess,
                WaitForSingleObject,
            },
        },
    },
    core::PCWSTR,
};

use self::console::Console;
use super::{Ending, Input, Launch, Output, Process, Streams, command_line};
use crate::places;

const KILLED: u32 = 1;
const GIVE_UP: Duration = Duration::from_secs(1);

/// Windows itself does a keeper's work, so no helper is ever asked for.
pub fn run_helper_if_asked() {}

#[derive(Default)]
pub struct Spawner {}

/// There is no sandbox to give one to.
pub enum HeadStart {}

impl Spawner {
    pub async fn expect(&self, _guess: &Launch) -> Option<HeadStart> {
        None
    }

    pub async fn spawn(
        &self,
        launch: &Launch,
        _head_start: Option<HeadStart>,
    ) -> io::Result<Process> {
        let program = launch.program.to_string_lossy();
        let uses_cmd = command_line::is_cmd(&program) || command_line::is_batch_file(&program);
        if uses_cmd && places::windows::share(&launch.cwd.to_string_lossy()).is_some() {
            // It would carry on in the Windows folder instead.
            let why = "cmd.exe and batch files cannot work in a network folder; use PowerShell";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, why));
        }
        if command_line::is_batch_file(&program) {
            command_line::refuse_variables(&launch.arguments)?;
        }
        let job = Arc::new(JobObject::new()?);
        // Before the pipes, so that on failure they close first: closing a console waits on them.
        let (mut errors, mut console) = (None, None);
        let (stdin, input) = io::pipe()?;
        let (output, stdout) = io::pipe()?;
        let process = if launch.streams == Streams::Terminal {
            let console = console.insert(Console::new(stdin.into(), stdout.into())?);
            console.start_suspended(launch)?
        } else {
            let stderr = match launch.streams {
                Streams::Merged => stdout.try_clone()?,
                _ => {
                    let (ours, theirs) = io::pipe()?;
                    errors = Some(Box::new(stream(ours)) as Output);
                    theirs
                }
            };
            let stdin = match launch.streams {
                Streams::Separate { input: false } => Stdio::null(),
                _ => stdin.into(),
            };
            let mut command = Command::new(&launch.program);
            match command_line::for_cmd(&program, &launch.arguments) {
                Some(line) => command.raw_arg(line),
                // Given a batch file, this escapes its arguments for `cmd.exe` or refuses them.
                None => command.args(&launch.arguments),
            };
            command
                .current_dir(&launch.cwd)
                .env_clear()
                .envs(&launch.environment)
                .creation_flags((CREATE_SUSPENDED | CREATE_NO_WINDOW).0)
                .stdin(stdin)
                .stdout(stdout)
                .stderr(stderr)
                .spawn()?
                .into()
        };
        job.take_and_resume(&process)?;

        let (report, exit_code) = oneshot::channel();
        let tree = Tree {
            job: job.clone(),
            exit_code,
        };
        thread::Builder::new().spawn(move || {
            let code = wait_for_exit(&process);
            job.kill_and_wait();
            let _ = report.send(code);
            // Its output ends only now. Closing can block until that output has been read.
            drop(console);
        })?;
        Ok(Process {
            input: Some(Box::new(stream(input)) as Input),
            output: Box::new(stream(output)),
            errors,
            tree,
        })
    }
}

/// Anonymous pipes can only block, so they are served from the runtime's blocking threads.
fn stream(pipe: impl Into<OwnedHandle>) -> tokio::fs::File {
    File::from(pipe.into()).into()
}

fn raw(handle: &OwnedHandle) -> HANDLE {
    HANDLE(handle.as_raw_handle())
}

fn wait_for_exit(process: &OwnedHandle) -> Option<u32> {
    let mut code = 0;
    // SAFETY: the handle is an open process handle, and `code` outlives the call.
    unsafe {
        WaitForSingleObject(raw(process), INFINITE);
        GetExitCodeProcess(raw(process), &mut code).ok()?;
    }
    Some(code)
}

pub struct Tree {
    job: Arc<JobObject>,
    exit_code: oneshot::Receiver<Option<u32>>,
}

impl Tree {
    pub async fn wait(mut self, stop: &CancellationToken) -> Ending {
        let (code, ending): (_, fn(Exit) -> Ending) =
            match stop.run_until_cancelled(&mut self.exit_code).await {
                Some(code) => (code, Ending::Exited),
                None => {
                    self.job.kill();
                    ((&mut self.exit_code).await, Ending::Stopped)
                }
            };
        code.ok().flatten().map_or(Ending::Lost, |code| {
            ending(Exit {
                exit_code: code.into(),
                signal: None,
            })
        })
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.job.kill();
    }
}

struct JobObject(OwnedHandle);

impl JobObject {
    /// Nothing may break away from it, and a crash in it opens no dialog.
    fn new() -> io::Result<Self> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags =
            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
        // SAFETY: the new handle is ours alone, and `limits` is the type and size its class takes.
        unsafe {
            let job = OwnedHandle::from_raw_handle(CreateJobObjectW(None, PCWSTR::null())?.0);
            SetInformationJobObject(
                raw(&job),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                mem::size_of_val(&limits) as u32,
            )?;
            Ok(Self(job))
        }
    }

    /// A process that cannot be put in the job never runs.
    fn take_and_resume(&self, process: &OwnedHandle) -> io::Result<()> {
        // SAFETY: both handles are open, and that of a new process has every right.
        unsafe {
            let running = AssignProcessToJobObject(raw(&self.0), raw(process))
                .map_err(io::Error::from)
                .and_then(|()| threads::resume(process));
            if running.is_err() {
                let _ = TerminateProcess(raw(process), KILLED);
            }
            running
        }
    }

    fn kill(&self) {
        // SAFETY: the handle is an open job handle.
        let _ = unsafe { TerminateJobObject(raw(&self.0), KILLED) };
    }

    /// Termination only starts with the call. Ports and files are free once it is over.
    fn kill_and_wait(&self) {
        self.kill();
        let began = Instant::now();
        while self.active_processes() > 0 && began.elapsed() < GIVE_UP {
            thread::sleep(Duration::from_millis(1));
        }
    }

    fn active_processes(&self) -> u32 {
        let mut account = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        // SAFETY: the handle is open, and `account` is the type and size its class takes.
        let _ = unsafe {
            QueryInformationJobObject(
                Some(raw(&self.0)),
                JobObjectBasicAccountingInformation,
                (&raw mut account).cast(),
                mem::size_of_val(&account) as u32,
                None,
            )
        };
        account.ActiveProcesses
    }
}
