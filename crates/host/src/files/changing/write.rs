use std::{
    borrow::Cow,
    fs::File,
    io::{self, Write},
    path::Path,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use cap_fs_ext::MetadataExt;
use cap_std::fs::{Metadata, OpenOptions};
use deskhand_protocol::{
    ActionError, Capability, ConcernKind, ErrorCode, Fact, Preview,
    actions::fs_write::{WriteFile, Written},
};

use super::{carry_out, diff::Diff};
use crate::{
    Perform, Task,
    files::{
        encoding::{Form, HEAD, Label},
        failure::{At, refuse},
        handle::{Spot, if_present, read_at, version},
        locate::{Bounds, Place},
        os, tree,
        undo::{Before, Change, Content, Keeping, MOST_KEPT, Step, date, put},
    },
};

impl Perform for WriteFile {
    const PLANS_AHEAD: bool = true;

    fn perform(&self, task: &Task) -> Result<Written, ActionError> {
        // Undoing an append goes by the length that was planned, so no wait may come after that.
        if self.append {
            task.wait_for_record()?;
        }
        let bounds = Bounds::of(task);
        let place = bounds.writable(&self.path)?;
        let path = &place.real;
        let _turn = task.host.files.locks.hold(task, [&**path])?;
        let Plan {
            old,
            content,
            form,
            preview,
        } = plan(self, task, &place)?;
        let stat = carry_out(task, preview, || {
            Change::run(task, |change| match old {
                Some(old) if self.append && old.stat.nlink() <= 1 => append(change, &old, &content),
                // Another name of the file may lie outside the folders, so it is never written in place.
                Some(old) if self.append => {
                    let whole = [&old.bytes, &*content].concat();
                    replace(task, change, path, Some(old), &whole)
                }
                Some(old) => replace(task, change, path, Some(old), &content),
                None => {
                    change.make_parents(&bounds, path)?;
                    replace(task, change, path, None, &content)
                }
            })
        })?;
        let encoding = form.filter(|_| may_read(task)).map(Form::name);
        Ok(Written {
            size: stat.len(),
            version: version(&stat),
            encoding,
        })
    }

    fn preview(&self, task: &Task) -> Result<Preview, ActionError> {
        Ok(plan(self, task, &Bounds::of(task).writable(&self.path)?)?.preview)
    }
}

pub fn may_read(task: &Task) -> bool {
    task.scope.allowed.contains(Capability::FsRead)
}

/// A file that is about to change.
pub struct Existing {
    spot: Spot,
    file: File,
    stat: Metadata,
    /// All of it, or only its start.
    pub bytes: Vec<u8>,
}

impl Existing {
    pub fn open(
        path: &Path,
        if_version: Option<&str>,
        needs_all: impl Fn(&Metadata) -> bool,
    ) -> io::Result<Self> {
        let spot = Spot::at(path)?;
        let (mut file, stat) = spot.open()?;
        if if_version.is_some_and(|expected| expected != version(&stat)) {
            return Err(changed());
        }
        if !os::may_write(&spot, &stat) {
            return Err(refuse(
                ErrorCode::FsFailed,
                "is marked read-only. Ask the user to make it writable.",
            ));
        }
        let length = if needs_all(&stat) && stat.len() <= MOST_KEPT {
            stat.len()
        } else {
            stat.len().min(HEAD)
        };
        let bytes = read_at(&mut file, 0, length)?;
        if (bytes.len() as u64) < length {
            return Err(changed());
        }
        Ok(Self {
            spot,
            file,
            stat,
            bytes,
        })
    }

    pub fn is_whole(&self) -> bool {
        self.bytes.len() as u64 == self.stat.len()
    }
}

fn changed() -> io::Error {
    refuse(
        ErrorCode::FsConflict,
        "has changed since it was read, so it was left alone. Read it again.",
    )
}

struct Plan<'a> {
    old: Option<Existing>,
    content: Cow<'a, [u8]>,
    /// `None` for raw bytes.
    form: Option<Form>,
    preview: Preview,
}

fn plan<'a>(action: &'a WriteFile, task: &Task, place: &Place) -> Result<Plan<'a>, ActionError> {
    let (path, label) = (&place.real, Label::parse(action.encoding.as_deref())?);
    let needs_all = |stat: &Metadata| !action.append || stat.nlink() > 1;
    let old = if_present(Existing::open(
        path,
        action.if_version.as_deref(),
        needs_all,
    ))
    .at(path)?;
    if old.is_none() && action.if_version.is_some() {
        return Err(refuse(
            ErrorCode::FsConflict,
            "has been moved or deleted since it was read. Leave out `ifVersion` to create it.",
        ))
        .at(path);
    }
    let too_large = old
        .as_ref()
        .is_some_and(|old| needs_all(&old.stat) && !old.is_whole());
    if too_large && action.append {
        return Err(refuse(
            ErrorCode::FsUnsupported,
            "has several hard links and is too large to separate from them. Append with a command.",
        ))
        .at(path);
    }

    let filled = old.as_ref().filter(|old| old.stat.len() > 0);
    let old_form = filled.and_then(|old| Form::of(&old.bytes, old.is_whole(), Label::Detect));
    let continues = action.append && filled.is_some();
    let (content, form) = match label {
        Label::Base64 => (from_base64(&action.content)?.into(), None),
        _ => {
            let (form, content) = encode(action, label, old_form, continues);
            let content = content.map_err(|missing| match may_read(task) || label != Label::Detect {
                true => form.lacks(missing),
                false => ErrorCode::FsUnsupported.because("This text cannot be added in the file's encoding, so nothing was changed. Use only ASCII, or give an `encoding`."),
            })?;
            (content, Some(form))
        }
    };

    let old_text = match (filled, old_form) {
        (Some(old), Some(form)) if !action.append && !too_large => form.decode(&old.bytes),
        _ => "".into(),
    };
    // Whoever approves must see what is written, however it was sent.
    let new_text = match form {
        Some(_) => Some(action.content.as_str().into()),
        None if place.concern().is_some() => Some(String::from_utf8_lossy(&content)),
        None => Form::of(&content, true, Label::Detect).map(|form| form.decode(&content)),
    };
    let verb = match (&old, action.append) {
        (None, _) => "Create",
        (Some(_), true) => "Append to",
        (Some(_), false) => "Replace",
    };
    let unkept = too_large.then(|| {
        ConcernKind::TooLargeToUndo.because(format!(
            "{} is larger than {} MiB, too large to keep a copy of, so this cannot be undone.",
            path.display(),
            MOST_KEPT >> 20
        ))
    });
    let preview = Preview {
        facts: vec![
            Fact::new(verb, path.display()),
            Fact::new("Size", format!("{} bytes", content.len())),
        ],
        diff: new_text.and_then(|new| Diff::between(&old_text, &new).to_show()),
        concern: [place.concern(), unkept]
            .into_iter()
            .flatten()
            .reduce(|a, b| ConcernKind::AutoRunAndTooLargeToUndo.because(format!("{a} {b}"))),
    };
    Ok(Plan {
        old,
        content,
        form,
        preview,
    })
}

fn from_base64(content: &str) -> Result<Vec<u8>, ActionError> {
    let unwrapped: Vec<_> = content
        .bytes()
        .filter(|byte| !byte.is_ascii_whitespace())
        .collect();
    BASE64_STANDARD.decode(unwrapped).map_err(|error| {
        ErrorCode::InvalidArguments.because(format!(
            "`content` is not base64: {error} Correct it, or leave out `encoding` for text."
        ))
    })
}

/// The file keeps its form unless the call names another, or new content needs more than it has.
fn encode(
    action: &WriteFile,
    label: Label,
    old: Option<Form>,
    continues: bool,
) -> (Form, Result<Cow<'_, [u8]>, char>) {
    let marked = action
        .content
        .strip_prefix('\u{feff}')
        .filter(|_| !continues);
    let text = marked.unwrap_or(&action.content);
    let mut form = match (label, old) {
        (Label::Text(encoding), _) if old.is_none_or(|old| old.encoding != encoding) => {
            let unmarked = Form {
                encoding,
                bom: false,
            };
            // Without its mark, UTF-16 cannot be told from binary data.
            Form {
                bom: unmarked.is_utf16(),
                ..unmarked
            }
        }
        _ => old.unwrap_or(Form::PLAIN),
    };
    let bytes = match form.encode(text) {
        Ok(bytes) => bytes,
        Err(_) if label == Label::Detect && !continues => {
            form = Form::PLAIN;
            text.as_bytes().into()
        }
        Err(missing) => return (form, Err(missing)),
    };
    form.bom = !continues && action.bom.unwrap_or(form.bom || marked.is_some());
    match form.mark() {
        [] => (form, Ok(bytes)),
        mark => (form, Ok([mark, &bytes].concat().into())),
    }
}

/// Gives the file at `path` new content, keeping the old for undo.
pub fn replace(
    task: &Task,
    change: &mut Change,
    path: &Path,
    old: Option<Existing>,
    content: &[u8],
) -> Result<Metadata, ActionError> {
    let before = match &old {
        None => Before::Nothing,
        Some(old) if old.is_whole() => Before::Kept {
            content: Content::of(&old.bytes),
            date: date(&old.stat),
        },
        Some(_) => Before::TooLarge,
    };
    let step = Step::Wrote {
        path: path.to_owned(),
        content: Content::of(content),
        before,
    };
    change.step(step, |_, token| {
        let (spot, old, copy) = match old {
            None => (Spot::at(path)?, None, None),
            Some(old) => {
                let copy = old.is_whole().then_some(old.bytes);
                (old.spot, Some((old.file, old.stat)), copy)
            }
        };
        let mut keeping = Keeping::begin(task, token, copy);
        put(&spot, token, content, old, None, || keeping.finish())?;
        spot.stat()
    })
}

/// In place, so that a log of any size costs only what is added, and its readers keep reading.
fn append(change: &mut Change, old: &Existing, content: &[u8]) -> Result<Metadata, ActionError> {
    const LEAD: usize = 16;
    let from = old.stat.len();
    let step = Step::Appended {
        path: old.spot.path.clone(),
        from,
        to: from + content.len() as u64,
        lead: content[..content.len().min(LEAD)].to_vec(),
        date_before: date(&old.stat),
        stamp: None,
    };
    change.step(step, |step, _| {
        let (mut file, stat) = old.spot.open_with(OpenOptions::new().append(true))?;
        if stat.ino() != old.stat.ino() || stat.nlink() > 1 {
            return Err(changed());
        }
        file.write_all(content)?;
        file.sync_all()?;
        // Windows settles the date only once the file is closed.
        drop(file);
        let stat = old.spot.stat()?;
        if let Step::Appended { stamp, .. } = step {
            *stamp = Some(tree::stamp(&stat));
        }
        Ok(stat)
    })
}
