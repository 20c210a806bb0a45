//! The relay that runs inside the app, on loopback.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    ops::Range,
    sync::OnceLock,
};

use deskhand_relay::{LocalStream, Relay};
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// Below the ports that systems hand to outgoing connections, so a kept one stays free.
const PORTS: Range<u16> = 20_000..32_000;

pub struct Embedded {
    pub relay: Relay,
    /// Set once the relay is listening.
    address: OnceLock<SocketAddr>,
    stop: CancellationToken,
    serving: TaskTracker,
}

impl Embedded {
    pub fn new(relay: Relay) -> Self {
        Self {
            relay,
            address: OnceLock::new(),
            stop: CancellationToken::new(),
            serving: TaskTracker::new(),
        }
    }

    /// Starts serving agents, on a free port where no address is given. Does nothing if it already does.
    pub async fn listen(&self, address: Option<SocketAddr>) -> Result<SocketAddr, String> {
        if let Some(address) = self.address() {
            return Ok(address);
        }
        let bound = bind(address)
            .await
            .and_then(|listener| Ok((listener.local_addr()?, listener)));
        let (address, listener) = bound.map_err(|error| {
            let place = address.map_or("loopback".to_owned(), |address| address.to_string());
            format!("Deskhand cannot listen on {place}: {error}. Close the program that uses that port, or choose another with `deskhand up --listen`.")
        })?;
        let (relay, stop) = (self.relay.clone(), self.stop.clone());
        self.serving.spawn(async move {
            if let Err(error) = relay.serve(listener, stop).await {
                tracing::error!(%error, "the embedded relay stopped");
            }
        });
        Ok(*self.address.get_or_init(|| address))
    }

    /// [`Self::stop`] waits for its last answers.
    pub async fn serve_session(&self, token: &str, stream: impl LocalStream) {
        let session = self.relay.serve_session(token, stream);
        match self.address() {
            Some(_) => self.serving.track_future(session).await,
            // A relay that does not listen never closes, and has no desktop to wait for.
            None => self.stop.run_until_cancelled(session).await.unwrap_or(()),
        }
    }

    pub fn address(&self) -> Option<SocketAddr> {
        self.address.get().copied()
    }

    pub async fn stop(&self) {
        self.stop.cancel();
        self.serving.close();
        self.serving.wait().await;
    }
}

async fn bind(address: Option<SocketAddr>) -> io::Result<TcpListener> {
    let random = || SocketAddr::from((Ipv4Addr::LOCALHOST, rand::random_range(PORTS)));
    let candidates = address.map_or_else(|| (0..50).map(|_| random()).collect(), |a| vec![a]);
    TcpListener::bind(&candidates[..]).await
}
