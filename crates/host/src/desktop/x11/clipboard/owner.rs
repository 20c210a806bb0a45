//! Holding the clipboard. X11 stores no item: its owner keeps it, and hands it to each app that pastes.

use std::{sync::Arc, thread, time::Duration};

use parking_lot::{Condvar, Mutex};
use rustix::net::{Shutdown, shutdown};
use x11rb::{
    CURRENT_TIME,
    connection::Connection,
    protocol::{
        Event,
        xproto::{AtomEnum, ConnectionExt, PropMode, Property, Window},
    },
    wrapper::ConnectionExt as _,
};

use super::serve::Pastes;
use crate::desktop::x11::server::{Server, X};

pub enum Item {
    Text(String),
    Png(Vec<u8>),
}

pub struct Owner(Arc<Shared>);

struct Shared {
    server: Server,
    window: Window,
    item: Mutex<Option<Arc<Item>>>,
    /// Whether any app has had an answer since the last offer.
    was_asked: Mutex<bool>,
    asked: Condvar,
}

impl Owner {
    pub fn connect() -> X<Self> {
        let server = Server::connect()?;
        let window = server.hidden_window()?.into_window();
        let shared = Arc::new(Shared {
            server,
            window,
            item: Mutex::default(),
            was_asked: Mutex::default(),
            asked: Condvar::new(),
        });
        let owner = Self(Arc::clone(&shared));
        thread::Builder::new()
            .name("clipboard".into())
            .spawn(move || {
                let _ = shared.serve();
                shared.hang_up();
            })?;
        Ok(owner)
    }

    pub fn is_connected(&self) -> bool {
        self.0.server.is_connected()
    }

    /// Returns once other X11 apps can paste the item.
    pub fn offer(&self, item: Item) -> X<()> {
        let Shared { server, window, .. } = &*self.0;
        let Server { conn, atoms, .. } = server;
        let mut held = self.0.item.lock();
        *held = Some(Arc::new(item));
        *self.0.was_asked.lock() = false;
        conn.set_selection_owner(*window, atoms.CLIPBOARD, CURRENT_TIME)?;
        // Appending nothing has the server tell its time, which apps may ask for.
        let (name, kind) = (atoms.TIMESTAMP, AtomEnum::INTEGER);
        conn.change_property32(PropMode::APPEND, *window, name, kind, &[])?;
        Ok(conn.sync()?)
    }

    pub fn wait_until_asked(&self, limit: Duration) {
        let Shared {
            was_asked, asked, ..
        } = &*self.0;
        asked.wait_while_for(&mut was_asked.lock(), |was| !*was, limit);
    }

    /// `None` once another app has copied something.
    pub fn item(&self) -> X<Option<Arc<Item>>> {
        self.0.item_unless_replaced()
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.hang_up();
    }
}

impl Shared {
    /// Asks the server, since news of another app's copy may be on its way, or already out of date.
    fn item_unless_replaced(&self) -> X<Option<Arc<Item>>> {
        let Server { conn, atoms, .. } = &self.server;
        let mut item = self.item.lock();
        if item.is_some()
            && conn.get_selection_owner(atoms.CLIPBOARD)?.reply()?.owner != self.window
        {
            *item = None;
        }
        Ok(item.clone())
    }

    fn serve(&self) -> X<()> {
        let mut pastes = Pastes::new(&self.server);
        let mut owned_since = CURRENT_TIME;
        loop {
            let event = self.server.conn.wait_for_event()?;
            pastes.forget_abandoned();
            match event {
                Event::SelectionRequest(request) => {
                    let item = self.item.lock().clone();
                    pastes.answer(&request, item, owned_since)?;
                    self.server.conn.flush()?;
                    *self.was_asked.lock() = true;
                    self.asked.notify_all();
                }
                Event::SelectionClear(_) => drop(self.item_unless_replaced()?),
                Event::PropertyNotify(notice) if notice.window == self.window => {
                    owned_since = notice.time;
                }
                Event::PropertyNotify(notice) if notice.state == Property::DELETE => {
                    pastes.send_next_piece((notice.window, notice.atom))?;
                }
                // Errors too: an app may end at any point of its paste.
                _ => {}
            }
            self.server.conn.flush()?;
        }
    }

    /// Gives up the clipboard and ends the thread that serves it.
    fn hang_up(&self) {
        let _ = shutdown(self.server.conn.stream(), Shutdown::Both);
    }
}
