mod account;

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Read, Write},
    os::windows::{fs::OpenOptionsExt, io::IntoRawHandle},
    path::Path,
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use interprocess::os::windows::named_pipe::{
    PipeListenerOptions, pipe_mode::Bytes, tokio::PipeListener,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::windows::named_pipe::NamedPipeClient,
};
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_OVERLAPPED;

/// Holds the pipe's name. Pipe names are shared by all users, so a fixed one could be taken first.
const PIPE_NAME_FILE: &str = "control.pipe";
const PIPE_BYTES: u32 = 64 << 10;
const ERROR_PIPE_BUSY: i32 = 231;
/// Lets the pipe's server learn who the client is, but not act as them.
const SECURITY_IDENTIFICATION: u32 = 1 << 16;

/// Time since some fixed moment. The performance counter behind `Instant` includes standby and hibernation.
pub fn now() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

/// Windows sets no limit that matters.
pub fn allow_many_open_files() {}

/// Makes a folder whose content no other ordinary user can open. Outside the profile, a folder
/// would otherwise inherit access for every user.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    let user = account::user()?;
    let access = format!("D:P(A;OICI;FA;;;{user})(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)");
    account::restrict(path, &account::descriptor(&access)?)
}

/// NTFS journals renames itself, and a folder cannot be opened as a plain file.
pub fn sync_dir(_path: &Path) -> io::Result<()> {
    Ok(())
}

/// Starts listening for a request to quit, and returns the wait for it.
pub fn quit_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    let mut broken = tokio::signal::windows::ctrl_break()?;
    let mut close = tokio::signal::windows::ctrl_close()?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = broken.recv() => {}
            _ = close.recv() => {}
        }
    })
}

/// The runtime's end of a named pipe that only its owner can open, and only on this computer.
pub struct ControlListener(PipeListener<Bytes, Bytes>);

impl ControlListener {
    pub fn bind(home: &Path) -> io::Result<Self> {
        let name = format!(r"\\.\pipe\deskhand-{:032x}", rand::random::<u128>());
        // By name, since what an elevated program makes belongs to all administrators.
        let user = account::user()?;
        let owner_only = account::descriptor(&format!("O:{user}D:P(A;;GA;;;{user})"))?;
        let listener = PipeListenerOptions::new()
            .path(Path::new(&name))
            .security_descriptor(Some(owner_only))
            .input_buffer_size_hint(PIPE_BYTES)
            .output_buffer_size_hint(PIPE_BYTES)
            .create_tokio_duplex()?;
        fs::write(home.join(PIPE_NAME_FILE), name)?;
        Ok(Self(listener))
    }

    pub async fn accept(&self) -> io::Result<impl AsyncRead + AsyncWrite + Unpin + Send + use<>> {
        self.0.accept().await
    }
}

pub fn connect_control(home: &Path) -> io::Result<impl Read + Write + use<>> {
    open_own_pipe(home, 0)
}

/// For a connection that lasts. Needs a Tokio runtime.
#[allow(unsafe_code)]
pub fn connect_control_polled(
    home: &Path,
) -> io::Result<impl AsyncRead + AsyncWrite + Unpin + Send + use<>> {
    let pipe = open_own_pipe(home, FILE_FLAG_OVERLAPPED)?;
    // SAFETY: it is an overlapped pipe, and nothing else owns it.
    unsafe { NamedPipeClient::from_raw_handle(pipe.into_raw_handle()) }
}

fn open_own_pipe(home: &Path, flags: u32) -> io::Result<File> {
    let pipe = open_pipe(&fs::read_to_string(home.join(PIPE_NAME_FILE))?, flags)?;
    // Anyone can list pipes, and take the name once the runtime has ended.
    if account::owner(&pipe)? != account::user()? {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    Ok(pipe)
}

fn open_pipe(name: &str, flags: u32) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options
        .read(true)
        .write(true)
        .custom_flags(flags)
        .security_qos_flags(SECURITY_IDENTIFICATION);
    // A pipe is busy between one client connecting and the server making the next instance.
    for _ in 0..200 {
        match options.open(name) {
            Err(error) if error.raw_os_error() == Some(ERROR_PIPE_BUSY) => {
                thread::sleep(Duration::from_millis(10));
            }
            opened => return opened,
        }
    }
    options.open(name)
}
