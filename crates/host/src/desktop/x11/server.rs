//! A connection to the X server.

use std::time::Duration;

use deskhand_protocol::{ActionError, ErrorCode};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use x11rb::{
    COPY_DEPTH_FROM_PARENT, COPY_FROM_PARENT,
    connection::{Connection, RequestConnection},
    cookie::Cookie,
    errors::{ConnectError, ConnectionError, ReplyError, ReplyOrIdError},
    protocol::{
        Event,
        xproto::{
            Atom, AtomEnum, ClientMessageEvent, ConnectionExt, CreateWindowAux, EventMask,
            GetPropertyReply, Window, WindowClass, WindowWrapper,
        },
    },
    rust_connection::RustConnection,
};

/// In units of four bytes. Any client can set a property of any size.
const PROPERTY_LENGTH: u32 = 16 << 10;

x11rb::atom_manager! {
    pub(super) Atoms: AtomsCookie {
        ATOM_PAIR,
        CLIPBOARD,
        INCR,
        LOCK,
        MULTIPLE,
        TARGETS,
        TIMESTAMP,
        UTF8_STRING,
        WM_DELETE_WINDOW,
        WM_PROTOCOLS,
        WM_STATE,
        XIM_SERVERS,
        _GTK_FRAME_EXTENTS,
        _NET_ACTIVE_WINDOW,
        _NET_CLIENT_LIST,
        _NET_CURRENT_DESKTOP,
        _NET_FRAME_EXTENTS,
        _NET_SUPPORTING_WM_CHECK,
        _NET_WM_DESKTOP,
        _NET_WM_NAME,
        _NET_WM_OPAQUE_REGION,
        _NET_WM_PID,
        _NET_WM_PING,
        _NET_WM_STATE,
        _NET_WM_STATE_HIDDEN,
        _NET_WM_WINDOW_OPACITY,
        _NET_WM_WINDOW_TYPE,
        _NET_WM_WINDOW_TYPE_DIALOG,
        _NET_WM_WINDOW_TYPE_NORMAL,
        _NET_WM_WINDOW_TYPE_UTILITY,
        _SCREENSAVER_STATUS,
        PASSWORD_HINT: b"x-kde-passwordManagerHint",
        PNG: b"image/png",
        JPEG: b"image/jpeg",
        BMP: b"image/bmp",
        PLAIN_TEXT: b"text/plain",
        PLAIN_UTF8: b"text/plain;charset=utf-8",
    }
}

/// An action's error, which every x11rb error converts to.
pub(super) struct Fault(ActionError);

pub(super) type X<T> = Result<T, Fault>;

impl From<ActionError> for Fault {
    fn from(error: ActionError) -> Self {
        Self(error)
    }
}

impl From<Fault> for ActionError {
    fn from(fault: Fault) -> Self {
        fault.0
    }
}

macro_rules! faults {
    ($($error:ty),*) => {$(
        impl From<$error> for Fault {
            fn from(error: $error) -> Self {
                Self(ErrorCode::Failed.because(format!("The X11 display failed: {error}. Look at the screen and try again.")))
            }
        }
    )*};
}

faults!(
    ConnectError,
    ConnectionError,
    ReplyError,
    ReplyOrIdError,
    std::io::Error
);

pub(super) struct Server {
    pub conn: RustConnection,
    pub screen: usize,
    pub root: Window,
    pub atoms: Atoms,
}

/// A property that has been asked for. It reads as empty if it or its window is missing.
pub(super) struct Property<'a>(Option<Cookie<'a, RustConnection, GetPropertyReply>>);

impl Property<'_> {
    fn reply(self) -> Option<GetPropertyReply> {
        self.0?.reply().ok()
    }

    pub fn numbers(self) -> Vec<u32> {
        self.reply()
            .and_then(|reply| Some(reply.value32()?.collect()))
            .unwrap_or_default()
    }

    /// For `WM_CLASS`, which apps fill with UTF-8 although it is declared as Latin-1.
    pub fn utf8(self) -> String {
        self.reply()
            .map(|reply| String::from_utf8_lossy(&reply.value).into_owned())
            .unwrap_or_default()
    }

    pub fn text(self) -> String {
        self.reply()
            .map(|reply| text(&reply.value, reply.type_))
            .unwrap_or_default()
    }
}

pub(super) fn text(bytes: &[u8], kind: Atom) -> String {
    if kind == Atom::from(AtomEnum::STRING) {
        return encoding_rs::mem::decode_latin1(bytes).into_owned();
    }
    String::from_utf8_lossy(bytes).into_owned()
}

impl Server {
    pub fn connect() -> X<Self> {
        let (conn, screen) = RustConnection::connect(None)?;
        let atoms = Atoms::new(&conn)?.reply()?;
        Ok(Self {
            root: conn.setup().roots[screen].root,
            conn,
            screen,
            atoms,
        })
    }

    /// Whether the server still holds its end. Costs no round trip.
    pub fn is_connected(&self) -> bool {
        let mut socket = [PollFd::new(self.conn.stream(), PollFlags::RDHUP)];
        !matches!(poll(&mut socket, Some(&Timespec::default())), Ok(1))
    }

    pub fn has(&self, extension: &'static str) -> bool {
        matches!(self.conn.extension_information(extension), Ok(Some(_)))
    }

    pub fn property(&self, window: Window, name: impl Into<Atom>) -> Property<'_> {
        Property(
            self.conn
                .get_property(
                    false,
                    window,
                    name.into(),
                    AtomEnum::ANY,
                    0,
                    PROPERTY_LENGTH,
                )
                .ok(),
        )
    }

    /// A window that is never shown, and reports changes to its properties.
    pub fn hidden_window(&self) -> X<WindowWrapper<&RustConnection>> {
        Ok(WindowWrapper::create_window(
            &self.conn,
            COPY_DEPTH_FROM_PARENT,
            self.root,
            0,
            0,
            1,
            1,
            0,
            WindowClass::INPUT_ONLY,
            COPY_FROM_PARENT,
            &CreateWindowAux::new().event_mask(EventMask::PROPERTY_CHANGE),
        )?)
    }

    /// Sends a window one of the messages that it lists in `WM_PROTOCOLS`. False if it does not.
    pub fn send_protocol(&self, window: Window, protocol: Atom, stamp: u32) -> X<bool> {
        if !self
            .property(window, self.atoms.WM_PROTOCOLS)
            .numbers()
            .contains(&protocol)
        {
            return Ok(false);
        }
        let message = ClientMessageEvent::new(
            32,
            window,
            self.atoms.WM_PROTOCOLS,
            [protocol, stamp, window, 0, 0],
        );
        Ok(self
            .conn
            .send_event(false, window, EventMask::NO_EVENT, message)?
            .check()
            .is_ok())
    }

    /// The next event, if one comes within `limit`. Only for a connection that one thread uses.
    pub fn next_event(&self, limit: Duration) -> X<Option<Event>> {
        self.conn.flush()?;
        if let Some(event) = self.conn.poll_for_event()? {
            return Ok(Some(event));
        }
        let mut socket = [PollFd::new(self.conn.stream(), PollFlags::IN)];
        match poll(&mut socket, Timespec::try_from(limit).ok().as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => Ok(self.conn.poll_for_event()?),
            Err(error) => Err(std::io::Error::from(error).into()),
        }
    }
}
