//! Linux and macOS.

use std::{
    fs::File,
    io::{self, ErrorKind},
    os::unix::fs::{MetadataExt, fchown},
    path::{Path, PathBuf},
    process::Command,
};

use cap_std::fs::{Dir, DirBuilder, DirBuilderExt, Metadata, OpenOptions, OpenOptionsExt};
use rustix::{
    fs::{Access, AtFlags, Mode, OFlags, RenameFlags},
    io::Errno,
};

#[cfg(target_os = "macos")]
pub use self::system::clear_locks;
pub use self::system::{is_known_real, open_folder, own_executable, pinned_path};
use super::handle::{Handle, Spot, if_present};

pub fn change_time(stat: &Metadata) -> i128 {
    use cap_std::fs::MetadataExt;
    i128::from(stat.ctime()) * 1_000_000_000 + i128::from(stat.ctime_nsec())
}

pub fn keep_private(options: &mut OpenOptions) {
    options.mode(0o600);
}

pub fn create_private_folder(spot: &Spot) -> io::Result<()> {
    spot.dir
        .create_dir_with(&spot.name, DirBuilder::new().mode(0o700))
}

/// Makes a folder of our own, and its missing parents.
pub fn create_private_folders(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
}

/// Replacing a file needs only its folder's permission, so the file's own is checked here.
pub fn may_write(spot: &Spot, stat: &Metadata) -> bool {
    let access = rustix::fs::accessat(&*spot.dir, &spot.name, Access::WRITE_OK, AtFlags::empty());
    !stat.permissions().readonly() && access != Err(Errno::ACCESS)
}

/// Renames, unless something is at `to`. No folder is opened, so a name may be a whole path.
pub fn rename_new(from: &Spot, to: &Spot) -> io::Result<()> {
    let (source, target) = (&*from.dir, &*to.dir);
    match rustix::fs::renameat_with(source, &from.name, target, &to.name, RenameFlags::NOREPLACE) {
        // Network and FUSE file systems lack the flag. A new link is exclusive too.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
            let there = || {
                Ok(rustix::fs::statat(
                    target,
                    &to.name,
                    AtFlags::SYMLINK_NOFOLLOW,
                )?)
            };
            match rustix::fs::linkat(source, &from.name, target, &to.name, AtFlags::empty()) {
                Ok(()) => Ok(rustix::fs::unlinkat(source, &from.name, AtFlags::empty())?),
                Err(_) if if_present(there())?.is_some() => Err(ErrorKind::AlreadyExists.into()),
                Err(_) => Ok(rustix::fs::renameat(source, &from.name, target, &to.name)?),
            }
        }
        result => Ok(result?),
    }
}

/// Puts `new` in the place of `old` in one step.
pub fn replace(new: &Spot, old: &Spot) -> io::Result<()> {
    Ok(rustix::fs::renameat(
        &*new.dir, &new.name, &*old.dir, &old.name,
    )?)
}

/// Gives `new` the owner, permissions and extended attributes of `old`.
pub fn inherit((_, old): (&Spot, &File), (_, new): (&Spot, &File)) -> io::Result<()> {
    let (wanted, made) = (old.metadata()?, new.metadata()?);
    let mut mode = wanted.mode() & 0o777;
    // Only root can give a file away. Where the group cannot be kept, ours must not get its rights.
    if (wanted.uid(), wanted.gid()) != (made.uid(), made.gid())
        && fchown(new, Some(wanted.uid()), Some(wanted.gid())).is_err()
        && fchown(new, None, Some(wanted.gid())).is_err()
    {
        mode &= 0o707 | (mode & 0o007) << 3;
    }
    system::copy_attributes(old, new);
    set_mode(new, mode)
}

/// Gives a copied folder its permissions and date. Its owner can always remove it again.
pub fn inherit_folder(old: &Handle, new: &Handle) -> io::Result<()> {
    let (wanted, new) = (reopen(&old.dir)?.metadata()?, reopen(&new.dir)?);
    let _ = new.set_modified(wanted.modified()?);
    set_mode(&new, wanted.mode() & 0o3777 | 0o700)
}

fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    match rustix::fs::fchmod(file, Mode::from_raw_mode(mode as _)) {
        // FAT and some network disks have one mode for all files.
        Err(Errno::PERM | Errno::NOTSUP | Errno::NOSYS) => Ok(()),
        result => Ok(result?),
    }
}

pub fn copy_link(from: &Spot, to: &Spot) -> io::Result<()> {
    to.dir
        .symlink_contents(from.dir.read_link_contents(&from.name)?, &to.name)
}

/// Hands a file to the disk. On macOS the disk's own cache is flushed by a later [`sync_folder`].
pub fn flush(file: &File) -> io::Result<()> {
    Ok(rustix::fs::fsync(file)?)
}

/// Makes the names in a folder durable, where its file system can.
pub fn sync_folder(dir: &Dir) {
    let _ = reopen(dir).and_then(|folder| folder.sync_all());
}

/// A handle may be good only for reaching what is inside.
fn reopen(dir: &Dir) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(dir, ".", flags, Mode::empty())?.into())
}

pub fn background_command(program: PathBuf) -> Command {
    Command::new(program)
}

#[cfg(target_os = "linux")]
mod system {
    use std::os::fd::AsRawFd;

    use cap_fs_ext::DirExt;
    use rustix::fs::{CWD, ResolveFlags, XattrFlags};

    use super::*;

    /// The kernel's limit on a list of attributes, and on each value.
    const MOST_ATTRIBUTE_BYTES: usize = 64 << 10;

    pub fn open_folder(real: &Path) -> io::Result<Dir> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        match rustix::fs::openat2(CWD, real, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            Ok(folder) => Ok(Dir::from_std_file(folder.into())),
            // Older kernels and some containers lack the call, and it limits a path's length.
            Err(Errno::NOSYS | Errno::PERM | Errno::NAMETOOLONG) => {
                let root = Dir::open_ambient_dir("/", cap_std::ambient_authority())?;
                real.iter()
                    .skip(1)
                    .try_fold(root, |dir, name| dir.open_dir_nofollow(name))
            }
            Err(Errno::LOOP) => Err(ErrorKind::NotADirectory.into()),
            Err(error) => Err(error.into()),
        }
    }

    /// Whether one system call shows that an absolute path exists, with no link or `..` in it.
    pub fn is_known_real(path: &Path) -> bool {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        path.iter().all(|name| name != "..")
            && rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
                .is_ok()
    }

    /// Access lists are among these. Capabilities are left out, as a write in place drops them.
    pub fn copy_attributes(old: &File, new: &File) {
        // One inherited from the folder would widen access to a file that had none.
        let _ = rustix::fs::fremovexattr(new, "system.posix_acl_access");
        if rustix::fs::flistxattr_query(old).unwrap_or(0) == 0 {
            return;
        }
        let (mut names, mut value) = (
            vec![0_u8; MOST_ATTRIBUTE_BYTES],
            vec![0_u8; MOST_ATTRIBUTE_BYTES],
        );
        let length = rustix::fs::flistxattr(old, &mut names[..]).unwrap_or(0);
        for name in names[..length].split(|&byte| byte == 0) {
            if name != b"security.capability"
                && let Ok(length) = rustix::fs::fgetxattr(old, name, &mut value[..])
            {
                let _ = rustix::fs::fsetxattr(new, name, &value[..length], XattrFlags::empty());
            }
        }
    }

    /// A path that keeps leading to this very folder for as long as it is open.
    pub fn pinned_path(folder: &Handle) -> PathBuf {
        format!("/proc/self/fd/{}/.", folder.dir.as_raw_fd()).into()
    }

    /// Still this version after an upgrade has replaced the file.
    pub fn own_executable() -> io::Result<PathBuf> {
        Ok("/proc/self/exe".into())
    }
}

#[cfg(target_os = "macos")]
mod system {
    pub use std::env::current_exe as own_executable;
    use std::{ffi::CString, os::fd::AsRawFd, ptr};

    use super::*;

    pub fn open_folder(real: &Path) -> io::Result<Dir> {
        let no_links = OFlags::from_bits_retain(libc::O_NOFOLLOW_ANY as _);
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC | no_links;
        match rustix::fs::open(real, flags, Mode::empty()) {
            Err(Errno::LOOP) => Err(ErrorKind::NotADirectory.into()),
            opened => Ok(Dir::from_std_file(opened?.into())),
        }
    }

    /// The disk may spell it another way.
    pub fn is_known_real(_: &Path) -> bool {
        false
    }

    /// Tags, the quarantine mark and access lists. Asked for together, one attribute that cannot
    /// be set would leave the access list uncopied.
    pub fn copy_attributes(old: &File, new: &File) {
        for what in [libc::COPYFILE_XATTR, libc::COPYFILE_ACL] {
            #[allow(unsafe_code)]
            // SAFETY: both descriptors are open for the whole call, and a null state is allowed.
            unsafe {
                libc::fcopyfile(old.as_raw_fd(), new.as_raw_fd(), ptr::null_mut(), what);
            }
        }
    }

    /// Takes off the flags with which an owner can stop an entry, or what is in it, being renamed.
    pub fn clear_locks(spot: &Spot) {
        const LOCKS: u32 = libc::UF_IMMUTABLE | libc::UF_APPEND;
        let stat = rustix::fs::statat(&*spot.dir, &spot.name, AtFlags::SYMLINK_NOFOLLOW);
        let locked = stat.ok().filter(|stat| stat.st_flags & LOCKS != 0);
        let (Some(stat), Ok(name)) = (locked, CString::new(spot.name.as_encoded_bytes())) else {
            return;
        };
        let mut flags = stat.st_flags & !LOCKS;
        let mut which = libc::attrlist {
            bitmapcount: libc::ATTR_BIT_MAP_COUNT,
            reserved: 0,
            commonattr: libc::ATTR_CMN_FLAGS,
            volattr: 0,
            dirattr: 0,
            fileattr: 0,
            forkattr: 0,
        };
        #[allow(unsafe_code)]
        // SAFETY: the folder is open, the name ends in NUL, and the buffer is the one value listed.
        unsafe {
            libc::setattrlistat(
                spot.dir.as_raw_fd(),
                name.as_ptr(),
                (&raw mut which).cast(),
                (&raw mut flags).cast(),
                size_of_val(&flags),
                libc::FSOPT_NOFOLLOW,
            );
        }
    }

    /// FSEvents knows folders only by path, but reports each change under its real one. So what a
    /// swapped link brings in does not start with this, and is dropped.
    pub fn pinned_path(folder: &Handle) -> PathBuf {
        folder.path.clone()
    }
}
