//! Which paths a contained command sees, and which it may change.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fs,
    ops::Bound,
    path::{Path, PathBuf},
    sync::Arc,
};

use deskhand_protocol::Capability;
use serde::{Deserialize, Serialize};

use super::{
    guards::{self, Guards},
    lookout::{Lookout, Lookouts},
    os, secrets, toolchains,
};
use crate::{
    Task,
    places::{self, PlaceSet, links},
};

/// Each mount takes time and an open file. What does not fit is hidden or stays read-only.
const MOST_MOUNTS: usize = 700;
/// Each takes a system call before every command.
const MOST_FOLDERS: usize = 100_000;
/// Readable only where Deskhand runs as root.
const SYSTEM_SECRETS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssl/private",
    "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
];

/// How a path appears, with everything in it that has no entry of its own.
/// A path with an entry cannot be moved, replaced or deleted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Mount {
    Read,
    Write,
    /// A folder with nothing in it but other entries.
    Empty,
    /// A folder that merely exists, outside all that is shown.
    Stub,
    /// A file that cannot be opened.
    Blocked,
    Link(OsString),
    /// A read-only file with this in place of its content, where the system can do that.
    Text(Vec<u8>),
}

#[derive(Default)]
pub struct View {
    pub(super) mounts: BTreeMap<PathBuf, Mount>,
    /// The writable folders, each searched for files that run by themselves.
    pub(super) searched: BTreeSet<PathBuf>,
    pub(super) guards: Vec<PathBuf>,
    /// The mounts that keep those as they are.
    pub(super) held_guards: BTreeSet<PathBuf>,
    pub(super) disguises: Vec<PathBuf>,
    /// The commands that were running during that search.
    pub(super) alongside: Vec<Arc<Lookout>>,
    pub shows_folders: bool,
    pub may_write: bool,
    /// Something that was shared is too large, and is hidden or read-only.
    pub held_back: bool,
}

struct Builder<'a> {
    view: View,
    task: &'a Task,
    guards: &'a Guards,
    cwd: Option<&'a Path>,
    closed: Arc<PlaceSet>,
    never_writable: Arc<PlaceSet>,
    /// What must not change inside a writable folder, whether or not it exists.
    sealed: BTreeSet<PathBuf>,
    /// Links on the way to tools.
    links: Vec<PathBuf>,
    sockets: Vec<PathBuf>,
    tracer: links::Tracer,
    /// The folders that must stay in place for the guards to hold.
    pinned: BTreeSet<PathBuf>,
}

impl View {
    pub fn new(task: &Task, lookouts: &Lookouts, cwd: Option<&Path>, network: bool) -> Self {
        let places = &task.host.places;
        let mut builder = Builder {
            view: Self {
                alongside: lookouts.running(),
                ..Self::default()
            },
            task,
            guards: &lookouts.guards,
            cwd,
            closed: places.closed(),
            never_writable: places.never_writable(),
            sealed: BTreeSet::new(),
            links: Vec::new(),
            sockets: Vec::new(),
            tracer: links::Tracer::default(),
            pinned: BTreeSet::new(),
        };
        builder.add_system();
        builder.add_tools(network);
        builder.add_folders();
        builder.add_guards();
        lookouts.spare_sockets_of_commands(&mut builder.sockets);
        builder.hide_session();
        builder.add_links();
        builder.view
    }

    fn governing<'a>(&self, path: &'a Path) -> Option<(&'a Path, &Mount)> {
        let mut ancestors = path.ancestors();
        ancestors.find_map(|ancestor| Some((ancestor, self.mounts.get(ancestor)?)))
    }

    pub(super) fn shows(&self, path: &Path) -> bool {
        matches!(self.governing(path), Some((_, Mount::Read | Mount::Write)))
    }

    pub(super) fn writes(&self, path: &Path) -> bool {
        matches!(self.governing(path), Some((_, Mount::Write)))
    }

    /// Looks at nothing that the command could not look at itself.
    pub fn reaches(&self, path: &Path) -> bool {
        let on_the_way = |name: &Path| {
            let next = self.mounts.range::<Path, _>(from(name)).next();
            next.is_some_and(|(mount, _)| mount.starts_with(name))
        };
        let real = links::follow(path, |name, _| self.shows(name) || on_the_way(name));
        real.is_some_and(|real| self.shows(&real))
    }
}

/// Paths sort with a folder's contents straight after it.
fn from(path: &Path) -> (Bound<&Path>, Bound<&Path>) {
    (Bound::Included(path), Bound::Unbounded)
}

fn within<'a>(sorted: &'a [PathBuf], folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
    let rest = sorted[sorted.partition_point(|path| path < folder)..].iter();
    rest.take_while(move |path| path.starts_with(folder))
}

impl Builder<'_> {
    fn set(&mut self, path: &Path, mount: Mount) {
        self.view.mounts.insert(path.to_owned(), mount);
    }

    fn hide(&mut self, path: &Path) {
        if self.view.shows(path)
            && let Ok(found) = path.symlink_metadata()
            && !found.is_symlink()
        {
            self.pin(path.ancestors().skip(1));
            let is_folder = found.is_dir();
            self.set(
                path,
                if is_folder {
                    Mount::Empty
                } else {
                    Mount::Blocked
                },
            );
        }
    }

    /// Keeps writable folders from being moved away with what is protected in them.
    fn pin<'p>(&mut self, folders: impl Iterator<Item = &'p Path>) {
        for folder in folders {
            if self.view.writes(folder) {
                self.set(folder, Mount::Write);
            }
        }
    }

    /// The real path of a tool. `None` where the agent could have pointed it somewhere else.
    fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let mut passed = Vec::new();
        let folders = &self.task.scope.folders;
        let real = self.tracer.follow(path, |name, _| {
            passed.push(name.to_owned());
            !folders.iter().any(|f| f.write && name.starts_with(&f.path))
                || self.never_writable.links().iter().any(|link| link == name)
        })?;
        self.links.append(&mut passed);
        Some(real)
    }

    fn add_system(&mut self) {
        for folder in os::SYSTEM.iter().map(Path::new).filter(|f| f.exists()) {
            if let Some(real) = self.follow(folder).filter(|real| !self.view.shows(real)) {
                self.set(&real, Mount::Read);
            }
        }
        // Any of these can lie in a system folder such as `/opt`.
        let (task, closed) = (self.task, self.closed.clone());
        let home = self.follow(task.host.places.home());
        let folders = task.scope.folders.iter().map(|folder| &folder.path);
        let private = home.iter().chain(folders);
        let private = private.filter(|path| !self.is_needed_to_run(path));
        let secrets = SYSTEM_SECRETS.iter().map(PathBuf::from);
        let readable = secrets.filter(|secret| fs::File::open(secret).is_ok());
        for path in private.cloned().chain(readable).collect::<Vec<_>>() {
            self.hide(&path);
        }
        for mount in self.view.mounts.keys().cloned().collect::<Vec<_>>() {
            within(closed.paths(), &mount).for_each(|place| self.hide(place));
        }
    }

    fn is_needed_to_run(&self, folder: &Path) -> bool {
        let mut system = self.view.mounts.keys();
        folder.starts_with("/usr/lib") || system.any(|needed| needed.starts_with(folder))
    }

    fn add_tools(&mut self, network: bool) {
        let home = self.task.host.places.home();
        let real_home = home.canonicalize().unwrap_or_else(|_| home.to_owned());
        if self.view.governing(&real_home).is_none() {
            self.set(&real_home, Mount::Stub);
        }
        let mut tools = toolchains::installed(home);
        tools.extend(network.then(|| "/etc/resolv.conf".into()));
        for tool in tools {
            let Some(real) = self.follow(&tool).filter(|real| real.exists()) else {
                continue;
            };
            if !real_home.starts_with(&real) {
                if !self.view.shows(&real) {
                    self.show(&real, Access::Read);
                    if let Some(text) =
                        secrets::withheld_from(&tool).filter(|_| self.view.shows(&real))
                    {
                        self.set(&real, Mount::Text(text));
                    }
                }
                self.sealed.insert(real);
            }
        }
    }

    fn add_folders(&mut self) {
        let scope = &self.task.scope;
        if !scope.allowed.contains(Capability::FsRead) {
            return;
        }
        let may_write = scope.allowed.contains(Capability::FsWrite);
        for folder in &scope.folders {
            if folder.write {
                let protected = [self.never_writable.paths(), self.never_writable.links()];
                let inside = protected.map(|sorted| within(sorted, &folder.path));
                self.sealed.extend(inside.into_iter().flatten().cloned());
            } else {
                self.sealed.insert(folder.path.clone());
            }
        }

        // Outer folders first, so that the setting of an inner one wins.
        let mut folders: Vec<_> = scope.folders.iter().collect();
        folders.sort_by_key(|folder| &folder.path);
        for folder in folders {
            let path = &folder.path;
            if path.canonicalize().is_ok_and(|real| real == *path) {
                let write = folder.write && may_write;
                self.view.shows_folders = true;
                self.view.may_write |= write;
                if write {
                    // A toolchain that the user shared by name is theirs to have changed.
                    self.sealed.remove(path);
                }
                self.show(path, if write { Access::Write } else { Access::Read });
            }
        }
    }

    fn show(&mut self, path: &Path, access: Access) {
        if self.closed.covers(path) {
            return;
        }
        if self.closed.lies_under(path) {
            // Masking a name would not do: it may be absent now, or be replaced during a job.
            self.set(path, Mount::Empty);
            return self.show_entries(path, access, true);
        }
        let fixed = self.sealed.contains(path) || self.never_writable.covers(path);
        if access == Access::Read || fixed || places::runs_by_itself(path) || !path.is_dir() {
            return self.set(path, Mount::Read);
        }
        let inside = self.sealed.range::<Path, _>(from(path));
        let inside = inside.map_while(|place| place.strip_prefix(path).ok()?.iter().next());
        let toward_sealed: BTreeSet<_> = inside.map(|name| path.join(name)).collect();
        // Only what exists and is no link can be held in place.
        let can_pin = |entry: &PathBuf| entry.symlink_metadata().is_ok_and(|m| !m.is_symlink());
        if !toward_sealed.iter().all(can_pin) {
            self.set(path, Mount::Read);
            self.show_entries(path, access, false);
        } else if access == Access::Checked || self.find_guards(path) {
            self.set(path, Mount::Write);
            for entry in toward_sealed {
                self.show(&entry, Access::Checked);
            }
        } else {
            self.view.held_back = true;
            self.set(path, Mount::Read);
            if let Some(inner) = self.toward_cwd(path) {
                self.show(&inner, access);
            }
        }
    }

    fn toward_cwd(&self, folder: &Path) -> Option<PathBuf> {
        let name = self.cwd?.strip_prefix(folder).ok()?.iter().next()?;
        Some(folder.join(name))
    }

    /// Shows a folder's subfolders one by one, and with `all` its files and links too.
    fn show_entries(&mut self, folder: &Path, access: Access, all: bool) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let entries = entries.filter_map(|entry| Some((entry.path(), entry.file_type().ok()?)));
        let mut entries: Vec<_> = entries.filter(|(_, kind)| all || kind.is_dir()).collect();
        // What matters most comes first, in case not everything fits.
        let first = self.toward_cwd(folder);
        entries.sort_by_cached_key(|(path, kind)| {
            let name = path.file_name().unwrap_or_default();
            let dotted = name.as_encoded_bytes().starts_with(b".");
            (
                Some(path) != first.as_ref(),
                dotted,
                !kind.is_dir(),
                name.to_owned(),
            )
        });
        for (path, kind) in entries {
            if self.room() == 0 && Some(&path) != first.as_ref() {
                self.view.held_back = true;
                return;
            }
            if kind.is_dir() || kind.is_file() {
                self.show(&path, access);
            } else if kind.is_symlink() && !self.closed.covers(&path) {
                self.links.push(path);
            }
        }
    }

    fn room(&self) -> usize {
        let guards = self.view.guards.len() + self.pinned.len();
        MOST_MOUNTS.saturating_sub(self.view.mounts.len() + self.links.len() + guards)
    }

    /// False where the folder cannot be made writable, because they cannot all be guarded.
    fn find_guards(&mut self, folder: &Path) -> bool {
        // Most of each limit is kept for the folder that the command works in.
        let is_worked_in = self.cwd.is_some_and(|cwd| cwd.starts_with(folder));
        let part = if is_worked_in { 1 } else { 4 };
        let Some(found) = self
            .guards
            .under(folder, MOST_FOLDERS / part, &self.task.stop)
        else {
            return false;
        };
        self.sockets.extend(found.sockets);
        let (links, found) = (found.links, found.guarded);
        let holders = found.iter().flat_map(|guard| guards::holders(guard));
        let holders = holders.filter(|holder| holder.starts_with(folder));
        let holders: BTreeSet<_> = holders.map(Path::to_owned).collect();
        let fits = found.len() + holders.len() <= self.room() / part;
        if fits {
            self.view.searched.insert(folder.to_owned());
            self.view.guards.extend(found);
            self.view.disguises.extend(self.guards.disguises(&links));
            self.pinned.extend(holders);
        }
        fits
    }

    fn add_guards(&mut self) {
        let guards = self.view.guards.clone();
        let folders: BTreeSet<_> = guards.iter().filter_map(|it| it.parent()).collect();
        for folder in folders.into_iter().filter(|it| places::is_tool_folder(it)) {
            self.close_top_level(folder);
        }
        for guard in guards {
            let real = self.tracer.follow(&guard, |_, _| true);
            let real = real.filter(|real| real.exists());
            if let Some(real) = real.filter(|real| self.view.writes(real)) {
                self.set(&real, Mount::Read);
                self.view.held_guards.insert(real);
            }
        }
        let pinned = std::mem::take(&mut self.pinned);
        self.pin(pinned.iter().map(PathBuf::as_path));
    }

    /// No file can then be added to it, and its tool can replace one without undoing a mount.
    fn close_top_level(&mut self, folder: &Path) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut entries: Vec<_> = entries
            .filter_map(|it| Some((it.path(), it.file_type().ok()?)))
            .collect();
        // Git must be able to replace other files, and only a sweep finds a change behind a link.
        let has_other = entries.iter().any(|(path, kind)| {
            kind.is_symlink() || !(kind.is_dir() || places::runs_by_itself(path))
        });
        entries.retain(|(path, kind)| {
            kind.is_dir() && self.view.writes(path) && !places::runs_by_itself(path)
        });
        let is_shared = self.task.scope.folders.iter().any(|it| it.path == folder);
        if self.view.writes(folder)
            && !has_other
            && !is_shared
            && !self.view.searched.contains(folder)
            && entries.len() <= self.room()
        {
            self.set(folder, Mount::Read);
            self.view.held_guards.insert(folder.to_owned());
            entries
                .iter()
                .for_each(|(inner, _)| self.set(inner, Mount::Write));
        }
    }

    fn hide_session(&mut self) {
        for place in os::session_places(&self.sockets) {
            if let Some(real) = self.tracer.follow(&place, |_, _| true) {
                self.hide(&real);
            }
        }
    }

    fn add_links(&mut self) {
        for link in std::mem::take(&mut self.links) {
            if !self.view.shows(&link)
                && !matches!(self.view.mounts.get(&link), Some(Mount::Link(_)))
                && let Ok(target) = fs::read_link(&link)
            {
                self.set(&link, Mount::Link(target.into()));
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
    /// Write, inside a folder whose guards were already found.
    Checked,
}
