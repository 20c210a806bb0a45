//! From the path an agent gave to the real place it may use.
//!
//! This only decides. The place is then opened without following any link, so a link swapped in
//! afterwards makes the open fail and cannot redirect it.

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    ffi::{OsStr, OsString},
    path::{Component, Path, PathBuf, is_separator},
    sync::Arc,
};

use deskhand_protocol::{ActionError, ErrorCode, Folder};

pub use super::place::{Place, concern};
use super::{
    failure::At,
    handle::{Handle, Spot, look_at},
    os,
};
use crate::{
    Task,
    places::{PlaceSet, links, names, windows},
};

/// The real path of an existing, readable place inside the task's folders.
pub fn resolve(task: &Task, path: &str) -> Result<PathBuf, ActionError> {
    let real = Bounds::of(task).readable(path)?.real;
    Spot::at(&real).and_then(|spot| spot.stat()).at(&real)?;
    Ok(real)
}

/// What a path means where it ends in a link.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Target,
    Link,
}

type NamesByLook = HashMap<String, Vec<OsString>>;

/// The places that one call may use.
pub struct Bounds<'t> {
    task: &'t Task,
    pub closed: Arc<PlaceSet>,
    never_writable: OnceCell<Arc<PlaceSet>>,
    /// A batch of look-alike names lists each folder once.
    looks: RefCell<HashMap<PathBuf, NamesByLook>>,
}

impl<'t> Bounds<'t> {
    pub fn of(task: &'t Task) -> Self {
        Self {
            task,
            closed: task.host.places.closed(),
            never_writable: OnceCell::new(),
            looks: RefCell::default(),
        }
    }

    /// An existing place to read.
    pub fn readable(&self, path: &str) -> Result<Place, ActionError> {
        self.existing(path, End::Target)
    }

    /// An existing file to change.
    pub fn editable(&self, path: &str) -> Result<Place, ActionError> {
        let place = self.existing(path, End::Target)?;
        self.check_write(&place.real)?;
        Ok(place)
    }

    /// A file or folder to write or make.
    pub fn writable(&self, path: &str) -> Result<Place, ActionError> {
        let place = self.locate(self.absolute(path)?, End::Target)?;
        self.check_write(&place.real)?;
        Ok(place)
    }

    /// An existing entry to move or delete, with all that is in it.
    pub fn removable(&self, path: &str) -> Result<Place, ActionError> {
        let place = self.existing(path, End::Link)?;
        self.check_whole(&place.real)?;
        Ok(place)
    }

    /// An existing file or folder to copy, with all that is in it.
    pub fn copyable(&self, path: &str) -> Result<Place, ActionError> {
        let place = self.readable(path)?;
        // A start-up file may be read, so it may be copied too.
        if self.closed.lies_under(&place.real) || !self.never_writable().covers(&place.real) {
            self.check_holds_nothing_protected(&place.real)?;
        }
        Ok(place)
    }

    /// Where to put `source`, which the agent spelled `from`. A slash that ends only `to` means
    /// "into this folder".
    pub fn destination(&self, source: &Place, from: &str, to: &str) -> Result<Place, ActionError> {
        let mut path = self.absolute(to)?;
        if to.ends_with(is_separator) && !from.ends_with(is_separator) {
            path.extend(source.asked.file_name());
        }
        let place = self.locate(path, End::Link)?;
        self.check_whole(&place.real)?;
        Ok(place)
    }

    /// Whether following this link stays in readable places.
    pub fn leads_inside(&self, link: &Path) -> bool {
        self.locate(link.to_owned(), End::Target).is_ok()
    }

    /// The innermost shared folder around a real path.
    pub fn folder_of(&self, real: &Path) -> Option<&'t Folder> {
        let around = self
            .task
            .scope
            .folders
            .iter()
            .filter(|folder| lies_in(real, &folder.path));
        around.max_by_key(|folder| folder.path.as_os_str().len())
    }

    pub fn check_write(&self, real: &Path) -> Result<(), ActionError> {
        let folder = self.check_read(real, real)?;
        // On a disk that ignores case, another spelling reaches a read-only folder inside this one.
        let (key, outer) = (names::key(real), names::key(&folder.path));
        let read_only = self.task.scope.folders.iter().filter(|other| !other.write);
        let mut read_only = read_only.map(|other| names::key(&other.path));
        if !folder.write
            || read_only.any(|inner| inner.len() > outer.len() && key.starts_with(&inner))
        {
            return Err(denied(
                real,
                "is in a folder that is shared read-only. Ask the user to allow changes to it in Deskhand.",
            ));
        }
        if self.never_writable().covers(real) {
            return Err(denied(
                real,
                "is protected: the system runs what is there by itself, so no agent can change it. Ask the user to make this change.",
            ));
        }
        Ok(())
    }

    /// For what is moved, deleted or put in place with everything inside it.
    pub fn check_whole(&self, real: &Path) -> Result<(), ActionError> {
        self.check_write(real)?;
        let key = names::key(real);
        if self
            .task
            .scope
            .folders
            .iter()
            .any(|folder| names::key(&folder.path).starts_with(&key))
        {
            return Err(denied(
                real,
                "is a shared folder or holds one, so it cannot be moved, replaced or deleted. Name what is inside it.",
            ));
        }
        self.check_holds_nothing_protected(real)
    }

    fn check_holds_nothing_protected(&self, real: &Path) -> Result<(), ActionError> {
        if self.closed.lies_under(real) || self.never_writable().lies_under(real) {
            return Err(denied(
                real,
                "is the parent of a protected place, so it cannot be moved, copied or deleted whole. Name the other things inside it.",
            ));
        }
        Ok(())
    }

    fn never_writable(&self) -> &PlaceSet {
        self.never_writable
            .get_or_init(|| self.task.host.places.never_writable())
    }

    /// Errors name only what was `asked`, since where a link leads is not the agent's to know.
    fn check_read(&self, real: &Path, asked: &Path) -> Result<&'t Folder, ActionError> {
        let folder = self.folder_of(real).ok_or_else(|| self.outside(asked))?;
        if self.closed.covers(real) || (asked != real && self.closed.covers(asked)) {
            return Err(denied(
                asked,
                "is protected: places that hold credentials or private state are closed to every agent. Ask the user for what you need from it.",
            ));
        }
        Ok(folder)
    }

    fn folder_list(&self) -> String {
        let folders = self.task.scope.folders.iter();
        let folders: Vec<_> = folders
            .map(|folder| format!("`{}`", folder.path.display()))
            .collect();
        if folders.is_empty() {
            "it has none".into()
        } else {
            folders.join(", ")
        }
    }

    fn outside(&self, asked: &Path) -> ActionError {
        let yours = self.folder_list();
        denied(
            asked,
            &format!(
                "is outside this agent's folders ({yours}). Ask the user to share its folder in Deskhand."
            ),
        )
    }

    /// `..` is taken by name, so that no answer depends on what exists outside the folders.
    fn absolute(&self, path: &str) -> Result<PathBuf, ActionError> {
        let invalid = |why: &str| {
            ErrorCode::InvalidArguments
                .because(format!("`{path}` cannot be used: {why}. Correct the path."))
        };
        let mut text = path.into();
        if cfg!(windows) {
            text = windows::without_verbatim(path);
            windows::check(&text).map_err(invalid)?;
        }
        let given = Path::new(&*text);
        let joined = match (given.strip_prefix("~"), &self.task.scope.folders[..]) {
            (Ok(rest), _) => self.task.host.places.home().join(rest),
            _ if given.is_absolute() => given.to_owned(),
            (_, [only]) => only.path.join(given),
            (_, []) => return Err(self.outside(given)),
            _ => {
                return Err(invalid(&format!(
                    "this agent has several folders ({}), so a path must be absolute",
                    self.folder_list()
                )));
            }
        };
        let mut clean = PathBuf::new();
        for part in joined.components() {
            match part {
                Component::ParentDir => drop(clean.pop()),
                part => clean.push(part),
            }
        }
        Ok(clean)
    }

    fn locate(&self, asked: PathBuf, end: End) -> Result<Place, ActionError> {
        let real = self
            .follow(&asked, end)
            .ok_or_else(|| self.outside(&asked))?;
        self.check_read(&real, &asked)?;
        Ok(Place {
            real,
            asked,
            respells: false,
            look_alike: false,
        })
    }

    fn follow(&self, path: &Path, end: End) -> Option<PathBuf> {
        if os::is_known_real(path) {
            return Some(path.to_owned());
        }
        let may_look_at = |name: &Path, _: &Path| {
            let shared = |asked| {
                self.task
                    .scope
                    .folders
                    .iter()
                    .any(|folder| share(&folder.path).as_ref() == Some(&asked))
            };
            share(name).is_none_or(shared)
        };
        if let (End::Link, Some(parent), Some(name)) = (end, path.parent(), path.file_name()) {
            let entry = links::follow(parent, may_look_at)?.join(name);
            if entry.is_symlink() {
                // Windows gives the long name only of what a link leads to.
                let is_alias = cfg!(windows) && windows::may_be_short_name(&name.to_string_lossy());
                return (!is_alias).then_some(entry);
            }
            return links::follow(&entry, may_look_at);
        }
        links::follow(path, may_look_at)
    }

    fn existing(&self, path: &str, end: End) -> Result<Place, ActionError> {
        let place = self.locate(self.absolute(path)?, end)?;
        let unmistakable = place
            .real
            .as_os_str()
            .as_encoded_bytes()
            .iter()
            .all(u8::is_ascii_graphic);
        if unmistakable || !matches!(look_at(&place.real), Ok(None)) {
            return Ok(place);
        }
        match self.look_alike(&place.real)? {
            Some(found) => Ok(Place {
                look_alike: true,
                ..self.locate(found, end)?
            }),
            None => Ok(place),
        }
    }

    /// The one path that reads the same as a missing one. Models cannot see, and so do not repeat,
    /// the narrow space in a macOS screenshot's name or the way an accent is composed.
    fn look_alike(&self, missing: &Path) -> Result<Option<PathBuf>, ActionError> {
        let Some(folder) = self.folder_of(missing) else {
            return Ok(None);
        };
        let mut found = folder.path.clone();
        for name in missing.components().skip(folder.path.components().count()) {
            let name = name.as_os_str();
            match &self.named_like(&found, name)[..] {
                [] => return Ok(None),
                [only] => found.push(only),
                several if several.iter().any(|exact| exact == name) => found.push(name),
                several => {
                    let spelled = several
                        .iter()
                        .map(|name| format!("\"{}\"", name.to_string_lossy().escape_default()));
                    return Err(ErrorCode::FsNotFound.because(format!(
                        "`{}` does not exist, and several names look like it: {}. Give one of them exactly.",
                        missing.display(),
                        spelled.collect::<Vec<_>>().join(", ")
                    )));
                }
            }
        }
        Ok(Some(found))
    }

    fn named_like(&self, folder: &Path, name: &OsStr) -> Vec<OsString> {
        let mut looks = self.looks.borrow_mut();
        let by_look = looks.entry(folder.to_owned()).or_insert_with(|| {
            let mut by_look = NamesByLook::new();
            for (name, _) in Handle::open(folder)
                .and_then(|open| open.entries())
                .unwrap_or_default()
            {
                if !self.closed.covers(&folder.join(&name)) {
                    by_look.entry(names::look(&name)).or_default().push(name);
                }
            }
            by_look
        });
        by_look.get(&names::look(name)).cloned().unwrap_or_default()
    }
}

fn share(path: &Path) -> Option<String> {
    cfg!(windows).then(|| windows::share(&path.to_string_lossy()))?
}

/// Names are compared exactly, as the disk spells them. Only a host and share have no one spelling.
fn lies_in(real: &Path, folder: &Path) -> bool {
    fn below_share(path: &Path) -> &Path {
        let mut parts = path.components();
        parts.next();
        parts.as_path()
    }
    match share(folder) {
        None => real.starts_with(folder),
        shared => share(real) == shared && below_share(real).starts_with(below_share(folder)),
    }
}

fn denied(path: &Path, why: &str) -> ActionError {
    ErrorCode::RootDenied.because(format!("`{}` {why}", path.display()))
}
