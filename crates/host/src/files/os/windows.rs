//! Windows. A folder is held open without delete sharing, so neither it nor any parent can be
//! renamed or swapped meanwhile. That makes calls by path into an open folder safe.

pub use std::env::current_exe as own_executable;
use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, ErrorKind},
    os::windows::{
        ffi::{OsStrExt, OsStringExt},
        fs::FileTypeExt,
        io::AsRawHandle,
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
    ptr,
};

use cap_std::fs::{Dir, Metadata, OpenOptions};
use windows_sys::Win32::{
    Foundation::{ERROR_UNABLE_TO_MOVE_REPLACEMENT, ERROR_UNABLE_TO_MOVE_REPLACEMENT_2},
    Security::{DACL_SECURITY_INFORMATION, GetFileSecurityW},
    Storage::FileSystem::{
        GetFinalPathNameByHandleW, MOVEFILE_WRITE_THROUGH, MoveFileExW,
        REPLACEFILE_IGNORE_MERGE_ERRORS, ReplaceFileW,
    },
    System::Threading::CREATE_NO_WINDOW,
};

use super::handle::{Handle, Spot};
use crate::places::{links, names, windows};

pub fn open_folder(real: &Path) -> io::Result<Dir> {
    let dir = Dir::open_ambient_dir(real, cap_std::ambient_authority())?;
    // Asked of the handle itself, so a junction anywhere on the way shows.
    if names::key(&final_path(&dir)?) != names::key(real) {
        return Err(ErrorKind::NotADirectory.into());
    }
    Ok(dir)
}

/// The disk may spell it another way.
pub fn is_known_real(_: &Path) -> bool {
    false
}

fn final_path(dir: &Dir) -> io::Result<PathBuf> {
    let mut name = vec![0; 512];
    loop {
        #[allow(unsafe_code)]
        // SAFETY: the handle is open, and the buffer holds as many units as the call is told.
        let length = unsafe {
            GetFinalPathNameByHandleW(dir.as_raw_handle(), name.as_mut_ptr(), name.len() as u32, 0)
        } as usize;
        match length {
            0 => return Err(io::Error::last_os_error()),
            _ if length >= name.len() => name.resize(length + 1, 0),
            _ => return Ok(links::plain(OsString::from_wide(&name[..length]).into())),
        }
    }
}

fn wide(path: &Path) -> Vec<u16> {
    let long = path.to_str().map_or_else(
        || path.into(),
        |text| OsString::from(windows::verbatim(text)),
    );
    long.encode_wide().chain([0]).collect()
}

/// The standard library does not give the change time; the creation time at least tells files apart.
pub fn change_time(stat: &Metadata) -> i128 {
    cap_std::fs::MetadataExt::creation_time(stat).into()
}

/// A new file takes its access list from its folder, and [`replace`] then gives it the old file's.
pub fn keep_private(_options: &mut OpenOptions) {}

pub fn create_private_folder(spot: &Spot) -> io::Result<()> {
    spot.dir.create_dir(&spot.name)
}

/// The user's application data is private already.
pub fn create_private_folders(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

/// [`replace`] checks the access list.
pub fn may_write(_spot: &Spot, stat: &Metadata) -> bool {
    !stat.permissions().readonly()
}

/// Renames, unless something is at `to`.
pub fn rename_new(from: &Spot, to: &Spot) -> io::Result<()> {
    let (from, to) = (wide(&from.path), wide(&to.path));
    #[allow(unsafe_code)]
    // SAFETY: both names end in NUL and outlive the call.
    let moved = unsafe { MoveFileExW(from.as_ptr(), to.as_ptr(), MOVEFILE_WRITE_THROUGH) };
    if moved == 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// A file's access list, as stored. `None` where it cannot be read.
fn access_list(name: &[u16]) -> Option<Vec<u32>> {
    let read = |list: &mut [u32]| {
        let (room, mut needed) = (size_of_val(list) as u32, 0);
        let (what, list) = (DACL_SECURITY_INFORMATION, list.as_mut_ptr().cast());
        #[allow(unsafe_code)]
        // SAFETY: the name ends in NUL, and the buffer is as large as the call is told.
        let done = unsafe { GetFileSecurityW(name.as_ptr(), what, list, room, &mut needed) };
        (done != 0, needed as usize)
    };
    let (_, needed) = read(&mut [0]);
    let mut list = vec![0; needed.div_ceil(size_of::<u32>()).max(1)];
    read(&mut list).0.then_some(list)
}

/// Puts `new` in the place of `old`, with its access list, creation time and streams.
pub fn replace(new: &Spot, old: &Spot) -> io::Result<()> {
    let (replaced, replacement) = (wide(&old.path), wide(&new.path));
    // Many shares let nobody set an access list. Passing over that must not change who can read.
    let flags = if access_list(&replaced) == access_list(&replacement) {
        REPLACEFILE_IGNORE_MERGE_ERRORS
    } else {
        0
    };
    #[allow(unsafe_code)]
    // SAFETY: both names end in NUL and outlive the call, and the other pointers may be null.
    let done = unsafe {
        ReplaceFileW(
            replaced.as_ptr(),
            replacement.as_ptr(),
            ptr::null(),
            flags,
            ptr::null(),
            ptr::null(),
        )
    };
    if done != 0 {
        return Ok(());
    }
    let error = io::Error::last_os_error();
    match error.raw_os_error().map(i32::cast_unsigned) {
        // The old file has lost its name already, and the new one still has its own.
        Some(ERROR_UNABLE_TO_MOVE_REPLACEMENT | ERROR_UNABLE_TO_MOVE_REPLACEMENT_2) => {
            rename_new(new, old)
        }
        _ => Err(error),
    }
}

/// A copy of a download stays marked as one.
pub fn inherit((old, _): (&Spot, &File), (new, _): (&Spot, &File)) -> io::Result<()> {
    let mark = |spot: &Spot| {
        let mut stream = spot.path.clone().into_os_string();
        stream.push(":Zone.Identifier");
        stream
    };
    if let Ok(zone) = fs::read(mark(old)) {
        // FAT disks have no streams.
        let _ = fs::write(mark(new), zone);
    }
    Ok(())
}

/// A copied folder takes its access list from its new parent, as it does in Explorer.
pub fn inherit_folder(_old: &Handle, _new: &Handle) -> io::Result<()> {
    Ok(())
}

pub fn copy_link(from: &Spot, to: &Spot) -> io::Result<()> {
    let target = fs::read_link(&from.path)?;
    if fs::symlink_metadata(&from.path)?
        .file_type()
        .is_symlink_dir()
    {
        std::os::windows::fs::symlink_dir(target, &to.path)
    } else {
        std::os::windows::fs::symlink_file(target, &to.path)
    }
}

pub fn flush(file: &File) -> io::Result<()> {
    file.sync_all()
}

/// NTFS logs changes to names itself, and has no call that syncs a folder.
pub fn sync_folder(_dir: &Dir) {}

/// The open handle keeps the path leading to this very folder.
pub fn pinned_path(folder: &Handle) -> PathBuf {
    folder.path.clone()
}

pub fn background_command(program: PathBuf) -> Command {
    let mut command = Command::new(program);
    command.creation_flags(CREATE_NO_WINDOW);
    command
}
