//! An X11 app that copies and pastes one step at a time.

use deskhand_tests::{Machine, eventually_some};
use x11rb::{
    CURRENT_TIME, NONE,
    connection::Connection,
    protocol::{
        Event,
        xproto::{
            Atom, AtomEnum, ConnectionExt, CreateWindowAux, EventMask, GetPropertyReply, PropMode,
            Property, SELECTION_NOTIFY_EVENT, SelectionNotifyEvent, Window, WindowClass,
        },
    },
    rust_connection::RustConnection,
    wrapper::ConnectionExt as _,
};

/// Each format is delivered to the property of the same name.
pub struct Paster {
    conn: RustConnection,
    window: Window,
}

impl Paster {
    pub fn on(machine: &Machine) -> Self {
        let (conn, screen) = RustConnection::connect(machine.env("DISPLAY")).unwrap();
        let (window, root) = (conn.generate_id().unwrap(), conn.setup().roots[screen].root);
        let watched = CreateWindowAux::new().event_mask(EventMask::PROPERTY_CHANGE);
        let class = WindowClass::INPUT_ONLY;
        conn.create_window(0, window, root, 0, 0, 1, 1, 0, class, 0, &watched)
            .unwrap();
        Self { conn, window }
    }

    fn atom(&self, name: &str) -> Atom {
        let asked = self.conn.intern_atom(false, name.as_bytes()).unwrap();
        asked.reply().unwrap().atom
    }

    fn wait_for<T>(&self, wanted: impl Fn(Event) -> Option<T>) -> T {
        self.conn.flush().unwrap();
        eventually_some("the event comes", || {
            std::iter::from_fn(|| self.conn.poll_for_event().unwrap()).find_map(&wanted)
        })
    }

    /// The server's time when the property was next written.
    fn wait_for_value(&self, property: Atom) -> u32 {
        self.wait_for(|event| match event {
            Event::PropertyNotify(it) if (it.atom, it.state) == (property, Property::NEW_VALUE) => {
                Some(it.time)
            }
            _ => None,
        })
    }

    fn put(&self, property: Atom, atoms: &[Atom]) {
        let kind = self.atom("ATOM_PAIR");
        self.conn
            .change_property32(PropMode::REPLACE, self.window, property, kind, atoms)
            .unwrap();
    }

    fn remove(&self, property: Atom) -> GetPropertyReply {
        let asked = self
            .conn
            .get_property(true, self.window, property, AtomEnum::ANY, 0, 1 << 24);
        asked.unwrap().reply().unwrap()
    }

    pub fn server_time(&self) -> u32 {
        let clock = self.atom("CLOCK");
        self.put(clock, &[]);
        self.wait_for_value(clock)
    }

    pub fn clear(&self) {
        self.give_clipboard_to(NONE);
    }

    pub fn copy(&self) {
        self.give_clipboard_to(self.window);
    }

    fn give_clipboard_to(&self, owner: Window) {
        let clipboard = self.atom("CLIPBOARD");
        let asked = self
            .conn
            .set_selection_owner(owner, clipboard, CURRENT_TIME);
        asked.unwrap().check().unwrap();
    }

    pub fn answer_with_formats(&self, names: &[&str]) {
        let atoms: Vec<_> = names
            .iter()
            .flat_map(|name| self.atom(name).to_ne_bytes())
            .collect();
        self.answer("ATOM", 32, &atoms);
    }

    pub fn answer_with_text(&self, text: &str) {
        self.answer("UTF8_STRING", 8, text.as_bytes());
    }

    fn answer(&self, kind: &str, bits: u8, bytes: &[u8]) {
        let notice = self.wait_for(|event| match event {
            Event::SelectionRequest(it) => Some(SelectionNotifyEvent {
                response_type: SELECTION_NOTIFY_EVENT,
                sequence: 0,
                time: it.time,
                requestor: it.requestor,
                selection: it.selection,
                target: it.target,
                property: it.property,
            }),
            _ => None,
        });
        let (to, property, kind) = (notice.requestor, notice.property, self.atom(kind));
        let length = bytes.len() as u32 * 8 / u32::from(bits);
        self.conn
            .change_property(PropMode::REPLACE, to, property, kind, bits, length, bytes)
            .unwrap();
        let sent = self.conn.send_event(false, to, EventMask::NO_EVENT, notice);
        sent.unwrap().check().unwrap();
    }

    /// Whether the owner agrees.
    pub fn ask(&self, format: &str) -> bool {
        let (clipboard, format) = (self.atom("CLIPBOARD"), self.atom(format));
        self.conn
            .convert_selection(self.window, clipboard, format, format, CURRENT_TIME)
            .unwrap();
        self.wait_for(|event| match event {
            Event::SelectionNotify(it) => Some(it.property != NONE),
            _ => None,
        })
    }

    /// Whatever is there now, which also asks for the next piece.
    pub fn take_piece(&self, format: &str) -> Option<Vec<u8>> {
        let piece = self.remove(self.atom(format));
        (piece.type_ != NONE).then_some(piece.value)
    }

    pub fn take(&self, format: &str) -> Vec<u8> {
        let format = self.atom(format);
        let first = self.remove(format);
        if first.type_ != self.atom("INCR") {
            return first.value;
        }
        let pieces = std::iter::repeat_with(|| {
            self.wait_for_value(format);
            let piece = self.remove(format);
            assert_eq!(piece.type_, format);
            piece.value
        });
        let pieces: Vec<_> = pieces.take_while(|piece| !piece.is_empty()).collect();
        pieces.concat()
    }

    pub fn paste(&self, format: &str) -> Option<Vec<u8>> {
        self.ask(format).then(|| self.take(format))
    }

    /// In one request.
    pub fn paste_each<const N: usize>(&self, formats: [&str; N]) -> [Option<Vec<u8>>; N] {
        let list = self.atom("MULTIPLE");
        self.put(
            list,
            formats.map(|name| [self.atom(name); 2]).as_flattened(),
        );
        assert!(self.ask("MULTIPLE"));
        let pairs: Vec<_> = self.remove(list).value32().unwrap().collect();
        std::array::from_fn(|at| (pairs[2 * at] != NONE).then(|| self.take(formats[at])))
    }
}
