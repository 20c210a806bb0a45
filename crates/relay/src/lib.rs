//! The platform's side of Deskhand. It routes agents' calls to paired desktops and never runs one.

pub mod client;
mod dialect;
mod error;
mod http;
mod hub;
pub mod json;
pub mod limits;
mod mcp;
mod oauth;
pub mod operator;
mod pace;
mod routes;
mod secret;
mod session;
mod store;
mod tools;
mod wire;

use std::{io, num::NonZeroU32, path::Path, sync::Arc};

use deskhand_protocol::{
    RelayUrl,
    frames::{DeviceFrame, RelayFrame},
};
use tokio::{net::TcpListener, sync::mpsc};
use tokio_util::sync::CancellationToken;

pub use error::Error;
pub use http::{Exposure, Proxies, Tls};
use hub::Hub;
pub use wire::local::Stream as LocalStream;

/// One end of a link. Both directions are bounded, and dropping it closes the link.
pub struct Channel<Out, In> {
    pub tx: mpsc::Sender<Out>,
    pub rx: mpsc::Receiver<In>,
}

/// A desktop's end of its link to a relay.
pub type DeviceChannel = Channel<DeviceFrame, RelayFrame>;

impl<Out, In> Channel<Out, In> {
    /// Two ends of one link, which hold up to `sent` frames from the first and `received` to it.
    fn pair(sent: usize, received: usize) -> (Self, Channel<In, Out>) {
        let (tx, far_rx) = mpsc::channel(sent);
        let (far_tx, rx) = mpsc::channel(received);
        let far = Channel {
            tx: far_tx,
            rx: far_rx,
        };
        (Self { tx, rx }, far)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Inside the app: one owner and one desktop, attached by a channel. Nothing can pair with it.
    Embedded,
    Standalone,
}

#[derive(Clone)]
pub struct Relay(Arc<Hub>);

impl Relay {
    /// Opens the relay whose state is in `data_dir`, creating it on first use.
    pub fn open(data_dir: &Path, mode: Mode) -> Result<Self, Error> {
        Hub::open(data_dir, mode).map(|hub| Self(Arc::new(hub)))
    }

    /// The address that others reach this relay by. OAuth is offered only while there is one.
    pub fn set_public_url(&self, url: Option<RelayUrl>) {
        *self.0.public_url.write() = url;
    }

    /// How many days the audit keeps a row.
    pub fn set_audit_days(&self, days: u32) {
        self.0.audit.keep_for(days);
    }

    /// How many calls each agent may make in a minute.
    pub fn set_calls_per_minute(&self, calls: NonZeroU32) {
        *self.0.calls_per_minute.write() = calls;
    }

    /// Serves until `shutdown`, then refuses new calls, lets running ones end and closes every link.
    /// A relay serves once.
    pub async fn serve(
        &self,
        listener: TcpListener,
        shutdown: CancellationToken,
    ) -> io::Result<()> {
        let embedded = self.0.mode == Mode::Embedded;
        let exposure = Exposure {
            tls: None,
            proxies: Proxies::nearby(),
            anonymous_per_minute: limits::ANONYMOUS_PER_MINUTE,
            max_connections: if embedded {
                limits::EMBEDDED_CONNECTIONS
            } else {
                limits::CONNECTIONS
            },
        };
        self.serve_exposed(listener, exposure, shutdown).await
    }

    /// [`Self::serve`], with TLS or other limits.
    pub async fn serve_exposed(
        &self,
        listener: TcpListener,
        exposure: Exposure,
        shutdown: CancellationToken,
    ) -> io::Result<()> {
        http::serve(&self.0, listener, exposure, shutdown).await
    }

    /// Serves a `deskhand mcp` on this computer, until it or the relay ends.
    pub async fn serve_session(&self, token: &str, stream: impl LocalStream) {
        session::accept_local(self.0.clone(), token, stream).await;
    }

    /// Links this computer to the embedded relay, pairing it on first use. Needs a Tokio runtime.
    pub fn attach_embedded(&self, device_name: &str) -> Result<DeviceChannel, Error> {
        let seat = self.0.local_seat(device_name)?;
        let (device, relay) = Channel::pair(limits::INBOX, limits::OUTBOX);
        tokio::spawn(hub::link::run(self.0.clone(), seat, relay));
        Ok(device)
    }
}

/// The log filter for any program that runs a relay. Its libraries log whole requests, values included.
pub fn is_value_free(metadata: &tracing::Metadata<'_>) -> bool {
    metadata.target().starts_with("deskhand")
}
