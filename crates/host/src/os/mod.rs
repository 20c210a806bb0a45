//! What the runtime itself needs from the system: a clock, a private folder and a private socket.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod imp;

pub(crate) use imp::allow_many_open_files;
pub use imp::{
    ControlListener, connect_control, connect_control_polled, create_private_dir, now, quit_signal,
    sync_dir,
};

/// Starts a file on its way to the disk, so that a sync has less to wait for. Only Linux can.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(crate) fn begin_writing(file: &std::fs::File) {
    use std::os::fd::AsRawFd;
    // SAFETY: the descriptor is open, and no memory is passed. The sync reports any failure.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn begin_writing(_file: &std::fs::File) {}

/// The computer's name, as its user knows it.
pub fn computer_name() -> String {
    sysinfo::System::host_name().unwrap_or_else(|_| "This computer".to_owned())
}
