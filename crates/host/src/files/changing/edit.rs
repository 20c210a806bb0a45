use std::borrow::Cow;

use deskhand_protocol::{
    ActionError, ErrorCode, Fact, Preview,
    actions::fs_write::{EditFile, Edited},
};

use super::{
    carry_out,
    diff::Diff,
    splice,
    write::{Existing, may_read, replace},
};
use crate::{
    Perform, Task,
    files::{
        encoding::{Form, Label, NOT_TEXT},
        failure::{At, refuse},
        handle::version,
        locate::{Bounds, Place},
        undo::{Change, MOST_KEPT},
    },
};

impl Perform for EditFile {
    const PLANS_AHEAD: bool = true;

    fn perform(&self, task: &Task) -> Result<Edited, ActionError> {
        let place = Bounds::of(task).editable(&self.path)?;
        let _turn = task.host.files.locks.hold(task, [&*place.real])?;
        let Plan {
            old,
            content,
            diff,
            preview,
        } = plan(self, task, &place)?;
        let stat = carry_out(task, preview, || {
            Change::run(task, |change| {
                replace(task, change, &place.real, Some(old), &content)
            })
        })?;
        Ok(Edited {
            diff: diff.text,
            truncated: diff.truncated,
            version: version(&stat),
            resolved_path: place.resolved_path(),
        })
    }

    fn preview(&self, task: &Task) -> Result<Preview, ActionError> {
        use ErrorCode::{FsNoMatch, FsUnsupported, TooLarge};
        let place = Bounds::of(task).editable(&self.path)?;
        match plan(self, task, &place) {
            // These tell of the content, so they wait for the user's yes as a read would.
            Err(error)
                if !may_read(task)
                    && matches!(error.code, FsNoMatch | FsUnsupported | TooLarge) =>
            {
                Ok(preview(&place, Some(DOES_NOT_FIT.into())))
            }
            planned => Ok(planned?.preview),
        }
    }
}

const DOES_NOT_FIT: &str =
    "\\ The edit does not fit the file. The agent would be told why, and shown the nearest text.\n";

fn preview(place: &Place, diff: Option<String>) -> Preview {
    Preview {
        facts: vec![Fact::new("Edit", place.real.display())],
        diff,
        concern: place.concern(),
    }
}

struct Plan {
    old: Existing,
    content: Vec<u8>,
    diff: Diff,
    preview: Preview,
}

fn plan(action: &EditFile, task: &Task, place: &Place) -> Result<Plan, ActionError> {
    let label = Label::parse(action.encoding.as_deref())?;
    if label == Label::Base64 {
        return Err(ErrorCode::InvalidArguments
            .because("Edits work on text, not on base64. Write the whole file instead."));
    }
    let path = &place.real;
    let old = Existing::open(path, action.if_version.as_deref(), |_| true).at(path)?;
    if !old.is_whole() {
        let why = format!(
            "is larger than the {} MiB that can be edited. Append to it, or use a command.",
            MOST_KEPT >> 20
        );
        return Err(refuse(ErrorCode::FsUnsupported, why)).at(path);
    }
    let form = Form::of(&old.bytes, true, label)
        .ok_or_else(|| refuse(ErrorCode::FsUnsupported, NOT_TEXT))
        .at(path)?;
    let mut content = Cow::Borrowed(&old.bytes[..]);
    for (edit, number) in action.edits.iter().zip(1..) {
        task.check_stop()?;
        content = splice::apply(&content, form, edit, number)?.into();
    }
    let content = content.into_owned();
    let diff = Diff::between(&form.decode(&old.bytes), &form.decode(&content));
    let preview = preview(place, diff.to_show());
    Ok(Plan {
        old,
        content,
        diff,
        preview,
    })
}
