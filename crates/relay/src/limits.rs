//! Every limit the relay enforces. `docs/relay.md` states them.

use std::{num::NonZeroU32, time::Duration};

const MIB: usize = 1 << 20;

/// A request body, or a message from an agent.
pub const BODY_BYTES: usize = 16 * MIB;
/// A request that needs no token.
pub const ANONYMOUS_BODY_BYTES: usize = 16 << 10;
/// What a socket may send before its peer is known.
pub const ANONYMOUS_SOCKET_BYTES: u64 = 256 << 10;
/// One address's requests without a credential, and likewise its TLS handshakes that lead to none.
pub const ANONYMOUS_PER_MINUTE: NonZeroU32 = NonZeroU32::new(600).unwrap();
/// One address's connections that have shown no credential. A further one closes the oldest.
pub const ANONYMOUS_CONNECTIONS: usize = 256;
/// Levels of arrays and objects in a call's arguments.
pub const NESTING: usize = 32;
pub const CALL_ID_BYTES: usize = 200;
pub const NAME_CHARS: usize = 64;
pub const REASON_CHARS: usize = 500;
/// A frame between desktop and relay: 4 MiB of content fits even if every byte needs escaping.
pub const FRAME_BYTES: usize = 32 * MIB;
/// A frame to `/ws/agent`, whose client closes the socket on anything larger.
pub const AGENT_FRAME_BYTES: usize = MIB;
/// A response of the HTTP agent API, whose clients refuse anything larger.
pub const AGENT_RESPONSE_BYTES: usize = 10 * MIB;

pub const CALLS_PER_AGENT: usize = 256;
/// One agent's calls. Each costs an audit row, so a runaway loop would fill the disk.
pub const CALLS_PER_MINUTE: NonZeroU32 = NonZeroU32::new(60_000).unwrap();
/// The arguments of one agent's running calls together, and likewise the bodies it is still sending.
pub const ARGUMENT_BYTES_PER_AGENT: usize = 64 * MIB;
/// Once a desktop has this many calls waiting, each agent is held to [`FAIR_SHARE`] of them.
pub const BUSY_DEVICE: usize = 1024;
pub const FAIR_SHARE: usize = 8;
/// Sockets and event streams that one agent holds open.
pub const STREAMS_PER_AGENT: usize = 64;
pub const AGENTS_PER_OWNER: usize = 256;
pub const DEVICES_PER_OWNER: usize = 32;
pub const INVITES_PER_OWNER: usize = 32;
/// OAuth connections of one agent. A further one replaces the oldest.
pub const CLIENTS_PER_AGENT: usize = 8;
pub const CONNECTIONS: usize = 16_384;
/// The embedded relay shares its open files with the desktop.
pub const EMBEDDED_CONNECTIONS: usize = 512;
/// An OAuth client's metadata document.
pub const CLIENT_DOCUMENT_BYTES: usize = 16 << 10;

/// Frames queued for a desktop: room for every call that may be waiting, and for its kill.
pub(crate) const OUTBOX: usize = 8192;
const _: () = assert!(2 * BUSY_DEVICE + AGENTS_PER_OWNER * FAIR_SHARE <= OUTBOX / 2);
/// Large frames waiting for one socket. Past this the link ends.
pub(crate) const BACKLOG_BYTES: usize = 1024 * MIB;
/// Frames queued from a peer. When it is full, the socket is not read.
pub(crate) const INBOX: usize = 64;

/// For a TLS handshake, a socket's first frame, or fetching a client's metadata document.
pub const GREETING: Duration = Duration::from_secs(10);
/// For a request's headers, and so for an idle connection.
pub const HEADERS: Duration = Duration::from_secs(75);
/// For a request's body.
pub const UPLOAD: Duration = Duration::from_secs(60);
/// How long a killed call's partial output is waited for.
pub const KILL_GRACE: Duration = Duration::from_millis(1500);

pub const INVITE_LIFE: Duration = Duration::from_secs(60 * 60);
pub const CONNECT_CODE_LIFE: Duration = Duration::from_secs(10 * 60);
pub const AUTHORIZATION_LIFE: Duration = Duration::from_secs(60);
pub const ACCESS_TOKEN_LIFE: Duration = Duration::from_secs(60 * 60);
pub const REFRESH_TOKEN_LIFE: Duration = Duration::from_secs(90 * 24 * 60 * 60);
/// How long a spent refresh token still works, in case its answer was lost on the way.
pub const REFRESH_RETRY: Duration = Duration::from_secs(60);
pub const AUDIT_DAYS: u32 = 90;

pub(crate) fn in_words(bytes: usize) -> String {
    match bytes / MIB {
        0 => format!("{} KiB", bytes >> 10),
        mebibytes => format!("{mebibytes} MiB"),
    }
}
