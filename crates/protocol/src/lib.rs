//! What agents, relays and desktops say to each other. No I/O.

mod access;
mod action;
pub mod actions;
pub mod bridge;
mod capability;
pub mod catalog;
mod error;
pub mod frames;
mod ids;
mod output;
mod pairing;
mod record;

pub use access::{Access, Unavailable};
pub use action::{Action, Done, Effect, parse_arguments};
pub use capability::{Capabilities, Capability};
pub use error::{ActionError, ErrorCode, Retry};
pub use ids::{ActivityId, AgentId, CallId, DeviceId};
pub use output::Output;
pub use pairing::{InviteInfo, InviteQuery, PairRequest, Paired, PairingLink, RelayUrl, UrlError};
pub use record::{
    Concern, ConcernKind, Containment, Fact, Finding, FindingKind, Folder, Phrase, Preview, Remedy,
};

/// A JSON object: the shape of every action's arguments and result.
pub type Object = serde_json::Map<String, serde_json::Value>;

// Cargo takes its git checkouts as never changing, but does rebuild when a variable named so changes.
// The install test sets this one, since it reuses a build directory from commit to commit.
const _: Option<&str> = option_env!("DESKHAND_COMMIT");
