//! Handing Deskhand's item to the apps that paste it.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use x11rb::{
    NONE,
    connection::RequestConnection,
    protocol::xproto::{
        Atom, AtomEnum, ChangeWindowAttributesAux, ConnectionExt, EventMask, PropMode,
        SELECTION_NOTIFY_EVENT, SelectionNotifyEvent, SelectionRequestEvent, Timestamp, Window,
    },
    wrapper::ConnectionExt as _,
};

use super::owner::Item;
use crate::desktop::x11::server::{Server, X};

/// Of a request that sets a property.
const HEADER_BYTES: usize = 28;
/// A piece fits the 256 KiB that a server takes in one plain request.
const PIECE_BYTES: usize = 255 << 10;
/// An app that has not asked for a piece for this long has given up. It may use the same property
/// for its next paste, which a further piece would spoil.
const PATIENCE: Duration = Duration::from_secs(5);

/// A window and one of its properties.
type Inbox = (Window, Atom);

pub struct Pastes<'a> {
    server: &'a Server,
    transfers: HashMap<Inbox, Transfer>,
}

/// A large item on its way. It is finished even if the clipboard changes meanwhile.
struct Transfer {
    format: Atom,
    item: Arc<Item>,
    sent: usize,
    last_asked: Instant,
}

fn bytes(item: &Item) -> &[u8] {
    match item {
        Item::Text(text) => text.as_bytes(),
        Item::Png(file) => file,
    }
}

impl<'a> Pastes<'a> {
    pub fn new(server: &'a Server) -> Self {
        Self {
            server,
            transfers: HashMap::new(),
        }
    }

    pub fn answer(
        &mut self,
        request: &SelectionRequestEvent,
        item: Option<Arc<Item>>,
        owned_since: Timestamp,
    ) -> X<()> {
        let SelectionRequestEvent {
            requestor, target, ..
        } = *request;
        // Very old apps name no property.
        let property = match request.property {
            NONE => target,
            named => named,
        };
        let to = (requestor, property);
        let is_delivered = match &item {
            None => false,
            Some(item) if target == self.server.atoms.MULTIPLE => {
                self.deliver_each(to, item, owned_since)?
            }
            Some(item) => self.deliver(to, target, item, owned_since)?,
        };
        let notice = SelectionNotifyEvent {
            response_type: SELECTION_NOTIFY_EVENT,
            sequence: 0,
            time: request.time,
            requestor,
            selection: request.selection,
            target,
            property: if is_delivered { property } else { NONE },
        };
        let conn = &self.server.conn;
        conn.send_event(false, requestor, EventMask::NO_EVENT, notice)?;
        Ok(())
    }

    /// The property lists pairs of a format and where to put it.
    fn deliver_each(
        &mut self,
        (window, list): Inbox,
        item: &Arc<Item>,
        owned_since: Timestamp,
    ) -> X<bool> {
        let Server { conn, atoms, .. } = self.server;
        let mut pairs = self.server.property(window, list).numbers();
        for [format, property] in pairs.as_chunks_mut().0 {
            if !self.deliver((window, *property), *format, item, owned_since)? {
                *format = NONE;
            }
        }
        conn.change_property32(PropMode::REPLACE, window, list, atoms.ATOM_PAIR, &pairs)?;
        Ok(!pairs.is_empty())
    }

    /// False if the item has no such format.
    fn deliver(
        &mut self,
        to @ (window, property): Inbox,
        format: Atom,
        item: &Arc<Item>,
        owned_since: Timestamp,
    ) -> X<bool> {
        let Server { conn, atoms, .. } = self.server;
        let put = |kind: Atom, numbers: &[u32]| {
            conn.change_property32(PropMode::REPLACE, window, property, kind, numbers)
        };
        let formats: &[Atom] = match **item {
            Item::Text(_) => &[atoms.UTF8_STRING, atoms.PLAIN_UTF8],
            Item::Png(_) => &[atoms.PNG],
        };
        self.transfers.remove(&to);
        if format == atoms.TARGETS {
            let always = [atoms.TARGETS, atoms.TIMESTAMP, atoms.MULTIPLE];
            put(AtomEnum::ATOM.into(), &[&always, formats].concat())?;
        } else if format == atoms.TIMESTAMP {
            put(AtomEnum::INTEGER.into(), &[owned_since])?;
        } else if !formats.contains(&format) {
            return Ok(false);
        } else if bytes(item).len() + HEADER_BYTES <= conn.maximum_request_bytes() {
            // Whole wherever it can be, since some apps cannot take pieces.
            conn.change_property8(PropMode::REPLACE, window, property, format, bytes(item))?;
        } else {
            let watched = ChangeWindowAttributesAux::new().event_mask(EventMask::PROPERTY_CHANGE);
            conn.change_window_attributes(window, &watched)?;
            put(atoms.INCR, &[bytes(item).len() as u32])?;
            let transfer = Transfer {
                format,
                item: Arc::clone(item),
                sent: 0,
                last_asked: Instant::now(),
            };
            self.transfers.insert(to, transfer);
        }
        Ok(true)
    }

    /// An app asks for each piece by deleting the one before. An empty one is the last.
    pub fn send_next_piece(&mut self, to @ (window, property): Inbox) -> X<()> {
        let Some(transfer) = self.transfers.get_mut(&to) else {
            return Ok(());
        };
        let rest = &bytes(&transfer.item)[transfer.sent..];
        let piece = &rest[..rest.len().min(PIECE_BYTES)];
        let conn = &self.server.conn;
        conn.change_property8(PropMode::APPEND, window, property, transfer.format, piece)?;
        transfer.sent += piece.len();
        transfer.last_asked = Instant::now();
        if piece.is_empty() {
            self.transfers.remove(&to);
        }
        Ok(())
    }

    pub fn forget_abandoned(&mut self) {
        self.transfers
            .retain(|_, it| it.last_asked.elapsed() < PATIENCE);
    }
}
