//! What each window system provides. Policy, scaling and bookkeeping are built on top, once.
//!
//! Every method may block, but not for long and never on a dialog. What a system cannot do is
//! `LOCAL_UNSUPPORTED`, never an empty success.

use std::{ops::DerefMut, path::PathBuf, sync::Arc, time::Instant};

pub use deskhand_picture::Channels;
pub use deskhand_protocol::actions::input::{Button, Key};
use deskhand_protocol::{ActionError, Capability, ErrorCode};
use image::RgbaImage;
use parking_lot::Mutex;
use tokio::runtime::Handle;

pub use super::geometry::{Point, Rect};
use crate::Probe;

pub type Result<T, E = ActionError> = std::result::Result<T, E>;

/// Called between the steps of long work, which ends with its error: the call was stopped, the
/// person took over, or the focus moved somewhere it may not go.
pub type Check<'a> = &'a dyn Fn() -> Result<()>;

/// The most characters of an element's value that are read.
pub const MAX_VALUE_CHARACTERS: usize = 20_000;

/// What a backend is made from.
pub struct Setup {
    /// A private folder, for portal restore tokens.
    pub data_dir: PathBuf,
    pub runtime: Handle,
}

/// One connection to the user's desktop. Making it is quick and asks for no permission: each part
/// reaches its service on first use.
pub struct Backend {
    pub session: Arc<dyn Session>,
    pub screen: Arc<dyn Screen>,
    pub windows: Arc<dyn Windows>,
    pub input: Arc<dyn Input>,
    pub elements: Arc<dyn Elements>,
    /// One call at a time, which Windows and macOS require. Else too, a write could hide from a
    /// read's last check that it had fetched a concealed item.
    pub clipboard: Box<Mutex<dyn Clipboard>>,
}

pub trait Session: Send + Sync {
    /// Once false, the backend is dropped and made again. Asked before every action, so cheap.
    fn is_alive(&self) -> bool;

    /// Whether the screen is locked. Asked before every screen and input action, so cheap.
    fn is_locked(&self) -> bool;

    /// What stops `screen`, `input` or `clipboard`, the lock aside, and which safeguards this
    /// system cannot support. Never prompts.
    fn probe(&self, capability: Capability) -> Probe;

    /// Forgets what `probe` found missing, where it would not soon look for it again.
    fn look_again(&self) {}

    /// Asks for the permission behind a `Remedy::AskSystem`. This alone may show a dialog.
    fn ask_system(&self, _capability: Capability) -> Result<()> {
        Err(ErrorCode::Unsupported.because("This system has no permission to ask for."))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Display {
    /// Stays the same while the display is connected, such as `HDMI-1`.
    pub id: String,
    pub bounds: Rect,
    /// Width and height in physical pixels.
    pub pixels: (u32, u32),
    /// The user's scale setting, such as 1.25. Only reported: `bounds` and `pixels` do the mapping.
    pub scale: f64,
    pub primary: bool,
}

/// A picture of one whole display, top row first, with no padding between rows.
pub struct Pixels {
    pub width: u32,
    pub height: u32,
    pub channels: Channels,
    /// A `Vec<u8>`, or memory shared with the display server. It is drawn on.
    pub data: Box<dyn DerefMut<Target = [u8]> + Send>,
}

impl From<RgbaImage> for Pixels {
    fn from(image: RgbaImage) -> Self {
        Self {
            width: image.width(),
            height: image.height(),
            channels: Channels::Rgbx,
            data: Box::new(image.into_raw()),
        }
    }
}

pub trait Screen: Send + Sync {
    /// At least one. Asked before every pointer action, to notice a changed layout.
    fn displays(&self) -> Result<Vec<Display>>;

    /// The display as it is now.
    fn capture(&self, display: &Display) -> Result<Pixels>;

    /// A number that differs from the last answer if anything was drawn since. Without it,
    /// settling compares captures.
    fn paint_count(&self) -> Option<u64> {
        None
    }

    /// Called now and then, to let go of buffers that have not been used for a while.
    fn trim(&self) {}
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Window {
    /// Stays the same while the window exists.
    pub id: String,
    pub title: String,
    /// The app as its window names it: X11 class, Wayland app id, or program name.
    pub app: String,
    pub pid: Option<u32>,
    /// Frame included. `None` where the system does not tell.
    pub bounds: Option<Rect>,
    /// It receives the keys.
    pub focused: bool,
    /// On screen: not minimized, and not on another workspace.
    pub visible: bool,
    /// A menu, tooltip, panel or the like: blanked and guarded with its app, but not listed.
    pub popup: bool,
}

pub trait Windows: Send + Sync {
    /// Every top-level window, front to back where the order is known.
    fn list(&self) -> Result<Vec<Window>>;

    /// The window that keys would go to.
    fn focused(&self) -> Result<Option<Window>> {
        Ok(self.list()?.into_iter().find(|window| window.focused))
    }

    /// The window that a click at this point would go to.
    fn at(&self, point: Point) -> Result<Option<Window>> {
        let is_hit = |window: &Window| {
            window.visible && window.bounds.is_some_and(|bounds| bounds.contains(point))
        };
        Ok(self.list()?.into_iter().find(is_hit))
    }

    /// Other windows that could take that click, where the system does not say which ones clicks
    /// pass through.
    fn also_at(&self, _point: Point) -> Result<Vec<Window>> {
        Ok(Vec::new())
    }

    /// The parts of a window that nothing shows through. A protected window is not blanked where
    /// one of these lies in front of it, so a system that does not know the order gives none.
    fn opaque_parts(&self, _window: &Window) -> Vec<Rect> {
        Vec::new()
    }

    /// Asks for the window to be restored, raised and focused. It may happen a moment later.
    fn activate(&self, window: &Window) -> Result<()>;

    /// Asks the window to close, as its close button would.
    fn close(&self, window: &Window) -> Result<()>;
}

/// Used by one call at a time, which releases whatever it pressed. Each method returns once the
/// system has taken the event.
pub trait Input: Send + Sync {
    /// Comes before a call's first use of the methods below.
    fn begin(&self) -> Result<()> {
        Ok(())
    }

    /// Comes after its last, however the call ended.
    fn end(&self) {}

    /// Where the pointer is, if the system tells.
    fn pointer(&self) -> Option<Point>;

    fn move_to(&self, point: Point) -> Result<()>;

    fn button(&self, button: Button, down: bool) -> Result<()>;

    /// Wheel ticks; positive is right and down.
    fn scroll(&self, dx: i32, dy: i32) -> Result<()>;

    /// A `Key::Char` is the key that gives this character, with Shift where the layout needs it.
    fn key(&self, key: Key, down: bool) -> Result<()>;

    /// Types exactly this text whatever the layout, or fails, and leaves no key down.
    /// Its only control characters are `\n` and `\t`, which are Enter and Tab.
    fn type_text(&self, text: &str, check: Check) -> Result<()>;

    /// Waits until the focused app has handled the input so far. False if that cannot be known.
    fn wait_until_handled(&self, _check: Check) -> Result<bool> {
        Ok(false)
    }

    /// When the mouse or keyboard was last used by anyone but Deskhand. A system that cannot tell
    /// answers `None`, and says so in its probe.
    fn person_last_active(&self) -> Option<Instant>;
}

/// One element of a window, as an accessibility service describes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    /// In lower case, after ARIA where it has a word: `button`, `textbox`, `checkbox`, `radio`,
    /// `combobox`, `option`, `link`, `menuitem`, `tab`, `slider`, `text`; `group` for mere layout.
    pub role: String,
    pub name: String,
    pub value: Option<String>,
    pub bounds: Option<Rect>,
    /// For whatever can be checked or toggled.
    pub checked: Option<bool>,
    /// Half checked, as a box that stands for several others can be.
    pub mixed: bool,
    pub expanded: Option<bool>,
    pub selected: bool,
    pub focused: bool,
    pub disabled: bool,
    pub editable: bool,
    /// A password field. Its value is never passed on.
    pub secret: bool,
    /// Scrolled out of view.
    pub offscreen: bool,
}

/// A handle on one element. Once the element is gone, its methods give `LOCAL_ELEMENT_STALE`.
pub trait Element: Send + Sync {
    /// The same for every handle on this element, and for no other element.
    fn key(&self) -> String;

    /// The element as it is now. `window` is its window as it is now.
    fn describe(&self, window: &Window) -> Result<Node>;

    fn scroll_into_view(&self) -> Result<()>;

    /// Gives it the keyboard focus. False if it cannot take it this way.
    fn focus(&self) -> Result<bool>;

    /// Whether Enter puts a line break in it, where it might otherwise submit a form.
    fn is_multiline(&self) -> bool {
        false
    }

    /// Runs its default action without the pointer. False if it has none.
    fn press(&self) -> Result<bool>;

    /// Sets its text or number, or picks the option with this name. False if the app does not
    /// offer that, and the value has to be typed.
    fn set_value(&self, value: &str) -> Result<bool>;
}

#[derive(Default)]
pub struct Tree {
    /// In reading order, without what is hidden.
    pub nodes: Vec<(Arc<dyn Element>, Node)>,
    pub truncated: bool,
}

pub trait Elements: Send + Sync {
    /// The elements of a window, visiting at most `limit`.
    fn tree(&self, window: &Window, limit: usize, check: Check) -> Result<Tree>;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Clip {
    Text(String),
    Image(RgbaImage),
}

pub trait Clipboard: Send {
    /// Whether the item carries a password manager's mark. Asked again after each read.
    fn is_concealed(&mut self) -> Result<bool>;

    /// Text if there is any, else a picture, else `None`. A concealed item is refused unread.
    fn read(&mut self) -> Result<Option<Clip>>;

    /// The item stays available to other programs after the call.
    fn write(&mut self, clip: Clip) -> Result<()>;
}
