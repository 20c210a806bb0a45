//! The helper processes. Each has one thread, which is what makes forking them sound, and what
//! ties bubblewrap's `--die-with-parent` to the life of the process.

#![allow(unsafe_code)]

use std::{
    collections::HashMap,
    ffi::CStr,
    fs::{self, File},
    io::{self, Read},
    os::{
        fd::{AsFd, BorrowedFd, IntoRawFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{self, Command},
    sync::atomic::{AtomicI32, Ordering},
    time::{Duration, Instant},
};

use deskhand_protocol::actions::shell::Exit;
use rustix::{
    event::{PollFd, PollFlags, poll},
    process::{Pid, Signal, WaitOptions, WaitStatus, ioctl_tiocsctty, kill_process, setsid, wait},
};

use super::{
    Ending, Launch, Streams,
    family::{self, Family},
    wire::{self, Report},
};
use crate::commands::sandbox::{self, Slip, Wrapped};

/// Without "deskhand" in it, so that killing the app by name leaves its keepers to clean up.
pub const NAME: &CStr = c"command-keeper";
/// Time to remove a lock file or close a database.
const GRACE: Duration = Duration::from_millis(500);
/// A process run through `sudo`, or stuck in a driver, cannot be killed.
const GIVE_UP: Duration = Duration::from_secs(1);
const RECHECK: Duration = Duration::from_millis(20);

/// Forks a keeper for each socket that arrives on stdin.
pub fn run_nursery() -> ! {
    // Out of reach of the terminal's Ctrl-C, and of whatever kills the app's process group.
    let _ = setsid();
    let _ = std::env::set_current_dir("/");
    family::name_process(NAME);
    close_inherited();
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // Started by `nohup` or in the background, we would pass on ignoring these.
        set_handler(signal, libc::SIG_DFL);
    }
    set_handler(libc::SIGPIPE, libc::SIG_IGN);
    set_handler(libc::SIGCHLD, libc::SIG_IGN);
    while let Ok(Some(socket)) = wire::take_over(io::stdin()) {
        // SAFETY: this process has one thread, so the child inherits no held lock.
        if unsafe { libc::fork() } == 0 {
            process::exit(keep(&socket.into()).is_err().into());
        }
    }
    process::exit(0)
}

/// A descriptor that the app was started with, or opened carelessly, must not reach a command.
fn close_inherited() {
    let listed = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    for descriptor in open.filter(|&number| number > 2).collect::<Vec<i32>>() {
        // SAFETY: nothing in this process owns a descriptor yet.
        unsafe { libc::close(descriptor) };
    }
}

fn set_handler(signal: libc::c_int, handler: libc::sighandler_t) {
    // SAFETY: the handler is a disposition, or `ring`, which is async-signal-safe.
    unsafe { libc::signal(signal, handler) };
}

static BELL: AtomicI32 = AtomicI32::new(-1);

extern "C" fn ring(_signal: libc::c_int) {
    // SAFETY: `keep` stores a descriptor that is never closed before it installs this handler.
    let bell = unsafe { BorrowedFd::borrow_raw(BELL.load(Ordering::Relaxed)) };
    let _ = rustix::io::write(bell, &[0]);
}

/// Runs one command after another, until the app closes the socket.
fn keep(app: &UnixStream) -> io::Result<()> {
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    setsid()?;
    let (bell, clapper) = UnixStream::pair()?;
    bell.set_nonblocking(true)?;
    clapper.set_nonblocking(true)?;
    BELL.store(clapper.into_raw_fd(), Ordering::Relaxed);
    set_handler(libc::SIGCHLD, ring as *const () as libc::sighandler_t);
    let mut slip = None;
    while let Ok((launch, stdio)) = wire::read_launch(app) {
        let path = launch.confinement.as_ref().and_then(|it| it.slip.as_ref());
        slip = path.and_then(|path| Slip::open(path.as_ref()).ok());
        let awaits_start = wire::awaits_start(&launch);
        let ended = match Kept::start(launch, stdio, &bell) {
            Ok(kept) => {
                if awaits_start {
                    wire::report(app, &Report::Started(kept.child.as_raw_pid() as u32));
                }
                kept.see_out(app)
            }
            Err(error) => Report::Ended {
                ending: Ending::NotStarted(error.to_string()),
                reusable: true,
            },
        };
        wire::report(app, &ended);
    }
    // The app may have died before it could sweep after the last command.
    slip.map_or(Ok(()), |slip| slip.settle().map(drop))
}

struct Kept<'a> {
    child: Pid,
    status: Option<WaitStatus>,
    family: Family,
    sandbox: Option<Wrapped>,
    /// Readable when a child has ended.
    bell: &'a UnixStream,
}

impl<'a> Kept<'a> {
    fn start(mut launch: Launch, stdio: [OwnedFd; 3], bell: &'a UnixStream) -> io::Result<Self> {
        let family = Family::found(&mut launch.environment)?;
        let (mut command, sandbox) = match &launch.confinement {
            Some(confinement) => {
                let (command, wrapped) = sandbox::wrap(&launch, confinement, stdio[0].as_fd())?;
                (command, Some(wrapped))
            }
            None => {
                let mut command = Command::new(&launch.program);
                command.args(&launch.arguments).current_dir(&launch.cwd);
                command.env_clear().envs(&launch.environment);
                (command, None)
            }
        };
        if launch.streams == Streams::Terminal && !stands_between(sandbox.as_ref()) {
            // SAFETY: both calls are async-signal-safe, and stdin is the terminal by then.
            unsafe {
                command.pre_exec(|| {
                    setsid()?;
                    Ok(ioctl_tiocsctty(rustix::stdio::stdin())?)
                });
            }
        } else {
            command.process_group(0);
        }
        let [stdin, stdout, stderr] = stdio;
        let child = command.stdin(stdin).stdout(stdout).stderr(stderr).spawn()?;
        Ok(Self {
            child: Pid::from_child(&child),
            status: None,
            family,
            sandbox,
            bell,
        })
    }

    /// Waits for the command to exit or the app to hang up, and leaves nothing running.
    fn see_out(mut self, app: &UnixStream) -> Report {
        let mut stopped = false;
        while !stopped && !self.has_exited() {
            stopped = self.pause(Some(app), None);
        }
        if stopped {
            self.ask_to_end();
        }
        let reusable = self.kill_all();
        let proxied = stands_between(self.sandbox.as_ref());
        let ran = self.sandbox.is_none_or(Wrapped::saw_it_run);
        let ending = match self.status.map(|status| exit(status, proxied)) {
            Some(exit) if stopped => Ending::Stopped(exit),
            Some(exit) if ran || exit.signal.is_some() => Ending::Exited(exit),
            Some(_) => Ending::NeverRan,
            None => Ending::Lost,
        };
        Report::Ended { ending, reusable }
    }

    /// Also collects the orphans we adopted.
    fn has_exited(&mut self) -> bool {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if pid == self.child {
                self.status = Some(status);
            }
        }
        self.status.is_some()
    }

    /// Sleeps until a child ends or `limit` passes. True where `app` has hung up.
    fn pause(&self, app: Option<&UnixStream>, limit: Option<Duration>) -> bool {
        let sockets = [self.bell].into_iter().chain(app);
        let mut watched: Vec<_> = sockets
            .map(|socket| PollFd::from_borrowed_fd(socket.as_fd(), PollFlags::IN))
            .collect();
        let limit = limit.and_then(|limit| limit.try_into().ok());
        let _ = poll(&mut watched, limit.as_ref());
        let _ = (&*self.bell).read(&mut [0; 256]);
        watched.get(1).is_some_and(|app| !app.revents().is_empty())
    }

    fn ask_to_end(&mut self) {
        // The sandbox would take the command down with it at once.
        let spared = stands_between(self.sandbox.as_ref()).then_some(self.child);
        for member in self.family.members(self.child) {
            if Some(member) != spared {
                let _ = kill_process(member, Signal::TERM);
            }
        }
        let began = Instant::now();
        while began.elapsed() < GRACE && !self.all_gone() {
            self.pause(None, Some(RECHECK));
        }
    }

    fn all_gone(&mut self) -> bool {
        self.has_exited() && self.family.is_gone(self.child)
    }

    /// False where something survived.
    fn kill_all(&mut self) -> bool {
        let began = Instant::now();
        // Once its outer process has exited, a sandbox is already being killed by the kernel.
        let mut dying = self.status.is_some() && stands_between(self.sandbox.as_ref());
        while !self.all_gone() {
            if began.elapsed() > GIVE_UP {
                return false;
            }
            dying &= began.elapsed() < RECHECK;
            if !dying {
                for member in self.family.members(self.child) {
                    let _ = kill_process(member, Signal::KILL);
                }
            }
            self.pause(None, Some(RECHECK));
        }
        true
    }
}

/// Whether our child is a sandbox that runs the command as its own child.
fn stands_between(sandbox: Option<&Wrapped>) -> bool {
    sandbox.is_some() && Wrapped::STANDS_BETWEEN
}

/// A sandbox in between passes a signal on as an exit code, as shells do.
fn exit(status: WaitStatus, proxied: bool) -> Exit {
    let code = status.exit_status();
    let passed_on = code.filter(|_| proxied).map(|code| code - 128);
    let signal = status.terminating_signal();
    let name = signal.map(|number| signal_name(number).unwrap_or_else(|| format!("SIG{number}")));
    Exit {
        exit_code: code.or(signal.map(|n| 128 + n)).unwrap_or(-1).into(),
        signal: name.or_else(|| signal_name(passed_on?)),
    }
}

fn signal_name(number: i32) -> Option<String> {
    macro_rules! named {
        ($($name:ident)*) => {
            match number { $(libc::$name => Some(stringify!($name).into()),)* _ => None }
        };
    }
    named!(SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV
        SIGUSR2 SIGPIPE SIGALRM SIGTERM SIGXCPU SIGXFSZ SIGSYS)
}

/// `roots` and all their descendants, given each process with its parent.
pub fn with_descendants(mut roots: Vec<Pid>, processes: &[(Pid, i32)]) -> Vec<Pid> {
    let mut children = HashMap::<_, Vec<_>>::new();
    for &(pid, parent) in processes {
        children.entry(parent).or_default().push(pid);
    }
    let mut next = 0;
    while let Some(parent) = roots.get(next) {
        roots.extend(children.remove(&parent.as_raw_pid()).unwrap_or_default());
        next += 1;
    }
    roots
}
