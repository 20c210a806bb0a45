use std::{io, mem, path::MAIN_SEPARATOR};

use cap_std::fs::Metadata;
use deskhand_protocol::{
    ActionError, Preview,
    actions::fs_read::{Coverage, DEFAULT_ENTRIES, Entry, Kind, ListDir, Listing, Stat, Status},
};

use rayon::prelude::*;

use super::{
    ignored::Rules,
    walk::{MOST_UNREADABLE, enter, threads},
};
use crate::{
    Bulk, Perform, Task,
    files::{
        failure::{At, check_stop},
        handle::{Handle, Spot, if_present, is_temporary, kind, shown, version},
        locate::Bounds,
        undo::date,
    },
    places::PlaceSet,
};

const WORTH_THREADS: usize = 500;

impl Perform for Stat {
    fn perform(&self, task: &Task) -> Result<Status, ActionError> {
        let place = Bounds::of(task).readable(&self.path)?;
        let stat = Spot::at(&place.real)
            .and_then(|spot| spot.stat())
            .at(&place.real)?;
        let Entry {
            kind,
            size,
            modified,
            ..
        } = entry(String::new(), &stat);
        Ok(Status {
            kind,
            size,
            modified,
            version: version(&stat),
            resolved_path: place.resolved_path(),
        })
    }

    fn preview(&self, task: &Task) -> Result<Preview, ActionError> {
        super::preview(task, &self.path)
    }
}

impl Perform for ListDir {
    fn perform(&self, task: &Task) -> Result<Listing, ActionError> {
        let bounds = Bounds::of(task);
        let place = bounds.readable(&self.path)?;
        let offset = self.offset.unwrap_or(0);
        let mut lister = Lister {
            task,
            closed: bounds.closed.under(&place.real),
            seen: 0,
            page: offset..offset.saturating_add(self.limit.unwrap_or(DEFAULT_ENTRIES)),
            entries: Vec::new(),
            coverage: Coverage {
                resolved_path: place.resolved_path(),
                ..Coverage::default()
            },
        };
        let depth = self.depth.unwrap_or(1);
        let rules =
            (depth > 1 && !self.include_ignored).then(|| Rules::above(&bounds, &place.real));
        enter(&place.real)
            .and_then(|folder| lister.list(&folder, "", depth, rules.as_ref()))
            .at(&place.real)?;
        let Lister {
            entries,
            coverage,
            page,
            ..
        } = lister;
        Ok(Listing {
            entries,
            next_offset: coverage.truncated.then_some(page.end),
            coverage,
        })
    }

    fn preview(&self, task: &Task) -> Result<Preview, ActionError> {
        super::preview(task, &self.path)
    }

    fn take_bulk(listing: &mut Listing) -> Option<Bulk> {
        Some(Bulk::Entries(mem::take(&mut listing.entries)))
    }
}

struct Lister<'t> {
    task: &'t Task,
    closed: PlaceSet,
    seen: usize,
    page: std::ops::Range<usize>,
    entries: Vec<Entry>,
    coverage: Coverage,
}

impl Lister<'_> {
    fn list(
        &mut self,
        folder: &Handle,
        prefix: &str,
        depth: usize,
        above: Option<&Rules>,
    ) -> io::Result<()> {
        check_stop(&self.task.stop)?;
        let entries = folder.entries()?;
        let rules = above
            .filter(|_| depth > 1)
            .map(|above| above.inside(folder, &entries));
        let mut on_page = Vec::new();
        for (name, kind) in entries {
            let spot = folder.spot(name);
            if is_temporary(&spot.name) || self.closed.covers(&spot.path) {
                continue;
            }
            if self.seen == self.page.end {
                self.coverage.truncated = true;
                break;
            }
            self.seen += 1;
            let mut inner = (kind == Kind::Directory && depth > 1).then(|| spot.clone());
            if let Some(rules) = &rules
                && inner.take_if(|inner| rules.ignore(inner, true)).is_some()
            {
                self.coverage.hint.get_or_insert_with(|| format!(
                    "Ignored folders, such as `{prefix}{}`, were not opened. Name one as `path`, or set `includeIgnored`.",
                    spot.name.display()
                ));
            }
            on_page.extend((self.seen > self.page.start).then_some(spot));
            if let Some(inner) = inner {
                self.describe(&mem::take(&mut on_page), prefix);
                let prefix = format!("{prefix}{}{MAIN_SEPARATOR}", inner.name.display());
                let listed = inner
                    .enter()
                    .and_then(|open| self.list(&open, &prefix, depth - 1, rules.as_ref()));
                check_stop(&self.task.stop)?;
                self.unless_unreadable(&inner, listed);
            }
        }
        self.describe(&on_page, prefix);
        Ok(())
    }

    /// Asking for sizes and dates is most of the work, so a long run is shared between threads.
    fn describe(&mut self, spots: &[Spot], prefix: &str) {
        let one = |spot: &Spot| {
            Ok(entry(
                [prefix, &spot.name.to_string_lossy()].concat(),
                &spot.stat()?,
            ))
        };
        let described: Vec<_> = match (spots.len() >= WORTH_THREADS).then(threads) {
            Some(Ok(pool)) => pool.install(|| spots.par_iter().map(one).collect()),
            _ => spots.iter().map(one).collect(),
        };
        for (spot, entry) in spots.iter().zip(described) {
            let entry = self.unless_unreadable(spot, entry);
            self.entries.extend(entry);
        }
    }

    fn unless_unreadable<T>(&mut self, spot: &Spot, result: io::Result<T>) -> Option<T> {
        let result = if_present(result);
        if result.is_err() && self.coverage.unreadable.len() < MOST_UNREADABLE {
            self.coverage.unreadable.push(shown(&spot.path));
        }
        result.ok().flatten()
    }
}

fn entry(name: String, stat: &Metadata) -> Entry {
    let size = if stat.is_file() { stat.len() } else { 0 };
    let date = date(stat);
    Entry {
        name,
        kind: kind(stat.file_type()),
        size,
        modified: format!("{date:.0}"),
    }
}
