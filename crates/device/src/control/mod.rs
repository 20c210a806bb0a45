//! How the window, the tray and the command line talk to the runtime: one `Request`, one `View`.

mod access;
mod activity;
mod dispatch;
mod names;
mod relays;
mod render;
mod request;
mod socket;
mod view;

pub(crate) use activity::apply_retention;
pub(crate) use dispatch::carry_out;
pub(crate) use render::render;
pub use request::*;
pub(crate) use socket::serve;
pub use socket::{open_session, send};
pub use view::*;
