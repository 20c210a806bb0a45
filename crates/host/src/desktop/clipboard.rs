//! `clipboard.read` and `clipboard.write`, and the clipboard that arboard gives everywhere but on X11.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use deskhand_picture::View;
use deskhand_protocol::{
    ActionError, Done, ErrorCode, Fact, Preview,
    actions::{
        clipboard::{ClipboardItem, ReadClipboard, WriteClipboard},
        input::characters,
    },
};
use image::RgbaImage;

use super::{
    backend::{Clip, Clipboard, Result},
    capture::encoding_failed,
};
use crate::{Perform, Task};

const DEFAULT_TEXT_BYTES: usize = 64 << 10;

pub(super) struct Arboard {
    handle: Option<arboard::Clipboard>,
    is_concealed: fn() -> Result<bool>,
}

impl Arboard {
    /// arboard can mark an item as concealed, but cannot tell whether one is.
    pub fn new(is_concealed: fn() -> Result<bool>) -> Self {
        Self {
            handle: None,
            is_concealed,
        }
    }

    fn with<T>(
        &mut self,
        job: impl FnOnce(&mut arboard::Clipboard) -> Result<T, arboard::Error>,
    ) -> Result<T> {
        let result = match &mut self.handle {
            Some(handle) => job(handle),
            None => arboard::Clipboard::new().and_then(|handle| job(self.handle.insert(handle))),
        };
        result.map_err(|error| {
            ErrorCode::Failed.because(format!("The clipboard cannot be used: {error} Try again."))
        })
    }
}

fn present<T>(item: Result<T, arboard::Error>) -> Result<Option<T>, arboard::Error> {
    match item {
        Err(arboard::Error::ContentNotAvailable) => Ok(None),
        item => item.map(Some),
    }
}

impl Clipboard for Arboard {
    fn is_concealed(&mut self) -> Result<bool> {
        (self.is_concealed)()
    }

    fn read(&mut self) -> Result<Option<Clip>> {
        refuse_if_concealed(self.is_concealed()?)?;
        self.with(|handle| {
            if let Some(text) = present(handle.get_text())? {
                return Ok(Some(Clip::Text(text)));
            }
            let Some(image) = present(handle.get_image())? else {
                return Ok(None);
            };
            RgbaImage::from_raw(
                image.width as u32,
                image.height as u32,
                image.bytes.into_owned(),
            )
            .map(|image| Some(Clip::Image(image)))
            .ok_or(arboard::Error::ConversionFailure)
        })
    }

    fn write(&mut self, clip: Clip) -> Result<()> {
        self.with(|handle| match clip {
            Clip::Text(text) => handle.set_text(text),
            Clip::Image(image) => handle.set_image(arboard::ImageData {
                width: image.width() as usize,
                height: image.height() as usize,
                bytes: Cow::Owned(image.into_raw()),
            }),
        })
    }
}

pub(super) fn refuse_if_concealed(is_concealed: bool) -> Result<()> {
    if is_concealed {
        return Err(ErrorCode::TargetProtected.because(
            "The clipboard holds an item marked as concealed, such as a password. Ask the user if you need it.",
        ));
    }
    Ok(())
}

fn text_item(read: &ReadClipboard, text: &str) -> ClipboardItem {
    let start = text.floor_char_boundary(read.byte_offset.unwrap_or(0));
    let end = text.floor_char_boundary(start + read.max_bytes.unwrap_or(DEFAULT_TEXT_BYTES));
    // A character longer than `maxBytes` is still given, or reading could never get past it.
    let end = end.max(text.ceil_char_boundary(start + 1));
    ClipboardItem {
        text: Some(text[start..end].to_owned()),
        truncated: end < text.len(),
        next_byte_offset: (end < text.len()).then_some(end),
        ..ClipboardItem::default()
    }
}

fn picture_item(read: &ReadClipboard, image: &RgbaImage) -> Result<ClipboardItem> {
    let (width, height) = image.dimensions();
    let size = deskhand_picture::fit((width, height), read.max_edge);
    let file = View::from(image).png(size).map_err(encoding_failed)?;
    Ok(ClipboardItem {
        image: Some(BASE64_STANDARD.encode(file)),
        mime_type: Some("image/png"),
        width: Some(size.0),
        height: Some(size.1),
        note: (size != (width, height)).then(|| {
            format!("Reduced from {width}x{height}. A larger `maxEdge` gives more of it.")
        }),
        ..ClipboardItem::default()
    })
}

fn in_turn<T>(task: &Task, job: impl FnOnce(&mut dyn Clipboard) -> Result<T>) -> Result<T> {
    let backend = task.host.desktop.backend()?;
    let mut clipboard = backend.clipboard.lock();
    task.check_stop()?;
    job(&mut *clipboard)
}

impl Perform for ReadClipboard {
    fn perform(&self, task: &Task) -> Result<ClipboardItem> {
        let clip = in_turn(task, |clipboard| {
            let clip = clipboard.read()?;
            // A password may have been copied in between.
            refuse_if_concealed(clipboard.is_concealed()?)?;
            Ok(clip)
        })?;
        match clip {
            None => Ok(ClipboardItem {
                empty: true,
                ..ClipboardItem::default()
            }),
            Some(Clip::Text(text)) => {
                task.note("Held", characters(&text));
                Ok(text_item(self, &text))
            }
            Some(Clip::Image(image)) => {
                task.note(
                    "Held",
                    format!("a {}x{} picture", image.width(), image.height()),
                );
                picture_item(self, &image)
            }
        }
    }
}

fn decode(image: &str) -> Result<RgbaImage> {
    fn unreadable(cause: impl std::fmt::Display) -> ActionError {
        ErrorCode::InvalidArguments.because(format!(
            "`image` cannot be read: {cause}. Send a PNG, JPEG, GIF, WebP or BMP file in base64."
        ))
    }
    // Data URLs and wrapped lines are how base64 usually comes.
    let digits = image.rsplit(";base64,").next().unwrap_or(image).bytes();
    let digits: Vec<_> = digits.filter(|byte| !byte.is_ascii_whitespace()).collect();
    deskhand_picture::decode(&BASE64_STANDARD.decode(digits).map_err(unreadable)?)
        .map_err(unreadable)
}

impl Perform for WriteClipboard {
    fn preview(&self, _task: &Task) -> Result<Preview> {
        let text = self.text.iter().map(|text| Fact::new("Input", text));
        Ok(Preview {
            facts: text.collect(),
            ..Preview::default()
        })
    }

    fn perform(&self, task: &Task) -> Result<Done> {
        let clip = match &self.image {
            Some(image) => Clip::Image(decode(image)?),
            None => Clip::Text(self.text.clone().unwrap_or_default()),
        };
        in_turn(task, |clipboard| clipboard.write(clip))?;
        Ok(Done {})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_read_in_pieces_of_any_size_joins_up() {
        let text = "aé中🙂z";
        for max_bytes in 1..=12 {
            let (mut joined, mut byte_offset) = (String::new(), Some(0));
            while byte_offset.is_some() {
                let read = ReadClipboard {
                    max_bytes: Some(max_bytes),
                    byte_offset,
                    max_edge: None,
                };
                let item = text_item(&read, text);
                joined += &item.text.unwrap();
                byte_offset = item.next_byte_offset;
            }
            assert_eq!(joined, text);
        }
    }
}
