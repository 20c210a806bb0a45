//! The display, spoken to directly: the floor for captures and input.

use anyhow::{Context, Result};
use deskhand_tests::{Machine, eventually};
use x11rb::{
    connection::Connection,
    protocol::{
        Event,
        shm::ConnectionExt as _,
        xinput::{self, ConnectionExt as _, XIEventMask},
        xproto::{
            AtomEnum, BUTTON_PRESS_EVENT, BUTTON_RELEASE_EVENT, ConnectionExt as _, ImageFormat,
            KEY_PRESS_EVENT, KEY_RELEASE_EVENT, MOTION_NOTIFY_EVENT, Screen,
        },
        xtest::ConnectionExt as _,
    },
    rust_connection::RustConnection,
    wrapper::ConnectionExt as _,
};

pub struct Display {
    server: RustConnection,
    screen: Screen,
    segment: u32,
    /// The keycode of each unshifted keysym.
    keys: Vec<(u32, u8)>,
}

impl Display {
    pub fn connect(machine: &Machine) -> Result<Self> {
        let (server, number) = x11rb::connect(machine.env("DISPLAY"))?;
        let screen = server.setup().roots[number].clone();
        let bytes = u32::from(screen.width_in_pixels) * u32::from(screen.height_in_pixels) * 4;
        let segment = server.generate_id()?;
        server.shm_create_segment(segment, bytes, false)?.reply()?;
        server.xinput_xi_query_version(2, 2)?.reply()?;
        let (first, last) = (server.setup().min_keycode, server.setup().max_keycode);
        let map = server.get_keyboard_mapping(first, last - first)?.reply()?;
        let unshifted = map.keysyms.iter().step_by(map.keysyms_per_keycode.into());
        Ok(Self {
            keys: unshifted.copied().zip(first..last).collect(),
            server,
            screen,
            segment,
        })
    }

    pub fn width(&self) -> u16 {
        self.screen.width_in_pixels
    }

    /// Has the server copy the screen into shared memory.
    pub fn grab(&self) -> Result<()> {
        let (root, width, height) = (self.screen.root, self.width(), self.screen.height_in_pixels);
        let format = ImageFormat::Z_PIXMAP.into();
        let copy =
            self.server
                .shm_get_image(root, 0, 0, width, height, !0, format, self.segment, 0);
        copy?.reply()?;
        Ok(())
    }

    /// Whether this pixel is more red than blue.
    pub fn is_red(&self, (x, y): (i16, i16)) -> Result<bool> {
        let pixel = self
            .server
            .get_image(ImageFormat::Z_PIXMAP, self.screen.root, x, y, 1, 1, !0);
        let pixel = pixel?.reply()?.data;
        Ok(pixel[2] > pixel[0])
    }

    fn fake(&self, kind: u8, detail: u8, (x, y): (i16, i16)) -> Result<()> {
        self.server
            .xtest_fake_input(kind, detail, 0, self.screen.root, x, y, 0)?;
        Ok(())
    }

    fn fake_click(&self, at: (i16, i16)) -> Result<()> {
        self.fake(MOTION_NOTIFY_EVENT, 0, at)?;
        self.fake(BUTTON_PRESS_EVENT, 1, at)?;
        self.fake(BUTTON_RELEASE_EVENT, 1, at)
    }

    pub fn click(&self, at: (i16, i16)) -> Result<()> {
        self.fake_click(at)?;
        Ok(self.server.sync()?)
    }

    /// Asks once whether the user holds a button and whose window is there, clicks, and waits
    /// until the window manager has let the click through.
    pub fn click_safely(&self, at: (i16, i16)) -> Result<()> {
        let (server, root) = (&self.server, self.screen.root);
        let listen = |mask| {
            let deviceid = xinput::Device::ALL_MASTER.into();
            server.xinput_xi_select_events(root, &[xinput::EventMask { deviceid, mask }])
        };
        listen(vec![XIEventMask::RAW_BUTTON_RELEASE])?;
        let pointer = server.query_pointer(root)?;
        let frame = server.translate_coordinates(root, root, at.0, at.1)?;
        pointer.reply()?;
        let frame = frame.reply()?.child;
        let class = server.get_property(false, frame, AtomEnum::WM_CLASS, AtomEnum::ANY, 0, 64);
        class?.reply()?;
        self.fake_click(at)?;
        server.flush()?;
        while !matches!(server.wait_for_event()?, Event::XinputRawButtonRelease(_)) {}
        listen(Vec::new())?;
        Ok(server.flush()?)
    }

    /// Only characters that need no modifier.
    pub fn type_text(&self, text: &str) -> Result<()> {
        for character in text.chars() {
            let key = self.keys.iter().find(|key| key.0 == u32::from(character));
            let (_, code) = key.context("no key has that character")?;
            self.fake(KEY_PRESS_EVENT, *code, (0, 0))?;
            self.fake(KEY_RELEASE_EVENT, *code, (0, 0))?;
        }
        Ok(self.server.sync()?)
    }

    /// Brings a window to the front, unless it has the keyboard already.
    pub fn focus(&self, machine: &Machine, window: &str) -> Result<()> {
        let window: u32 = window.parse()?;
        let has_focus = || -> Result<bool> {
            let focus = self.server.get_input_focus()?.reply()?.focus;
            // GTK gives the focus to a child of its window.
            Ok(focus == window
                || self
                    .server
                    .query_tree(window)?
                    .reply()?
                    .children
                    .contains(&focus))
        };
        if !has_focus()? {
            machine.run(&["wmctrl", "-i", "-a", &format!("{window:#x}")]);
            eventually("the window is in front", || has_focus().unwrap_or(false));
        }
        Ok(())
    }
}
