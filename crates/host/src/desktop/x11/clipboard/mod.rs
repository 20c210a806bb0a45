//! The X11 clipboard, as chapter 2 of the ICCCM has it.
//!
//! arboard cannot list an item's formats, reports a large item as missing if one piece of it is
//! 10 ms late, and never answers a paste of more than 16 MiB, which one photo can be.

mod owner;
mod paste;
mod serve;

use std::{sync::Arc, time::Duration};

use deskhand_picture::View;
use deskhand_protocol::ErrorCode;

use self::owner::{Item, Owner};
use super::server::{Server, X};
use crate::desktop::{
    backend::{Clip, Clipboard, Result},
    capture::encoding_failed,
};

/// How long a Wayland compositor gets to take up a new item.
const COMPOSITOR_LIMIT: Duration = Duration::from_millis(250);

/// Connects to `$DISPLAY` on first use, and again if that server has gone.
#[derive(Default)]
pub(in crate::desktop) struct X11Clipboard {
    owner: Option<Owner>,
    reader: Option<Server>,
    is_xwayland: bool,
}

impl X11Clipboard {
    pub fn through_xwayland() -> Self {
        Self {
            is_xwayland: true,
            ..Self::default()
        }
    }

    /// What Deskhand wrote last, if the server says that it is still on the clipboard.
    fn own_item(&mut self) -> X<Option<Arc<Item>>> {
        self.owner.take_if(|owner| !owner.is_connected());
        self.owner.as_ref().map_or(Ok(None), Owner::item)
    }

    /// A connection on which a job failed is not used again.
    fn with_reader<T>(&mut self, job: impl FnOnce(&Server) -> X<T>) -> Result<T> {
        let server = self.reader.take().filter(Server::is_connected);
        let server = server.map_or_else(Server::connect, Ok)?;
        let result = job(&server)?;
        self.reader = Some(server);
        Ok(result)
    }
}

fn picture(file: &[u8]) -> Result<Clip> {
    let image = deskhand_picture::decode(file).map_err(|error| {
        ErrorCode::Failed.because(format!(
            "The clipboard's picture cannot be read: {error}. Copy it again."
        ))
    })?;
    Ok(Clip::Image(image))
}

impl Clipboard for X11Clipboard {
    fn is_concealed(&mut self) -> Result<bool> {
        Ok(self.own_item()?.is_none() && self.with_reader(paste::is_concealed)?)
    }

    fn read(&mut self) -> Result<Option<Clip>> {
        match self.own_item()?.as_deref() {
            Some(Item::Text(text)) => Ok(Some(Clip::Text(text.clone()))),
            Some(Item::Png(file)) => picture(file).map(Some),
            None => self.with_reader(paste::read),
        }
    }

    fn write(&mut self, clip: Clip) -> Result<()> {
        let item = match clip {
            Clip::Text(text) => Item::Text(text),
            Clip::Image(image) => {
                let file = View::from(&image).png(image.dimensions());
                Item::Png(file.map_err(encoding_failed)?)
            }
        };
        let owner = self.owner.take().filter(Owner::is_connected);
        let owner = self.owner.insert(owner.map_or_else(Owner::connect, Ok)?);
        owner.offer(item)?;
        // Native apps paste the previous item until the compositor has asked about this one.
        if self.is_xwayland {
            owner.wait_until_asked(COMPOSITOR_LIMIT);
        }
        Ok(())
    }
}
