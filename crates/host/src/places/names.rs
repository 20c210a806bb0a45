//! Which spellings of a path may name the same place.

use std::{
    ffi::OsStr,
    path::{Component, Path},
};

use unicode_normalization::UnicodeNormalization;

/// A path with everything removed that some file system ignores: case, composition, invisible
/// characters and trailing dots. It ends in `/`, so a prefix of it is an ancestor.
///
/// Folding too much is harmless where a key is used to refuse. It is never used to allow.
pub fn key(path: &Path) -> String {
    let mut key = String::with_capacity(path.as_os_str().len() + 2);
    key.push('/');
    for part in path.components().filter(|part| *part != Component::RootDir) {
        push_folded(&mut key, &part.as_os_str().to_string_lossy());
        key.push('/');
    }
    // macOS shows the user's folders a second time on its data volume.
    match key.strip_prefix("/system/volumes/data/") {
        Some(rest) => format!("/{rest}"),
        None => key,
    }
}

/// A name as a reader sees it, with every kind of space alike and accents composed.
pub fn look(name: &OsStr) -> String {
    let plain = |c: char| if c.is_whitespace() { ' ' } else { c };
    name.to_string_lossy().nfc().map(plain).collect()
}

/// `key` ends in `/`.
fn push_folded(key: &mut String, name: &str) {
    if name.is_ascii() {
        let start = key.len();
        key.push_str(name);
        key[start..].make_ascii_lowercase();
    } else {
        let ignored_by_hfs = |c: &char| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
        // Down, up and down again joins `ẞ`, `ß` and `ss`, and `ſ` and `s`.
        let visible = name.nfkd().filter(|c| !ignored_by_hfs(c));
        let upper = visible
            .flat_map(char::to_lowercase)
            .flat_map(char::to_uppercase);
        key.extend(upper.flat_map(char::to_lowercase));
    }
    key.truncate(key.trim_end_matches(['.', ' ']).len());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_that_some_disk_treats_alike_share_a_key() {
        for spelling in [
            "/Users/zo\u{eb}/.ssh",
            "/users/ZOE\u{308}/.SSH",
            "/Users/zo\u{eb}/.ssh. ",
            "/Users/zo\u{eb}/.\u{17f}sh",
            "/Users/zo\u{eb}/.\u{df}h",
            "/Users/zo\u{eb}/.s\u{200c}sh",
            "/System/Volumes/Data/Users/zo\u{eb}/.ssh",
        ] {
            assert_eq!(
                key(Path::new(spelling)),
                "/users/zoe\u{308}/.ssh/",
                "{spelling}"
            );
        }
    }
}
