use std::{
    io::{self, Cursor},
    mem,
};

use deskhand_protocol::{
    ActionError, Preview,
    actions::fs_read::{FileContent, Page, ReadFile},
};
use encoding_rs::UTF_8;

use super::page::Pager;
use crate::{
    Bulk, Perform, Task,
    files::{
        convert::Format,
        encoding::{HEAD, Label},
        failure::At,
        handle::{Spot, read_up_to, version},
        locate::Bounds,
    },
};

impl Perform for ReadFile {
    fn perform(&self, task: &Task) -> Result<FileContent, ActionError> {
        let label = Label::parse(self.encoding.as_deref())?;
        let place = Bounds::of(task).readable(&self.path)?;
        if place.real != place.asked {
            task.note("Real path", place.real.display());
        }
        let content = Spot::at(&place.real)
            .and_then(|spot| read(self, task, &spot, label))
            .at(&place.real)?;
        Ok(FileContent {
            resolved_path: place.resolved_path(),
            ..content
        })
    }

    fn preview(&self, task: &Task) -> Result<Preview, ActionError> {
        super::preview(task, &self.path)
    }

    fn take_bulk(file: &mut FileContent) -> Option<Bulk> {
        let content = mem::take(&mut file.page.as_mut()?.content);
        Some(Bulk::Text("content", content))
    }
}

fn read(request: &ReadFile, task: &Task, spot: &Spot, label: Label) -> io::Result<FileContent> {
    let (mut file, stat) = spot.open()?;
    let size = stat.len();
    let head = read_up_to(&mut file, size.min(HEAD))?;
    let mut content = FileContent {
        size,
        version: version(&stat),
        ..FileContent::default()
    };
    let converter = &task.host.files.converter;
    match Format::of(&spot.path, &head).filter(|_| label == Label::Detect) {
        None => {
            content.page = Some(
                Pager {
                    source: file,
                    size,
                    head: &head,
                    stop: &task.stop,
                }
                .read(request, label)?,
            )
        }
        Some(Format::Picture) => content.picture = Some(converter.picture(file, &task.stop)?),
        Some(format) => {
            let text = converter.text(format, file, (&spot.path, &content.version), &task.stop)?;
            let pager = Pager {
                source: Cursor::new(&text[..]),
                size: text.len() as u64,
                head: &text[..text.len().min(HEAD as usize)],
                stop: &task.stop,
            };
            let page = pager.read(request, Label::Text(UTF_8))?;
            content.page = Some(Page {
                extracted_from: Some(format.name().into()),
                ..page
            });
        }
    }
    Ok(content)
}
