//! Places that stay protected even inside a shared folder.

pub(crate) mod bulk;
pub(crate) mod git;
pub(crate) mod links;
mod lists;
pub(crate) mod names;
pub(crate) mod windows;

use std::{
    env,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

pub use lists::AUTO_RUN;
use parking_lot::Mutex;

use crate::{HostConfig, commands::user_path};

/// Links are resolved again after this long. No agent can change one, so only the user's own
/// rearranging is ever missed, and only briefly.
const FRESH: Duration = Duration::from_secs(2);

const THIS_SYSTEM: lists::List = if cfg!(windows) {
    lists::WINDOWS
} else if cfg!(target_os = "macos") {
    lists::MACOS
} else {
    lists::LINUX
};

type Cache = Mutex<Option<(Instant, Arc<PlaceSet>)>>;

pub struct Places {
    home: PathBuf,
    own: Vec<PathBuf>,
    programs: Vec<PathBuf>,
    variable: fn(&str) -> Option<OsString>,
    closed: Cache,
    never_writable: Cache,
}

impl Places {
    pub(crate) fn new(config: &HostConfig) -> io::Result<Self> {
        let folders = directories::BaseDirs::new()
            .ok_or_else(|| io::Error::other("this user has no home folder"))?;
        let mut own = config.own_places.clone();
        own.push(config.data_dir.clone());
        Ok(Self {
            programs: own_programs(),
            variable: |name| env::var_os(name),
            ..Self::of(folders.home_dir().to_owned(), own)
        })
    }

    /// The default places in this home folder, whatever the environment says, and Deskhand's `own`.
    pub fn of(home: PathBuf, own: Vec<PathBuf>) -> Self {
        Self {
            home,
            own,
            programs: Vec::new(),
            variable: |_| None,
            closed: Cache::default(),
            never_writable: Cache::default(),
        }
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// What is neither read nor written.
    pub fn closed(&self) -> Arc<PlaceSet> {
        cached(&self.closed, || {
            let mut places = self.expand(lists::EVERYWHERE.closed, THIS_SYSTEM.closed);
            places.extend(
                self.own
                    .iter()
                    .filter_map(|own| std::path::absolute(own).ok()),
            );
            PlaceSet::of(with_linked_files(places))
        })
    }

    /// What may be read but is never written. The first call waits for the user's PATH.
    pub fn never_writable(&self) -> Arc<PlaceSet> {
        cached(&self.never_writable, || {
            let listed = self.expand(lists::EVERYWHERE.never_writable, THIS_SYSTEM.never_writable);
            let mut places = with_linked_files(listed);
            places.extend_from_slice(user_path());
            places.extend_from_slice(&self.programs);
            PlaceSet::of(places)
        })
    }

    /// Checks a folder the user wants to share and returns its real path. Refuses, in a sentence,
    /// one that is missing, is not a folder, or lies inside a closed place.
    pub fn shareable(&self, folder: &Path) -> Result<PathBuf, String> {
        let shown = folder.display();
        let real = folder.canonicalize().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => format!("{shown} does not exist."),
            _ => format!("{shown} cannot be opened: {error}."),
        })?;
        let real = links::plain(real);
        if !real.is_dir() {
            Err(format!(
                "{shown} is not a folder. Share the folder it is in."
            ))
        } else if real.to_str().is_none() {
            Err(format!(
                "The name of {shown} is not valid Unicode. Rename it first."
            ))
        } else if self.closed().covers(&real) {
            Err(format!(
                "{shown} is a protected place: it holds credentials or Deskhand's own state."
            ))
        } else {
            Ok(real)
        }
    }

    /// The folder of the user's application data, by the XDG rules.
    #[cfg(target_os = "linux")]
    pub(crate) fn data_home(&self) -> PathBuf {
        self.bases("$XDG_DATA_HOME").pop().unwrap_or_default()
    }

    fn expand(&self, common: &[&str], particular: &[&str]) -> Vec<PathBuf> {
        let mut places = Vec::new();
        for name in common.iter().chain(particular) {
            let (base, rest) = name.split_once('/').unwrap_or((name, ""));
            for mut place in self.bases(base) {
                place.extend(Path::new(rest));
                places.push(place);
            }
        }
        places
    }

    fn bases(&self, base: &str) -> Vec<PathBuf> {
        let Some(variable) = base.strip_prefix('$') else {
            return vec![if base == "~" {
                self.home.clone()
            } else {
                "/".into()
            }];
        };
        let default = lists::DEFAULTS.iter().find(|(name, _)| *name == variable);
        let default = default.map(|(_, folder)| self.home.join(folder));
        let set = (self.variable)(variable).map(PathBuf::from);
        default
            .into_iter()
            .chain(set.filter(|set| set.is_absolute()))
            .collect()
    }
}

/// Deskhand's own programs, which clients and the desktop start by path, wherever they lie.
fn own_programs() -> Vec<PathBuf> {
    let running = env::current_exe().ok();
    let beside = running.iter().flat_map(|running| {
        let named = |name| running.with_file_name(format!("{name}{}", env::consts::EXE_SUFFIX));
        ["deskhand", "deskhand-app"].map(named)
    });
    let all = beside.chain(running.clone());
    all.filter(|program| program.is_file()).collect()
}

fn cached(cache: &Cache, build: impl FnOnce() -> PlaceSet) -> Arc<PlaceSet> {
    let mut cache = cache.lock();
    match &*cache {
        Some((built, set)) if built.elapsed() < FRESH => set.clone(),
        _ => {
            let set = Arc::new(build());
            cache.insert((Instant::now(), set)).1.clone()
        }
    }
}

/// Dotfile managers link single files: `.ssh/config` may really live in `dotfiles/ssh`.
fn with_linked_files(mut places: Vec<PathBuf>) -> Vec<PathBuf> {
    let below_root = places.iter().filter(|place| place.components().count() > 2);
    let entries = below_root.flat_map(fs::read_dir).flatten().flatten();
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    let files: Vec<_> = links
        .map(|link| link.path())
        .filter(|link| link.is_file())
        .collect();
    places.extend(files);
    places
}

/// Protected places, whether or not they exist. Comparisons ignore case and composition.
#[derive(Debug, Default)]
pub struct PlaceSet {
    real: Vec<PathBuf>,
    links: Vec<PathBuf>,
    keys: Vec<String>,
}

impl PlaceSet {
    fn of(places: Vec<PathBuf>) -> Self {
        let (mut set, mut tracer) = (Self::default(), links::Tracer::default());
        for place in places {
            let mut spellings = vec![place.clone()];
            let real = tracer.follow(&place, |link, rest| {
                set.links.push(link.to_owned());
                spellings.push(link.join(rest));
                true
            });
            spellings.extend(real.clone());
            set.keys
                .extend(spellings.iter().map(|path| names::key(path)));
            set.real.extend(real);
        }
        for paths in [&mut set.real, &mut set.links] {
            paths.sort();
            paths.dedup();
        }
        set.keys.sort();
        set.keys.dedup();
        set
    }

    /// Where the places really are: sorted, with no link in them. Many do not exist.
    pub fn paths(&self) -> &[PathBuf] {
        &self.real
    }

    /// The links that lead to the places, sorted. Replacing one would move a place.
    pub fn links(&self) -> &[PathBuf] {
        &self.links
    }

    /// Whether `path` is one of the places or lies inside one.
    pub fn covers(&self, path: &Path) -> bool {
        if self.keys.is_empty() {
            return false;
        }
        let key = names::key(path);
        let mut ancestors = key.match_indices('/').map(|(end, _)| &key[..=end]);
        ancestors.any(|it| self.keys.binary_search_by_key(&it, String::as_str).is_ok())
    }

    /// Only the places under `folder`, which makes a walk through it cheap to check.
    pub(crate) fn under(&self, folder: &Path) -> Self {
        let key = names::key(folder);
        let keys = self.keys.iter().filter(|place| place.starts_with(&key));
        Self {
            keys: keys.cloned().collect(),
            ..Self::default()
        }
    }

    /// Whether `path` is one of the places or a parent of one.
    pub fn lies_under(&self, path: &Path) -> bool {
        let key = names::key(path);
        self.keys.iter().any(|place| place.starts_with(&key))
    }
}

/// Whether other tools run what is written at `path`.
pub fn runs_by_itself(path: &Path) -> bool {
    let key = names::key(path);
    // Submodules and worktrees keep their own hooks and settings deeper inside `.git`, and a file
    // named `.git` points to all of them.
    let in_git = key.split_once("/.git/").is_some_and(|(_, inside)| {
        let mut names = inside.split_terminator('/');
        inside.is_empty() || names.any(|name| GIT_SETTINGS.contains(&name))
    });
    static KEYS: LazyLock<Vec<String>> = LazyLock::new(|| {
        AUTO_RUN
            .iter()
            .map(|name| names::key(Path::new(name)))
            .collect()
    });
    in_git || KEYS.iter().any(|name| key.contains(name)) || is_of_bare_repository(path, &key)
}

pub(crate) const GIT_SETTINGS: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];

/// Git takes any folder with a `HEAD` for a repository, whatever its name, and obeys its settings.
fn is_of_bare_repository(path: &Path, key: &str) -> bool {
    if key.contains("/.git/") {
        return false;
    }
    let is_head = key.ends_with("/head/") && (!cfg!(target_os = "linux") || path.ends_with("HEAD"));
    let mut upwards = key.rsplit_terminator('/').zip(path.ancestors());
    is_head
        || upwards.any(|(name, place)| {
            let head = || place.with_file_name("HEAD").symlink_metadata();
            GIT_SETTINGS.contains(&name) && head().is_ok_and(|head| !head.is_dir())
        })
}

/// Whether this folder is a tool's own, from which it takes settings as soon as they change.
pub fn is_tool_folder(folder: &Path) -> bool {
    lists::TOOL_FOLDERS
        .iter()
        .any(|name| folder.ends_with(name))
}

/// Whether a whole folder or a link put at `path` could bring such a file with it.
pub fn may_hold_auto_run(path: &Path) -> bool {
    let key = names::key(path);
    let mut parents = AUTO_RUN.iter().filter_map(|name| name.split_once('/'));
    key.contains("/.git/") || parents.any(|(parent, _)| key.ends_with(&format!("/{parent}/")))
}
