//! The actions that change files. Each plans first, which is also its preview, and then acts.

mod arriving;
mod diff;
mod edit;
mod nearest;
mod organize;
mod splice;
mod write;

use deskhand_protocol::{ActionError, Fact, Preview};

use crate::Task;

/// Enough for a person to read through.
const MOST_FACTS: usize = 200;
const FEW_FACTS: usize = 10;

/// Does what was previewed, once any concern is approved, and puts it in the activity record.
pub fn carry_out<T>(
    task: &Task,
    preview: Preview,
    work: impl FnOnce() -> Result<T, ActionError>,
) -> Result<T, ActionError> {
    task.require_approval_of(&preview)?;
    task.wait_for_record()?;
    let done = work()?;
    for fact in preview.facts {
        task.note(&fact.label, fact.value);
    }
    if let Some(diff) = preview.diff {
        task.note_diff(diff);
    }
    Ok(done)
}

/// A long list starts with its length, since whoever shows it may cut it again.
pub fn some_facts(all: impl ExactSizeIterator<Item = Fact>) -> Vec<Fact> {
    let count = (all.len() > FEW_FACTS).then(|| Fact::new("In all", all.len()));
    count.into_iter().chain(all.take(MOST_FACTS)).collect()
}
