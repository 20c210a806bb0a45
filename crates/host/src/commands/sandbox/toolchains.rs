//! The installed tools that contained commands may read. Only named parts: the folders around
//! them also hold credentials.

use std::path::{Path, PathBuf};

use crate::commands::{environment::TOOL_PLACES, login, user_path};

const IN_HOME: &[&str] = &[
    ".gitconfig",
    ".gitconfig.local",
    ".gitignore",
    ".gitignore_global",
    ".tool-versions",
    ".rustup",
    ".nvm/versions",
    ".volta",
    ".fnm",
    ".nodenv",
    ".pyenv",
    ".rbenv",
    ".rvm",
    ".asdf",
    ".sdkman/candidates",
    ".ghcup",
    ".local/lib",
    ".local/pipx",
    "Library/Python",
];
const IN_CONFIG: &[&str] = &[
    "git/config",
    "git/ignore",
    "git/attributes",
    "mise/config.toml",
];
const IN_DATA: &[&str] = &[
    "fnm",
    "gem/ruby",
    "mise",
    "pipx",
    "pnpm",
    "uv/python",
    "uv/tools",
];
const IN_CARGO: &[&str] = &["bin", "registry", "git", "config.toml"];
/// Beside a `bin` folder on the PATH.
const IN_PREFIX: &[&str] = &["lib", "lib64", "libexec", "include", "pyvenv.cfg"];

fn named_or(variable: &str, default: PathBuf) -> PathBuf {
    let named = login::variable(variable).map(PathBuf::from);
    named.filter(|path| path.is_absolute()).unwrap_or(default)
}

pub fn cargo_home(home: &Path) -> PathBuf {
    named_or("CARGO_HOME", home.join(".cargo"))
}

pub fn go_modules(home: &Path) -> PathBuf {
    named_or(
        "GOMODCACHE",
        named_or("GOPATH", home.join("go")).join("pkg/mod"),
    )
}

/// Those that exist.
pub fn installed(home: &Path) -> Vec<PathBuf> {
    let groups = [
        (home.to_owned(), IN_HOME),
        (named_or("XDG_CONFIG_HOME", home.join(".config")), IN_CONFIG),
        (
            named_or("XDG_DATA_HOME", home.join(".local/share")),
            IN_DATA,
        ),
        (cargo_home(home), IN_CARGO),
    ];
    let bins = user_path().iter().filter(|folder| folder.ends_with("bin"));
    let prefixes = bins.filter_map(|bin| bin.parent());
    let prefixes = prefixes.filter(|prefix| !home.starts_with(prefix));
    let beside = prefixes.flat_map(|prefix| IN_PREFIX.iter().map(|name| prefix.join(name)));
    // A prefix can be in a project, where an agent may once have left a link to anywhere.
    let stays_beside =
        |place: &PathBuf| place.read_link().map_or(true, |to| to.as_os_str() == "lib");

    let mut places = user_path().to_vec();
    places.extend(beside.filter(stays_beside));
    for (folder, names) in groups {
        places.extend(names.iter().map(|name| folder.join(name)));
    }
    places.push(go_modules(home));
    let named = TOOL_PLACES.iter().filter_map(|name| login::variable(name));
    places.extend(named.map(PathBuf::from));
    places.retain(|place| place.is_absolute() && place.exists());
    places.sort();
    places.dedup();
    places
}
