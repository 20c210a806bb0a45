//! Actions of the `fs_read` capability.

use std::{fmt::Display, ops::RangeInclusive, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Action, ActionError, Capability, Effect, ErrorCode};

pub const DEFAULT_BYTES: usize = 64 << 10;
pub const MOST_BYTES: usize = 4 << 20;
pub const DEFAULT_ENTRIES: usize = 500;
pub const MOST_ENTRIES: usize = 20_000;
const LONGEST_TEXT: usize = 4096;

/// Reads a page of a file as text, in any encoding. PDF, Word and Excel files come back as text,
/// pictures as pictures. Paths are absolute, start with ~/, or are relative to your only folder.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReadFile {
    pub path: String,
    /// First line, from 1. -20 is the last 20 lines.
    pub offset: Option<i64>,
    /// Most lines.
    pub limit: Option<usize>,
    /// Start at this byte instead of a line.
    pub byte_offset: Option<u64>,
    /// Default 65536, at most 4194304.
    pub max_bytes: Option<usize>,
    /// Overrides detection: a label such as big5, or base64 for raw bytes.
    pub encoding: Option<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileContent {
    #[serde(flatten)]
    pub page: Option<Page>,
    #[serde(flatten)]
    pub picture: Option<Picture>,
    /// Of the whole file, in bytes.
    pub size: u64,
    /// Pass it as `ifVersion` to change the file only if nobody else has.
    pub version: String,
    /// The real name, where the one given only looks like it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolved_path: Option<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    pub content: String,
    pub encoding: String,
    /// The file starts with a byte-order mark, which `content` leaves out.
    #[serde(default, skip_serializing_if = "is_false")]
    pub bom: bool,
    /// Some bytes are not valid in this encoding and show as U+FFFD.
    #[serde(default, skip_serializing_if = "is_false")]
    pub lossy: bool,
    /// The format that the text was extracted from. Offsets count in that text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extracted_from: Option<String>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub truncated: bool,
    /// The `offset` of the rest, where it starts on a known line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<u64>,
    /// The `byteOffset` of the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_byte_offset: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Picture {
    /// Base64. A very large picture is scaled down.
    pub image: String,
    pub mime_type: String,
    pub width: u32,
    pub height: u32,
}

impl Action for ReadFile {
    const NAME: &str = "fs.read_file";
    const TITLE: &str = "Read file";
    const CAPABILITY: Capability = Capability::FsRead;
    const DEADLINE: Duration = Duration::from_secs(30);
    const EFFECT: Effect = Effect::Reads;
    const UNTRUSTED: bool = true;
    type Output = FileContent;

    fn subject(&self) -> String {
        self.path.clone()
    }

    fn validate(&self) -> Result<(), ActionError> {
        check_text("path", &self.path)?;
        check_range("limit", self.limit, 1..=usize::MAX)?;
        check_range("maxBytes", self.max_bytes, 1..=MOST_BYTES)?;
        match (self.offset, self.byte_offset) {
            (Some(0), _) => Err(invalid("`offset` counts lines from 1")),
            (Some(_), Some(_)) => Err(invalid("Give `offset` or `byteOffset`, not both")),
            _ => Ok(()),
        }
    }
}

/// Lists a folder, sorted by name. Links are shown, not followed.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ListDir {
    pub path: String,
    /// Levels to list. Default 1.
    pub depth: Option<usize>,
    /// With depth, also open .git and the folders that .gitignore excludes.
    #[serde(default)]
    pub include_ignored: bool,
    /// Entries to skip.
    pub offset: Option<usize>,
    /// Default 500, at most 20000.
    pub limit: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    File,
    Directory,
    Symlink,
    Other,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Entry {
    /// Relative to the folder listed.
    pub name: String,
    pub kind: Kind,
    /// In bytes; 0 for anything but a file.
    pub size: u64,
    /// RFC 3339, in UTC.
    pub modified: String,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    pub entries: Vec<Entry>,
    #[serde(flatten)]
    pub coverage: Coverage,
    /// The `offset` of the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<usize>,
}

/// What an answer about a whole folder leaves out.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Coverage {
    #[serde(default, skip_serializing_if = "is_false")]
    pub truncated: bool,
    /// How to get the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// Up to 20 of the files and folders that could not be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unreadable: Vec<String>,
    /// The real name, where the one given only looks like it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolved_path: Option<String>,
}

impl Action for ListDir {
    const NAME: &str = "fs.list_dir";
    const TITLE: &str = "List folder";
    const CAPABILITY: Capability = Capability::FsRead;
    const DEADLINE: Duration = Duration::from_secs(30);
    const EFFECT: Effect = Effect::Reads;
    const UNTRUSTED: bool = true;
    type Output = Listing;

    fn subject(&self) -> String {
        self.path.clone()
    }

    fn validate(&self) -> Result<(), ActionError> {
        check_text("path", &self.path)?;
        check_range("depth", self.depth, 1..=100)?;
        check_range("limit", self.limit, 1..=MOST_ENTRIES)
    }
}

/// Gives the kind, size, date and version of a file or folder. A link is followed.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Stat {
    pub path: String,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub kind: Kind,
    pub size: u64,
    /// RFC 3339, in UTC.
    pub modified: String,
    pub version: String,
    /// The real name, where the one given only looks like it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolved_path: Option<String>,
}

impl Action for Stat {
    const NAME: &str = "fs.stat";
    const TITLE: &str = "Check file";
    const CAPABILITY: Capability = Capability::FsRead;
    const DEADLINE: Duration = Duration::from_secs(10);
    const EFFECT: Effect = Effect::Reads;
    const UNTRUSTED: bool = true;
    type Output = Status;

    fn subject(&self) -> String {
        self.path.clone()
    }

    fn validate(&self) -> Result<(), ActionError> {
        check_text("path", &self.path)
    }
}

/// Finds files and folders by name, under a folder.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Find {
    pub path: String,
    /// *.rs matches names at any depth; src/**/*.rs matches from path. In lower case, it ignores case.
    pub glob: String,
    /// Also look in .git and at what .gitignore excludes.
    #[serde(default)]
    pub include_ignored: bool,
    /// Default 500, at most 20000.
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Found {
    /// Absolute and sorted.
    pub paths: Vec<String>,
    #[serde(flatten)]
    pub coverage: Coverage,
}

impl Action for Find {
    const NAME: &str = "fs.find";
    const TITLE: &str = "Find files";
    const CAPABILITY: Capability = Capability::FsRead;
    const DEADLINE: Duration = Duration::from_secs(45);
    const EFFECT: Effect = Effect::Reads;
    const UNTRUSTED: bool = true;
    type Output = Found;

    fn subject(&self) -> String {
        format!("{} in {}", self.glob, self.path)
    }

    fn validate(&self) -> Result<(), ActionError> {
        check_text("path", &self.path)?;
        check_text("glob", &self.glob)?;
        check_range("limit", self.limit, 1..=MOST_ENTRIES)
    }
}

/// Finds lines of text in a file, or in all text files under a folder.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Search {
    pub path: String,
    /// Literal text, unless regex is set.
    pub query: String,
    #[serde(default)]
    pub regex: bool,
    #[serde(default)]
    pub ignore_case: bool,
    /// Only files that match, such as *.rs.
    pub glob: Option<String>,
    /// Lines to show around each match, at most 20.
    pub context: Option<usize>,
    /// Also look in .git and at what .gitignore excludes.
    #[serde(default)]
    pub include_ignored: bool,
    /// Default 500, at most 20000.
    pub limit: Option<usize>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Match {
    pub path: String,
    pub line: u64,
    pub text: String,
    /// `text` is only the part of a long line around the match. Read the line for the rest.
    #[serde(default, skip_serializing_if = "is_false")]
    pub truncated: bool,
    /// Context. No line is shown twice.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Matches {
    /// Sorted by path and line.
    pub matches: Vec<Match>,
    #[serde(flatten)]
    pub coverage: Coverage,
}

impl Action for Search {
    const NAME: &str = "fs.search";
    const TITLE: &str = "Search files";
    const CAPABILITY: Capability = Capability::FsRead;
    const DEADLINE: Duration = Duration::from_secs(45);
    const EFFECT: Effect = Effect::Reads;
    const UNTRUSTED: bool = true;
    type Output = Matches;

    fn subject(&self) -> String {
        format!("\"{}\" in {}", self.query, self.path)
    }

    fn validate(&self) -> Result<(), ActionError> {
        check_text("path", &self.path)?;
        check_text("query", &self.query)?;
        if self.query.contains('\n') {
            return Err(invalid(
                "`query` is matched against one line at a time, so it cannot hold a line break",
            ));
        }
        self.glob
            .iter()
            .try_for_each(|glob| check_text("glob", glob))?;
        check_range("context", self.context, 0..=20)?;
        check_range("limit", self.limit, 1..=MOST_ENTRIES)
    }
}

/// Reports changes to a file or under a folder. Call once for a cursor, then pass the latest
/// cursor to get every change since.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Watch {
    pub path: String,
    pub cursor: Option<String>,
    /// Wait this long for a change. Default 0, at most 45000.
    pub wait_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Created,
    Modified,
    Removed,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Change {
    pub path: String,
    /// A rename is `removed` and `created`.
    pub kind: ChangeKind,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Changes {
    pub changes: Vec<Change>,
    pub cursor: String,
    /// Changes since the cursor given were lost, as after a restart. Look at the files again.
    #[serde(default, skip_serializing_if = "is_false")]
    pub missed: bool,
    /// More changes wait at `cursor`.
    #[serde(default, skip_serializing_if = "is_false")]
    pub truncated: bool,
}

impl Action for Watch {
    const NAME: &str = "fs.watch";
    const TITLE: &str = "Watch files";
    const CAPABILITY: Capability = Capability::FsRead;
    const DEADLINE: Duration = Duration::from_secs(50);
    const EFFECT: Effect = Effect::Reads;
    const UNTRUSTED: bool = true;
    type Output = Changes;

    fn subject(&self) -> String {
        self.path.clone()
    }

    fn validate(&self) -> Result<(), ActionError> {
        check_text("path", &self.path)?;
        check_range("waitMs", self.wait_ms, 0..=45_000)
    }
}

pub(super) fn is_false(flag: &bool) -> bool {
    !flag
}

pub(super) fn invalid(cause: impl Display) -> ActionError {
    ErrorCode::InvalidArguments.because(format!("{cause}. Correct it and call again."))
}

/// A path, glob or query.
pub(super) fn check_text(name: &str, text: &str) -> Result<(), ActionError> {
    if text.is_empty() || text.len() > LONGEST_TEXT || text.contains('\0') {
        return Err(invalid(format!(
            "`{name}` must be 1 to {LONGEST_TEXT} bytes long, with no NUL character"
        )));
    }
    Ok(())
}

pub(super) fn check_range<T: PartialOrd + Display>(
    name: &str,
    value: Option<T>,
    range: RangeInclusive<T>,
) -> Result<(), ActionError> {
    match value {
        Some(value) if value < *range.start() => Err(invalid(format!(
            "`{name}` must be at least {}",
            range.start()
        ))),
        Some(value) if value > *range.end() => {
            Err(invalid(format!("`{name}` must be at most {}", range.end())))
        }
        _ => Ok(()),
    }
}

#[macro_export]
#[doc(hidden)]
macro_rules! fs_read_actions {
    ($then:ident) => {{
        use $crate::actions::fs_read::*;
        $then!(ReadFile, ListDir, Stat, Find, Search, Watch)
    }};
}
