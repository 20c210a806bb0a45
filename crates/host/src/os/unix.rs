use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::{self, Read, Write},
    os::{
        fd::AsRawFd,
        unix::fs::{DirBuilderExt, PermissionsExt},
    },
    path::{Path, PathBuf},
    time::Duration,
};

use rustix::{
    process::{Resource, getrlimit, setrlimit},
    time::{ClockId, clock_gettime},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{UnixListener, UnixStream},
    signal::unix::{SignalKind, signal},
};

const SOCKET: &str = "control.sock";

#[cfg(target_os = "linux")]
const CLOCK_COUNTING_SLEEP: ClockId = ClockId::Boottime;
#[cfg(not(target_os = "linux"))]
const CLOCK_COUNTING_SLEEP: ClockId = ClockId::Monotonic;

/// Time since some fixed moment. Unlike `Instant`, it goes on while the computer sleeps.
pub fn now() -> Duration {
    let time = clock_gettime(CLOCK_COUNTING_SLEEP);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// macOS starts a program with room for 256, which a few dozen commands use up. Linux's 1024 stays,
/// since commands inherit the limit and `select` fails above it.
pub fn allow_many_open_files() {
    const MACOS_OPEN_MAX: u64 = 10_240;
    let mut limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < 1024) {
        limit.current = Some(limit.maximum.unwrap_or(u64::MAX).min(MACOS_OPEN_MAX));
        let _ = setrlimit(Resource::Nofile, limit);
    }
}

/// Makes a folder that only this user can enter, or closes an existing one to others.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o700))
}

/// Makes a rename inside the folder durable.
pub fn sync_dir(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Starts listening for a request to quit, and returns the wait for it.
pub fn quit_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// A socket's path may be only about 100 bytes long, so Linux reaches it through the open folder.
fn with_socket_path<T>(home: &Path, open: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    if cfg!(target_os = "linux") {
        let dir = File::open(home)?;
        open(format!("/proc/self/fd/{}/{SOCKET}", dir.as_raw_fd()).into())
    } else {
        open(home.join(SOCKET))
    }
}

/// The runtime's end of the control socket in a private folder.
pub struct ControlListener(UnixListener);

impl ControlListener {
    /// The caller holds the home's lock, so a socket already there is a dead runtime's.
    pub fn bind(home: &Path) -> io::Result<Self> {
        let _ = fs::remove_file(home.join(SOCKET));
        with_socket_path(home, UnixListener::bind).map(Self)
    }

    pub async fn accept(&self) -> io::Result<impl AsyncRead + AsyncWrite + Unpin + Send + use<>> {
        let (stream, _) = self.0.accept().await?;
        if stream.peer_cred()?.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        Ok(widened(stream))
    }
}

/// Each time a socket fills up, both ends wait for each other.
fn widened(socket: UnixStream) -> UnixStream {
    let _ = rustix::net::sockopt::set_socket_send_buffer_size(&socket, 1 << 20);
    socket
}

/// For a connection that lasts. Needs a Tokio runtime.
pub fn connect_control_polled(
    home: &Path,
) -> io::Result<impl AsyncRead + AsyncWrite + Unpin + Send + use<>> {
    let socket = with_socket_path(home, std::os::unix::net::UnixStream::connect)?;
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket).map(widened)
}

pub fn connect_control(home: &Path) -> io::Result<impl Read + Write + use<>> {
    with_socket_path(home, std::os::unix::net::UnixStream::connect)
}
